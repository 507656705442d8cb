//! The end of stdin, and signals.

use serde_json::json;

use super::plain;
use crate::support::*;

fn saw_end_of_input(server: &TestServer) -> bool {
    server
        .journal()
        .iter()
        .any(|event| matches!(event, Event::InputEnded { .. }))
}

#[test]
fn at_the_end_of_stdin_open_calls_are_answered_before_servers_are_closed() {
    let (sandbox, server, mut host) = plain();
    let call = host.start("a_run", [Step::wait_for("go")]);
    server.wait_for("tools/call", 1);
    host.close_stdin();
    allow_time_for_unwanted_events();
    assert!(!saw_end_of_input(&server));
    sandbox.open_gate("go");
    assert_eq!(host.reply(call).text(), "done");
    host.finish();
    assert!(saw_end_of_input(&server) && !is_running(server.pid()));
    assert_eq!(server.launches().len(), 1);
}

#[test]
fn a_whole_conversation_may_be_piped_in_at_once() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    let params = json!({"name": "a_echo", "arguments": {"text": "piped"}});
    let input = [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {}}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params}),
    ];
    // The last line has no newline.
    let input = input.map(|message| message.to_string()).join("\n");
    let ran = run_to_end(&mut sandbox.trunkline(&["serve"]), &input).exits(0);
    let replies: Vec<_> = ran
        .stdout
        .lines()
        .map(|line| Message::new(line.into()))
        .collect();
    assert_eq!(replies.len(), 2, "{replies:?}");
    assert_eq!(replies[0]["id"], 1);
    assert_eq!(replies[1].text(), "piped");
}

#[test]
fn with_no_input_at_all_no_server_is_started() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", Spec::default());
    assert_eq!(sandbox.run(&["serve"]).exits(0).stdout, "");
    assert!(server.launches().is_empty());
}

#[test]
fn a_server_request_that_nobody_can_answer_any_more_is_refused() {
    let (_sandbox, _, mut host) = plain();
    let call = host.start("a_run", [Step::elicit("before"), Step::elicit("after")]);
    host.expect("elicitation/create");
    host.close_stdin();
    let reply = host.reply(call);
    assert!(
        reply.structured()["answers"][1]["code"].is_i64(),
        "{reply:?}"
    );
    host.finish();
}

#[test]
fn a_server_has_time_to_finish_its_work_after_its_stdin_closes() {
    let spec =
        Spec::default().on_end([Step::Sleep(100), Step::stderr("saved"), Step::open("saved")]);
    let (sandbox, _, mut host) = one_server(Era::Legacy, spec);
    host.list("tools");
    host.finish();
    assert!(sandbox.is_open("saved"));
}

#[test]
#[cfg(unix)]
fn a_signal_cuts_the_wait_for_open_calls_short() {
    for (signal, after_the_end_of_stdin) in [(Signal::TERM, true), (Signal::INT, false)] {
        let (_sandbox, server, mut host) = plain();
        host.start("a_run", [Step::NoReply]);
        server.wait_for("tools/call", 1);
        if after_the_end_of_stdin {
            host.close_stdin();
        }
        send_signal(host.pid(), signal);
        assert!(
            host.wait_for_exit().code().is_some(),
            "the signal killed it"
        );
        assert!(!is_running(server.pid()));
    }
}

#[test]
fn the_gateway_stops_when_its_host_stops_listening() {
    use std::io::Write;
    use std::process::Stdio;

    let sandbox = Sandbox::new();
    let server = sandbox.add("a", Spec::default());
    let mut command = sandbox.trunkline(&["serve"]);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut gateway = Running(command.spawn().unwrap());
    drop(gateway.0.stdout.take());
    let list = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
    writeln!(gateway.0.stdin.as_mut().unwrap(), "{list}").unwrap();
    let status = wait_for_some("the exit", || gateway.0.try_wait().unwrap());
    assert!(matches!(status.code(), Some(0 | 1)), "{status}");
    assert!(!is_running(server.pid()));
}

#[test]
#[ignore = "takes 30 s; see the comment in gateway/mod.rs"]
fn a_call_that_never_ends_is_failed_30_seconds_after_the_end_of_stdin() {
    let (_sandbox, server, mut host) = plain();
    let call = host.start("a_run", [Step::NoReply]);
    server.wait_for("tools/call", 1);
    host.close_stdin();
    std::thread::sleep(std::time::Duration::from_secs(20));
    assert!(!host.has_reply(call));
    host.reply(call).failure();
    host.finish();
}
