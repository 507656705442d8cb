//! A modern server's `input_required`, relayed to a host of either era.

use serde_json::json;

use crate::support::*;

const ELICIT: &str = "elicitation/create";

fn legacy_host() -> (Sandbox, TestServer, Host) {
    one_server(Era::Legacy, Spec::of(Era::Modern))
}

#[test]
fn it_becomes_requests_to_a_legacy_host_and_the_retries_are_made_for_it() {
    let (_sandbox, server, mut host) = legacy_host();
    let together = ["roots/list", "sampling/createMessage"];
    let steps = [
        Step::Ask(
            together
                .map(|method| (method.into(), json!({"maxTokens": 5})))
                .into(),
        ),
        Step::elicit("Sure?"),
        Step::Progress(1),
    ];
    let call = host.start_with("a_run", steps, json!({"_meta": {"progressToken": "t"}}));
    for method in [together[1], together[0], ELICIT] {
        let server_request = host.expect(method);
        host.answer(&server_request, json!({"to": method}));
    }
    let answers = [together[0], together[1], ELICIT].map(|method| json!({"to": method}));
    assert_eq!(host.reply(call).structured()["answers"], json!(answers));
    assert_eq!(host.take("notifications/progress").len(), 1);

    let [first, second, third] = &server.received("tools/call")[..] else {
        panic!("not three rounds")
    };
    assert!(first["id"] != second["id"] && second["id"] != third["id"]);
    assert_eq!(third["params"]["name"], "run");
    assert_eq!(third["params"]["arguments"], first["params"]["arguments"]);
    assert_eq!(
        third["params"]["inputResponses"],
        json!({"q0": {"to": ELICIT}})
    );
    assert_eq!(third.raw.matches("requestState").count(), 1);
}

#[test]
fn a_prompt_may_ask_too() {
    let spec = Spec::of(Era::Modern)
        .with_prompt("p")
        .on("prompts/get", [Step::elicit("Who?")]);
    let (_sandbox, _, mut host) = one_server(Era::Legacy, spec);
    let request = host.send("prompts/get", json!({"name": "a_p"}));
    let server_request = host.expect(ELICIT);
    assert_eq!(server_request["params"]["message"], "[a] Who?");
    host.answer(&server_request, json!({"action": "decline"}));
    assert_eq!(
        host.reply(request).result()["answers"],
        json!([{"action": "decline"}])
    );
}

#[test]
fn state_alone_is_retried_without_asking() {
    let (_sandbox, _, mut host) = legacy_host();
    assert_eq!(
        host.run("a_run", [Step::Ask(vec![]), Step::Ask(vec![])])
            .text(),
        "done"
    );
}

#[test]
fn a_server_that_asks_for_ever_fails_its_call() {
    let (_sandbox, _, mut host) = legacy_host();
    let server_requests = json!({"roots": {"method": "roots/list"}});
    let again = json!({"resultType": "input_required", "inputRequests": server_requests});
    let call = host.start("a_run", [Step::result(again)]);
    wait_for("the gateway to give up", || {
        while let Some(server_request) = host.take("roots/list").pop() {
            host.answer(&server_request, json!({"roots": []}));
            host.echo("a_echo", "the retry has been made");
        }
        host.has_reply(call)
    });
    assert_mentions(&host.reply(call).failure(), &["rounds"]);
}

#[test]
fn the_hosts_error_fails_the_call_and_withdraws_the_other_input_requests() {
    let (_sandbox, server, mut host) = legacy_host();
    let both = Step::Ask(vec![
        ("roots/list".into(), json!({})),
        ("sampling/createMessage".into(), json!({})),
    ]);
    let call = host.start("a_run", [both]);
    let (roots, sampling) = (
        host.expect("roots/list"),
        host.expect("sampling/createMessage"),
    );
    let error = json!({"code": -1, "message": "The user said no"});
    host.send_raw(json!({"jsonrpc": "2.0", "id": sampling["id"], "error": error}).to_string());
    assert_mentions(&host.reply(call).failure(), &["The user said no"]);
    assert_eq!(
        host.expect("notifications/cancelled")["params"]["requestId"],
        roots["id"]
    );
    assert_eq!(server.received("tools/call").len(), 1);
}

#[test]
fn a_server_request_that_the_host_cannot_answer_fails_the_call() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::of(Era::Modern));
    let mut host = sandbox.serve(Era::Legacy);
    host.capabilities = json!({});
    let mut host = host.initialized();
    assert_mentions(
        &host.run("a_run", [Step::elicit("Who?")]).failure(),
        &["elicitation"],
    );
    assert!(host.take(ELICIT).is_empty());
}

#[test]
fn cancelling_the_call_withdraws_its_server_request_and_makes_no_retry() {
    let (_sandbox, server, mut host) = legacy_host();
    let call = host.start("a_run", [Step::elicit("Who?")]);
    let server_request = host.expect(ELICIT);
    host.cancel(call);
    assert_eq!(
        host.expect("notifications/cancelled")["params"]["requestId"],
        server_request["id"]
    );
    host.answer(&server_request, json!({"action": "accept"}));
    host.echo("a_echo", "last");
    assert_eq!(server.received("tools/call").len(), 2);
    host.finish();
}

#[test]
fn an_elicitation_by_url_gets_the_id_that_the_legacy_era_requires() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::of(Era::Modern));
    let mut host = sandbox.serve(Era::Legacy);
    host.capabilities = json!({"elicitation": {"url": {}}});
    let mut host = host.initialized();
    let params = json!({"mode": "url", "message": "Sign in", "url": "https://example.com/"});
    host.start("a_run", [Step::ask(ELICIT, params)]);
    assert!(host.expect(ELICIT)["params"]["elicitationId"].is_string());
}

#[test]
fn a_modern_host_gets_it_as_it_is_and_makes_its_own_retry() {
    let (_sandbox, server, mut host) = one_server(Era::Modern, Spec::of(Era::Modern));
    let asked = host.run("a_run", [Step::elicit("Who?")]);
    assert_eq!(asked.result()["resultType"], "input_required");
    assert_eq!(
        asked.result()["inputRequests"]["q0"]["params"]["message"],
        "[a] Who?"
    );
    let state = &asked.result()["requestState"];
    let retry = json!({"requestState": state, "inputResponses": {"q0": {"action": "accept"}}});
    let call = host.start_with("a_run", [Step::elicit("Who?")], retry);
    assert_eq!(
        host.reply(call).structured()["answers"],
        json!([{"action": "accept"}])
    );
    assert_eq!(
        &server.received("tools/call")[1]["params"]["requestState"],
        state
    );
}
