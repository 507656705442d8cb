//! The `trunkline_status` tool.

use serde_json::json;

use super::plain;
use crate::support::*;

#[test]
fn it_is_our_only_tool_and_is_read_only() {
    let (_sandbox, _, mut host) = plain();
    let mut ours = host.list("tools");
    ours.retain(|tool| tool["name"].as_str().unwrap().starts_with("trunkline_"));
    assert_eq!(ours.len(), 1);
    assert_eq!(ours[0]["name"], "trunkline_status");
    assert_eq!(ours[0]["annotations"]["readOnlyHint"], true);
}

#[test]
fn it_gives_each_servers_state_with_the_cause_and_a_hint() {
    let sandbox = Sandbox::new();
    let good = sandbox.add("good", Spec::default());
    let off = sandbox.add_with("off", Spec::default(), json!({"disabled": true}));
    sandbox.add(
        "keyless",
        Spec::default().on_start([Step::stderr("API key missing"), Step::Exit(2)]),
    );
    sandbox.set_entry("absent", json!({"command": "no-such-program-anywhere"}));
    sandbox.add_with(
        "unset",
        Spec::default(),
        json!({"env": {"A": "${NO_SUCH_VARIABLE}"}}),
    );
    let mut host = sandbox.host();
    assert_eq!(host.names("tools"), ["good_echo", "good_run"]);

    assert_eq!(host.status_of("good")["state"], "ready");
    assert_eq!(host.status_of("good")["pid"], good.pid());
    assert_eq!(host.status_of("off")["state"], "disabled");
    assert!(off.launches().is_empty());
    let text = host.status().text();
    for (id, cause) in [
        ("keyless", "API key missing"),
        ("absent", "no-such-program-anywhere"),
        ("unset", "NO_SUCH_VARIABLE"),
    ] {
        let failure = &host.status_of(id)["lastFailure"];
        assert_mentions(&failure.to_string(), &[cause]);
        assert_mentions(
            &text,
            &[id, cause, failure["hint"].as_str().expect("a hint")],
        );
        assert_mentions(&host.echo(&format!("{id}_echo"), "hi").raw, &[id, cause]);
    }
}

#[test]
fn it_remembers_the_last_failure_of_a_server_that_recovered() {
    let (_sandbox, _, mut host) = plain();
    host.run("a_run", [Step::stderr("out of cheese"), Step::Exit(1)])
        .failure();
    host.echo("a_echo", "back").text();
    let status = host.status_of("a");
    assert_eq!(
        (&status["state"], &status["restarts"]),
        (&json!("ready"), &json!(1))
    );
    assert_mentions(&status["lastFailure"].to_string(), &["out of cheese"]);
}

#[test]
fn it_names_the_transcript() {
    let (sandbox, _, mut host) = plain();
    let path = wait_for_some("a transcript", || {
        let files = sandbox.files("trunkline/transcripts");
        files
            .into_iter()
            .find(|file| file.extension().is_some_and(|end| end == "jsonl"))
    });
    assert_mentions(&host.status().text(), &[path.to_str().unwrap()]);
}

#[test]
fn it_says_where_a_config_does_not_parse() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "trunkline/config.json",
        "{\n  \"mcpServers\": {\n    \"a\": oops\n",
    );
    let mut host = sandbox.host();
    assert_mentions(&host.status().text(), &["config.json", "line 3"]);
    host.call("geek-memo_read_memo", json!({})).text();
}

#[test]
fn no_secret_reaches_it_or_an_error_message() {
    const SECRET: &str = "tangerine-4711-otter";
    let sandbox = Sandbox::new();
    sandbox.add_with("a", Spec::default(), json!({"env": {"API_TOKEN": SECRET}}));
    let mut host = sandbox.host();
    assert_eq!(
        host.echo("a_echo", SECRET).text(),
        SECRET,
        "live traffic was altered"
    );
    let crash = host.run(
        "a_run",
        [Step::Stderr(format!("rejected {SECRET}")), Step::Exit(1)],
    );
    let status = host.status();
    host.finish();
    for text in [crash.failure(), status.raw, host.stderr()] {
        assert!(
            text.contains("rejected") && !text.contains(SECRET),
            "{text}"
        );
    }
}
