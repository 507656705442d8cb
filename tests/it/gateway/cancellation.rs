//! The host cancels.

use serde_json::json;

use super::{plain, with_token};
use crate::support::*;

const CANCELLED: &str = "notifications/cancelled";

#[test]
fn a_cancellation_reaches_the_server_under_its_id_and_silences_the_call() {
    let (sandbox, server, mut host) = plain();
    let steps = [
        Step::wait_for("go"),
        Step::Progress(2),
        Step::Reply,
        Step::open("replied"),
    ];
    let call = host.start_with("a_run", steps, with_token("t"));
    let id = server.wait_for("tools/call", 1)["id"].clone();
    host.cancel(call);
    assert_eq!(
        server.wait_for(CANCELLED, 1)["params"],
        json!({"requestId": id, "reason": "a test"})
    );
    sandbox.open_gate("go");
    sandbox.wait_for_gate("replied");
    host.echo("a_echo", "after the late reply");
    assert!(!host.has_reply(call));
    host.finish();
}

#[test]
fn cancelling_what_is_not_open_reaches_no_server() {
    let (_sandbox, server, mut host) = plain();
    let finished = host.start("a_run", []);
    host.reply(finished);
    let open = host.start("a_run", [Step::NoReply]);
    for id in [
        json!(finished),
        json!(9999),
        json!(open.to_string()),
        json!(null),
    ] {
        host.notify(CANCELLED, json!({"requestId": id}));
    }
    host.echo("a_echo", "last");
    assert!(server.received(CANCELLED).is_empty());
}

#[test]
fn what_is_cancelled_while_its_server_starts_is_never_sent_or_answered() {
    let slow = Spec::default().on("tools/list", [Step::wait_for("go")]);
    let (sandbox, server, mut host) = one_server(Era::Legacy, slow);
    let (call, list) = (host.start("a_run", []), host.send("tools/list", json!({})));
    host.cancel(call);
    host.cancel(list);
    sandbox.open_gate("go");
    host.echo("a_echo", "only this");
    host.finish();
    assert_eq!(server.received("tools/call").len(), 1);
}

#[test]
fn an_id_used_again_after_a_cancellation_gets_the_new_calls_reply() {
    let (sandbox, server, mut host) = plain();
    let line = |text: &str, steps: &[Step]| {
        let params = json!({"name": "a_run", "arguments": {"text": text, "steps": steps}});
        json!({"jsonrpc": "2.0", "id": 500, "method": "tools/call", "params": params}).to_string()
    };
    host.send_raw(line(
        "old",
        &[Step::wait_for("go"), Step::Reply, Step::open("old replied")],
    ));
    server.wait_for("tools/call", 1);
    host.cancel(500);
    host.send_raw(line(
        "new",
        &[Step::open("go"), Step::wait_for("old replied")],
    ));
    assert_eq!(host.reply(500).text(), "new");
    assert!(sandbox.is_open("old replied"));
}
