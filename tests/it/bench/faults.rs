//! Runs that go wrong.

use super::*;

#[cfg(unix)]
#[test]
fn errors_during_the_run_are_counted_and_fail_it() {
    let sandbox = Sandbox::new();
    // After its first call, the echo server runs out of quota.
    let script = r#"
        "$1" echo | while read -r line; do
            case $line in *'"content"'*)
                [ "$called" ] && line="${line%%\"content*}"'"isError":true,"content":[{"type":"text","text":"quota"}]}}'
                called=yes
            esac
            printf '%s\n' "$line"
        done"#;
    let file = sandbox.write("servers/quota.sh", script);
    sandbox.set_entry("q", json!({ "command": "sh", "args": [file, TRUNKLINE] }));
    let report = bench(&sandbox, &["q_echo", "--concurrency", "1", "--json"])
        .exits(1)
        .json();
    for route in ["direct", "gateway"] {
        let figures = &report["results"][0][route];
        assert_eq!(
            (&figures["errors"], &figures["firstError"]),
            (&json!(6), &json!("quota")),
            "{report}"
        );
    }
}

#[test]
fn a_call_that_fails_or_hangs_is_not_timed_and_shows_no_secret() {
    let sandbox = Sandbox::new();
    let refusal = json!({ "isError": true, "content": [{ "type": "text", "text": "bad key hunter2-hunter2" }] });
    sandbox.add_with(
        "a",
        read_only_server([Step::result(refusal)]),
        json!({ "env": { "API_KEY": "hunter2-hunter2" } }),
    );
    let failure = bench(&sandbox, &["a_look", "--json"]).exits(1).json()["failures"][0].to_string();
    assert!(
        failure.contains("bad key") && failure.contains("--args") && !failure.contains("hunter2"),
        "{failure}"
    );
    sandbox.add_with(
        "mute",
        read_only_server([Step::NoReply]),
        json!({ "callTimeoutMs": 50 }),
    );
    assert!(
        bench(&sandbox, &["mute_look"])
            .exits(1)
            .stderr
            .contains("no reply in 50ms")
    );
}

#[cfg(unix)]
#[test]
fn an_interrupted_run_leaves_no_process_or_folder() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", read_only_server([]));
    let mut command = sandbox.trunkline(&["bench", "a", "--rate", "50", "--calls", "100000"]);
    command
        .env("TMPDIR", sandbox.path("work"))
        .stderr(std::process::Stdio::null());
    let mut running = Running(command.spawn().unwrap());
    wait_for("calls on both routes", || {
        requests_by_launch(&server, "resources/read").len() == 2
    });
    assert!(!sandbox.files("work").is_empty());
    send_signal(running.0.id(), Signal::INT);
    assert_eq!(
        wait_for_some("the exit", || running.0.try_wait().unwrap()).code(),
        Some(1)
    );
    assert!(sandbox.files("work").is_empty());
    assert!(is_gone(&server));
}

#[test]
fn wrong_usage_is_explained() {
    let sandbox = Sandbox::new();
    sandbox.add("a", read_only_server([]));
    for (args, explanation) in [
        (&["a_lok"][..], "did you mean a_look"),
        (&["nobody"], "no server or tool is named nobody"),
        (&["a", "--args", "{}"], "--args needs a tool"),
        (&["a_look", "--args", "[1]"], "JSON object"),
        (&["--rate", "0"], "0.001 or more"),
        (&["--rate", "NaN"], "must be a number"),
        (&["--threshold", "5"], "--baseline"),
    ] {
        let ran = bench(&sandbox, args).exits(2);
        assert!(ran.stderr.contains(explanation), "{}", ran.stderr);
    }
}
