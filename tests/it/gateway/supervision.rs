//! Crashes, restarts and crash loops.

use serde_json::json;

use super::plain;
use crate::support::*;

#[test]
fn a_crash_fails_that_servers_open_calls_with_its_status_and_last_output() {
    let sandbox = Sandbox::new();
    let spec = Spec::default()
        .with_resource("r", "x://r")
        .on("resources/read", [Step::NoReply]);
    let fragile = sandbox.add("fragile", spec);
    sandbox.add("other", Spec::default());
    let mut host = sandbox.host();
    host.list("tools");
    let unaffected = host.start("other_run", [Step::wait_for("go")]);
    let open = host.start("fragile_run", [Step::NoReply]);
    let read = host.send("resources/read", json!({"uri": "x://r"}));
    let fatal = host.start(
        "fragile_run",
        [Step::stderr("out of cheese"), Step::Exit(37)],
    );
    for call in [open, fatal] {
        assert_mentions(
            &host.reply(call).failure(),
            &["fragile", "37", "out of cheese"],
        );
    }
    assert_mentions(
        &host.reply(read)["error"]["message"].to_string(),
        &["fragile", "37"],
    );
    sandbox.open_gate("go");
    assert_eq!(host.reply(unaffected).text(), "done");

    host.echo("fragile_echo", "after the restart").text();
    assert_eq!(
        fragile.received("tools/call").len(),
        3,
        "a call was sent again"
    );
    assert_eq!(fragile.received("resources/read").len(), 1);
}

#[test]
fn a_reply_written_just_before_the_exit_is_delivered() {
    let (_sandbox, _, mut host) = plain();
    assert_eq!(
        host.run("a_run", [Step::LargeReply(200_000), Step::Exit(0)])
            .text()
            .len(),
        200_000
    );
}

#[test]
fn half_a_reply_does_not_spoil_the_next_process() {
    let (_sandbox, _, mut host) = plain();
    host.run(
        "a_run",
        [
            Step::stdout(r#"{"jsonrpc":"2.0","id":$ID,"result":{"a":""#),
            Step::Abort,
        ],
    )
    .failure();
    assert_eq!(host.echo("a_echo", "whole").text(), "whole");
}

#[test]
fn a_grandchild_that_keeps_the_pipes_open_does_not_hide_a_crash() {
    let (_sandbox, server, mut host) = one_server(Era::Legacy, Spec::default());
    host.run("a_run", [Step::Grandchild]).text();
    let grandchild = wait_for_some("the grandchild", || server.grandchildren().pop());
    assert_mentions(&host.run("a_run", [Step::Exit(41)]).failure(), &["41"]);
    wait_for("the grandchild's end", || !is_running(grandchild));
}

#[test]
#[cfg(unix)]
fn a_server_that_closes_its_stdout_is_replaced() {
    let (_sandbox, _, mut host) = plain();
    let old = host.pid_behind("a_echo");
    host.run("a_run", [Step::CloseStdout]).failure();
    assert_ne!(host.pid_behind("a_echo"), old);
    wait_for("the old process's end", || !is_running(old));
}

#[test]
fn during_a_restart_tools_stay_listed_and_new_calls_wait() {
    let (sandbox, server, mut host) = plain();
    host.list("tools");
    server.set(Spec::default().on_start([Step::wait_for("go")]));
    host.run("a_run", [Step::Exit(1)]).failure();
    wait_for("a restart that nobody asked for", || {
        server.launches().len() == 2
    });
    let waiting = host.start("a_run", []);
    assert_eq!(host.names("tools"), ["a_echo", "a_run"]);
    sandbox.open_gate("go");
    assert_eq!(host.reply(waiting).text(), "done");
    assert!(host.take("notifications/tools/list_changed").is_empty());
}

#[test]
fn a_restart_restores_subscriptions_and_the_log_level_and_lists_again() {
    let spec = Spec::default()
        .with_resource("kept", "x://kept")
        .with_resource("left", "x://left");
    let (_sandbox, server, mut host) = one_server(Era::Legacy, spec.clone());
    host.list("tools");
    host.request("logging/setLevel", json!({"level": "error"}))
        .result();
    for (method, uri) in [
        ("subscribe", "x://kept"),
        ("subscribe", "x://left"),
        ("unsubscribe", "x://left"),
    ] {
        host.request(&format!("resources/{method}"), json!({"uri": uri}))
            .result();
    }
    server.set(spec.with_tools(["run", "new"]));
    host.run("a_run", [Step::Exit(1)]).failure();
    host.expect("notifications/tools/list_changed");
    assert_eq!(host.names("tools"), ["a_run", "a_new"]);
    assert_eq!(
        server.wait_for("logging/setLevel", 2)["params"]["level"],
        "error"
    );
    assert_eq!(
        server.wait_for("resources/subscribe", 3)["params"]["uri"],
        "x://kept"
    );
    host.run(
        "a_run",
        [Step::updated("x://left"), Step::updated("x://kept")],
    );
    assert_eq!(
        host.expect("notifications/resources/updated")["params"]["uri"],
        "x://kept"
    );
}

#[test]
fn a_server_that_fails_at_first_joins_when_it_recovers() {
    let sandbox = Sandbox::new();
    let server = sandbox.add(
        "a",
        Spec::default().on_start([Step::stderr("not yet"), Step::Exit(1)]),
    );
    let mut host = sandbox.host();
    assert!(host.names("tools").is_empty());
    server.set(Spec::default());
    host.expect("notifications/tools/list_changed");
    assert_eq!(host.echo("a_echo", "up").text(), "up");
}

#[test]
fn a_crash_loop_is_paused_and_reported() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("loopy", Spec::default());
    let mut host = sandbox.host();
    host.list("tools");
    server.set(Spec::default().on_start([Step::stderr("no licence"), Step::Exit(9)]));
    host.run("loopy_run", [Step::Exit(9)]).failure();
    wait_for("the pause", || host.status_of("loopy")["state"] == "paused");
    let launches = server.launches().len();
    assert!(launches <= 20, "{launches} launches");
    assert_mentions(
        &host.echo("loopy_echo", "hi").failure(),
        &["loopy", "no licence"],
    );
    assert_mentions(&host.status().text(), &["loopy", "no licence"]);
    assert_eq!(host.names("tools"), ["loopy_echo", "loopy_run"]);
}
