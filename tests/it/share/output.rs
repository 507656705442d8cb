//! A shared server's stderr, noise and logs, which may quote any window's call.

use super::*;

fn printing(text: &str) -> [Step; 3] {
    [
        Step::Stderr(format!("stderr {text}")),
        Step::Stdout(format!("noise {text}\n")),
        Step::log("error", &format!("log {text} {}", "x".repeat(10_000))),
    ]
}

#[track_caller]
fn wait_for_output(window: &mut Host, mark: &str, text: &str) {
    window.wait_for_stderr(&format!("{mark}stderr {text}"));
    window.wait_for_stderr(&format!("{mark}noise {text}"));
    let log = window.expect("notifications/message");
    assert_eq!(log["params"]["logger"].as_str().unwrap_or_default(), mark);
}

fn export(sandbox: &Sandbox, window: &Host, flags: &[&str]) -> String {
    let file = transcript_of(sandbox, window).0;
    let arguments = [
        &["transcript", "export", file.to_str().unwrap(), "-o", "-"],
        flags,
    ]
    .concat();
    sandbox.run(&arguments).exits(0).stdout
}

#[test]
fn output_goes_to_the_one_window_that_has_calls_open() {
    let (sandbox, _server) = shared(Spec::default());
    let [mut caller] = windows(&sandbox, Era::Legacy);
    let mut idle = sandbox.host();
    wait_for("its attachment", || idle.status_of("a")["state"] == "ready");
    let id = caller.start(
        "a_run",
        [&printing("private")[..], &[Step::wait_for("go")]].concat(),
    );
    wait_for_output(&mut caller, "", "private");
    sandbox.open_gate("go");
    caller.reply(id);
    idle.finish();
    assert!(
        !transcript_of(&sandbox, &idle).1.contains("private") && !idle.stderr().contains("private")
    );
}

#[test]
fn otherwise_it_goes_to_all_with_a_mark_and_an_export_leaves_it_out() {
    let (sandbox, _server) = shared(Spec::default());
    let [mut one, mut two] = windows(&sandbox, Era::Legacy);
    let open = open_call(&sandbox, &mut two, "never");
    let id = one.start(
        "a_run",
        [
            &printing("PRIVATE")[..],
            &[Step::wait_for("crash"), Step::Exit(3)],
        ]
        .concat(),
    );
    wait_for_output(&mut one, "[shared] ", "PRIVATE");
    wait_for_output(&mut two, "[shared] ", "PRIVATE");
    sandbox.open_gate("crash");
    for failure in [one.reply(id).failure(), two.reply(open).failure()] {
        assert_mentions(&failure, &["status 3", "[shared] stderr PRIVATE"]);
    }
    two.finish();
    let report = export(&sandbox, &two, &[]);
    assert!(
        !report.contains("PRIVATE") && report.contains("status 3"),
        "{report}"
    );
    assert_mentions(&report, &["--include-shared"]);
    let whole = export(&sandbox, &two, &["--include-shared"]);
    assert_mentions(&whole, &["stderr PRIVATE", "noise PRIVATE", "log PRIVATE"]);
}

#[test]
fn a_crash_shows_an_idle_window_nothing_of_the_call_that_caused_it() {
    let (sandbox, _server) = shared(Spec::default());
    let [mut caller] = windows(&sandbox, Era::Legacy);
    let mut idle = sandbox.host();
    wait_for("its attachment", || idle.status_of("a")["state"] == "ready");
    let failure = caller
        .run("a_run", [Step::stderr("PRIVATE"), Step::Exit(3)])
        .failure();
    assert_mentions(&failure, &["| PRIVATE"]);
    idle.wait_for_stderr("status 3");
    assert_eq!(idle.pid_behind("a_echo"), caller.pid_behind("a_echo"));
    idle.finish();
    assert!(!transcript_of(&sandbox, &idle).1.contains("PRIVATE"));
}

#[test]
fn what_it_printed_at_its_start_reaches_a_later_window_unmarked() {
    let (sandbox, _server) = shared(Spec::default().on_start([Step::stdout("banner\n")]));
    let _first = windows::<1>(&sandbox, Era::Legacy);
    assert!(
        !sandbox
            .host()
            .wait_for_stderr("banner")
            .contains("[shared]")
    );
}

#[test]
fn a_failed_start_is_diagnosed_as_without_a_broker() {
    let spec = Spec::default().on_start([
        Step::stderr("ModuleNotFoundError: No module named 'mcp'"),
        Step::Exit(1),
    ]);
    let failures = [true, false].map(|share| {
        let (sandbox, _server) = shared_with(spec.clone(), json!({"share": share}));
        let mut window = sandbox.host();
        window.list("tools");
        let failure = window.status_of("a")["lastFailure"].clone();
        [failure["code"].clone(), failure["evidence"].clone()]
    });
    assert!(
        failures[0][0].is_string() && failures[0] == failures[1],
        "{failures:?}"
    );
}

#[cfg(unix)]
#[test]
fn a_window_that_is_behind_a_flood_still_gets_the_last_words() {
    let (sandbox, server) = shared(Spec::default());
    let [mut slow] = windows(&sandbox, Era::Legacy);
    let steps = [
        Step::wait_for("go"),
        Step::Flood(format!("{}\n", "x".repeat(199)), 30_000),
        Step::stderr("last words"),
        Step::Open("said".into()),
        Step::wait_for("crash"),
        Step::Exit(3),
    ];
    let id = slow.start("a_run", steps);
    server.wait_for("tools/call", 2);
    send_signal(slow.pid(), Signal::STOP);
    sandbox.open_gate("go");
    sandbox.wait_for_gate("said");
    send_signal(slow.pid(), Signal::CONT);
    sandbox.open_gate("crash");
    assert_mentions(&slow.reply(id).failure(), &["status 3", "last words"]);
}

#[test]
fn a_broken_reply_is_shown_only_to_the_window_that_made_the_call() {
    let (sandbox, _server) = shared(Spec::default());
    let [mut one, mut two] = windows(&sandbox, Era::Legacy);
    let open = open_call(&sandbox, &mut two, "go");
    let broken = Step::stdout("{\"jsonrpc\":\"2.0\",\"id\":$ID,\"result\":{\"PRIVATE\":NaN}}\n");
    one.run("a_run", [broken, Step::stdout("for all\n"), Step::NoReply])
        .failure();
    one.wait_for_stderr("PRIVATE");
    two.wait_for_stderr("for all");
    sandbox.open_gate("go");
    two.reply(open);
    two.finish();
    assert!(!transcript_of(&sandbox, &two).1.contains("PRIVATE"));
}
