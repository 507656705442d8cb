//! No server can harm another, and a host that stops reading slows the servers down.

use serde_json::json;

use super::{log_line, plain};
use crate::support::*;

const MIB: usize = 1 << 20;

fn bad_and_good() -> (Sandbox, TestServer, Host) {
    let sandbox = Sandbox::new();
    let bad = sandbox.add(
        "bad",
        Spec {
            journal_lines: false,
            ..Spec::default()
        },
    );
    sandbox.add("good", Spec::default());
    sandbox.set_setting("transcript", json!({"enabled": false}));
    let mut host = sandbox.host();
    host.list("tools");
    (sandbox, bad, host)
}

#[test]
#[ignore = "too slow in a debug build; see the comment in gateway/mod.rs"]
fn a_server_that_does_not_read_holds_up_no_other_and_its_queue_is_bounded() {
    let (sandbox, _, mut host) = bad_and_good();
    host.run(
        "bad_run",
        [Step::Reply, Step::StopReadingUntil("go".into())],
    );
    let padding = "x".repeat(MIB);
    let mut calls = Vec::new();
    while !calls.iter().any(|id: &u64| host.has_reply(*id)) {
        assert!(calls.len() < 200, "200 MiB were queued for one server");
        let id = 1000 + calls.len() as u64;
        let params = format!(r#"{{"name":"bad_echo","padding":"{padding}"}}"#);
        host.send_raw(format!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#
        ));
        calls.push(id);
        assert_eq!(host.echo("good_echo", "fine").text(), "fine");
    }
    assert_mentions(
        &host.reply(calls.pop().unwrap()).failure(),
        &["bad", "read"],
    );
    sandbox.open_gate("go");
    for call in calls {
        assert_eq!(host.reply(call).text(), "done");
    }
}

#[test]
fn a_flood_of_noise_or_stderr_starves_no_other_server() {
    let (_sandbox, _, mut host) = bad_and_good();
    let endless = 1 << 40;
    host.start(
        "bad_run",
        [
            Step::open("flooding"),
            Step::Flood("noise\n".into(), endless),
        ],
    );
    host.start(
        "bad_run",
        [Step::FloodStderr("complaint\n".into(), endless)],
    );
    host.wait_for_stderr("[bad] ");
    for _ in 0..5 {
        assert_eq!(host.echo("good_echo", "fine").text(), "fine");
    }
    host.run("good_run", [Step::stderr("still heard")]);
    host.wait_for_stderr("[good] still heard");
}

#[test]
fn a_flood_of_messages_starves_no_other_server() {
    let (_sandbox, _, mut host) = bad_and_good();
    host.configure(|host| host.history = None);
    host.start(
        "bad_run",
        [Step::Flood(log_line(&"x".repeat(10_000)) + "\n", 1 << 40)],
    );
    host.expect("notifications/message");
    for _ in 0..3 {
        assert_eq!(host.echo("good_echo", "fine").text(), "fine");
        host.take("notifications/message");
    }
}

#[test]
#[ignore = "too slow in a debug build; see the comment in gateway/mod.rs"]
fn a_host_that_stops_reading_pauses_the_servers_and_loses_nothing() {
    let (sandbox, _, mut host) = bad_and_good();
    host.configure(|host| (host.reads_stdout, host.history) = (false, None));
    let flood = Step::Flood(log_line(&"x".repeat(MIB / 4)) + "\n", 96);
    let call = host.start("bad_run", [flood, Step::open("all written")]);
    allow_time_for_unwanted_events();
    allow_time_for_unwanted_events();
    assert!(
        !sandbox.is_open("all written"),
        "24 MiB were read for a host that took none"
    );
    host.configure(|host| host.reads_stdout = true);
    assert_eq!(host.reply(call).text(), "done");
    assert_eq!(host.take("notifications/message").len(), 96);
}

#[test]
fn unread_stderr_blocks_neither_traffic_nor_the_exit() {
    let (_sandbox, server, mut host) = plain();
    host.configure(|host| host.reads_stderr = false);
    let flood = Step::FloodStderr(format!("{}\n", "x".repeat(999)), 1000);
    assert_eq!(host.run("a_run", [flood]).text(), "done");
    assert_eq!(host.echo("a_echo", "fine").text(), "fine");
    host.close_stdin();
    wait_for("the exit", || {
        !is_running(host.pid()) && !is_running(server.pid())
    });
}

#[test]
fn relayed_stderr_is_rate_limited_with_a_count_and_its_last_lines_are_kept() {
    let (_sandbox, _, mut host) = plain();
    let flood = Step::FloodStderr("chatter\n".into(), 20_000);
    let reply = host.run("a_run", [flood, Step::stderr("last words"), Step::Exit(1)]);
    assert_mentions(&reply.failure(), &["last words"]);
    host.finish();
    let relayed = host
        .stderr()
        .lines()
        .filter(|line| *line == "[a] chatter")
        .count();
    assert!(
        (100..10_000).contains(&relayed),
        "{relayed} lines were relayed"
    );
    assert_mentions(
        &host.stderr().replace("[a] chatter\n", ""),
        &["left out", "last words"],
    );
}

#[test]
fn a_flood_of_logs_does_not_queue_up_before_another_servers_reply() {
    let (sandbox, _, mut host) = bad_and_good();
    host.list("tools");
    host.configure(|traffic| traffic.reads_stdout = false);
    let (line, count) = (log_line(&"x".repeat(1000)) + "\n", 3000);
    let steps = [Step::open("flooding"), Step::Flood(line, count)];
    let loud = host.start("bad_run", steps);
    sandbox.wait_for_gate("flooding");
    allow_time_for_unwanted_events();
    let quiet = host.start("good_run", [Step::Reply, Step::open("answered")]);
    sandbox.wait_for_gate("answered");
    allow_time_for_unwanted_events();
    host.configure(|traffic| traffic.reads_stdout = true);
    host.reply(loud);
    host.reply(quiet);
    let lines = host.history();
    let before = lines.iter().position(|line| line["id"] == quiet).unwrap();
    assert!(before < count / 3, "{before} lines came first");
    assert_eq!(host.take("notifications/message").len(), count);
}
