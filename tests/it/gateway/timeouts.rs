//! `callTimeoutMs`.

use serde_json::json;

use super::with_token;
use crate::support::*;

fn with_timeout(ms: u64) -> (Sandbox, TestServer, Host) {
    let sandbox = Sandbox::new();
    let server = sandbox.add_with("slow", Spec::default(), json!({"callTimeoutMs": ms}));
    let mut host = sandbox.host();
    host.list("tools");
    (sandbox, server, host)
}

#[test]
fn a_call_that_times_out_fails_is_cancelled_and_its_late_reply_is_dropped() {
    let (sandbox, server, mut host) = with_timeout(100);
    let steps = [
        Step::wait_for("go"),
        Step::Reply,
        Step::stdout("replied late\n"),
    ];
    assert_mentions(
        &host.run("slow_run", steps).failure(),
        &["slow", "callTimeoutMs"],
    );
    let cancelled = server.wait_for("notifications/cancelled", 1);
    assert_eq!(
        cancelled["params"]["requestId"],
        server.received("tools/call")[0]["id"]
    );
    sandbox.open_gate("go");
    host.wait_for_stderr("replied late");
    host.finish();
    assert_eq!(server.launches().len(), 1);
}

#[test]
fn progress_and_an_open_server_request_hold_the_timeout_off_while_they_last() {
    let (sandbox, _, mut host) = with_timeout(1000);
    let asking = host.start("slow_run", [Step::elicit("Who?"), Step::NoReply]);
    let server_request = host.expect("elicitation/create");
    sandbox.add_with("busy", Spec::default(), json!({"callTimeoutMs": 1000}));
    host.wait_for_tool("busy_run");
    let beats = std::iter::repeat_n([Step::Progress(1), Step::Sleep(50)], 26).flatten();
    let working = host.start_with("busy_run", beats.collect::<Vec<_>>(), with_token("t"));
    assert_eq!(host.reply(working).text(), "done");
    assert!(!host.has_reply(asking));
    host.answer(&server_request, json!({"action": "decline"}));
    assert_mentions(&host.reply(asking).failure(), &["callTimeoutMs"]);
}

#[test]
fn an_abandoned_elicitation_does_not_hold_off_the_timeout_of_later_calls() {
    let (_sandbox, _, mut host) = with_timeout(1000);
    let asking = host.start("slow_run", [Step::elicit("Who?")]);
    host.expect("elicitation/create");
    host.cancel(asking);
    assert_mentions(
        &host.run("slow_run", [Step::NoReply]).failure(),
        &["callTimeoutMs"],
    );
}

#[cfg(unix)]
#[test]
fn a_reply_that_came_while_the_gateway_was_suspended_beats_the_timeout() {
    use rustix::process::Signal;

    let (sandbox, server, mut host) = with_timeout(1000);
    // The second gate opens once the timeout has passed.
    let steps = [
        Step::wait_for("go"),
        Step::Reply,
        Step::Sleep(1100),
        Step::open("late"),
    ];
    let call = host.start("slow_run", steps);
    server.wait_for("tools/call", 1);
    send_signal(host.pid(), Signal::STOP);
    sandbox.open_gate("go");
    sandbox.wait_for_gate("late");
    send_signal(host.pid(), Signal::CONT);
    assert_eq!(host.reply(call).text(), "done");
}
