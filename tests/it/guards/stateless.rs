//! The `requestState` that carries a stateless host's yes.

use super::*;

fn asked(steps: &[Step]) -> (Sandbox, TestServer, Host, Question) {
    let (sandbox, server) = guarded(Era::Modern, json!({"confirm": true}));
    let mut host = sandbox.host_of(Era::Modern);
    let question = Question::about(&mut host, call_of("a_run", json!({"steps": steps, "n": 1})));
    (sandbox, server, host, question)
}

#[test]
fn it_cannot_be_forged_moved_or_used_twice() {
    let (_sandbox, server, mut host, question) = asked(&[]);
    let params = question.params.clone();
    for change in [
        json!({"requestState": "trunkline.confirm.00"}),
        json!({"arguments": {"steps": [], "n": 2}}),
        json!({"name": "a_echo"}),
    ] {
        let retry = Question::about(&mut host, params.clone()).retry("accept");
        assert_eq!(
            host.request("tools/call", merged(retry, change))
                .error_code(),
            -32602
        );
    }
    // An answer with no state of ours, or our state with no answer, is asked again.
    for change in [json!({"requestState": null}), json!({"inputResponses": {}})] {
        let retry = Question::about(&mut host, params.clone()).retry("accept");
        assert_mentions(
            Question::about(&mut host, merged(retry, change)).text(),
            &["allow this call"],
        );
    }
    assert_eq!(calls(&server), 0);

    let reordered = json!({"arguments": {"n": 1, "steps": []}});
    let retry = merged(question.retry("accept"), reordered);
    host.request("tools/call", retry.clone()).text();
    assert_eq!(host.request("tools/call", retry).error_code(), -32602);
    assert_eq!(calls(&server), 1);
}

#[test]
fn nor_can_the_one_that_stands_in_for_the_servers() {
    let (_sandbox, server, mut host, ours) = asked(&[Step::elicit("Who?")]);
    let id = ours.send(&mut host, "accept");
    let own = Question::next(&mut host, id, ours.params.clone());
    let moved = merged(own.retry("accept"), json!({"arguments": {}}));
    assert_eq!(host.request("tools/call", moved).error_code(), -32602);
    assert_eq!(own.answer(&mut host, "accept").error_code(), -32602);
    assert_eq!(calls(&server), 1);
}

#[test]
fn a_server_that_asks_with_no_state_gets_none_back() {
    let input = json!({"q": {"method": ELICIT, "params": {"message": "Who?"}}});
    let result = json!({"resultType": "input_required", "inputRequests": input});
    let (_sandbox, server, mut host, ours) = asked(&[Step::result(result)]);
    let id = ours.send(&mut host, "accept");
    Question::next(&mut host, id, ours.params.clone()).answer(&mut host, "accept");
    let retry = server.wait_for("tools/call", 2);
    assert_eq!(retry["params"].get("requestState"), None);
    assert_eq!(
        retry["params"]["inputResponses"],
        json!({"q": {"action": "accept"}})
    );
}

#[test]
fn a_guard_that_comes_between_two_rounds_loses_neither_state_nor_answers() {
    let (sandbox, server) = guarded(Era::Modern, json!({}));
    let mut host = sandbox.host_of(Era::Modern);
    let params = call_of("a_run", json!({"steps": [Step::elicit("Who?")]}));
    let own = Question::about(&mut host, params.clone());
    let edited = json!({"confirm": true, "rename": {"echo": "edited"}});
    sandbox.set_entry("a", server.entry_with(edited));
    host.wait_for_tool("edited");
    let id = own.send(&mut host, "cancel");
    let reply = Question::next(&mut host, id, params).answer(&mut host, "accept");
    assert_eq!(reply.structured()["answers"], json!([{"action": "cancel"}]));
}

#[test]
fn a_no_holds_even_if_the_guard_has_gone_meanwhile() {
    let (sandbox, server, mut host, question) = asked(&[]);
    sandbox.set_entry(
        "a",
        server.entry_with(json!({"rename": {"echo": "edited"}})),
    );
    host.wait_for_tool("edited");
    assert_mentions(
        &question.answer(&mut host, "decline").failure(),
        &["declined"],
    );
}
