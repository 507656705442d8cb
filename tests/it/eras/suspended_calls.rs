//! A legacy server's requests, relayed to a modern host as `input_required`.

use serde_json::{Map, Value, json};

use crate::support::*;

fn modern_host() -> (Sandbox, TestServer, Host) {
    one_server(Era::Modern, Spec::default())
}

#[track_caller]
fn input_requests(reply: &Message) -> &Map<String, Value> {
    assert_eq!(reply.result()["resultType"], "input_required", "{reply:?}");
    reply.result()["inputRequests"]
        .as_object()
        .expect("inputRequests")
}

/// The params of a retry that answers each input request with `answer(question)`.
#[track_caller]
fn retry(reply: &Message, answer: impl Fn(&Value) -> Value) -> Value {
    let answers = input_requests(reply)
        .iter()
        .map(|(key, input_request)| (key.clone(), answer(input_request)));
    json!({"requestState": reply.result()["requestState"], "inputResponses": answers.collect::<Map<_, _>>()})
}

fn by_message(input_request: &Value) -> Value {
    json!({"action": "accept", "content": {"name": input_request["params"]["message"]}})
}

/// Calls a tool, and retries until it is complete.
#[track_caller]
fn call_until_complete(
    host: &mut Host,
    tool: &str,
    steps: &[Step],
    answer: impl Fn(&Value) -> Value,
) -> Message {
    let mut reply = host.run(tool, steps);
    while reply.result()["resultType"] == "input_required" {
        let call = host.start_with(tool, steps, retry(&reply, &answer));
        reply = host.reply(call);
    }
    reply
}

#[test]
fn the_call_runs_once_however_many_rounds_it_takes() {
    let (_sandbox, server, mut host) = modern_host();
    let at_once = Step::Ask(
        ["roots/list", "sampling/createMessage"]
            .map(|method| (method.into(), json!({})))
            .into(),
    );
    let reply = call_until_complete(
        &mut host,
        "a_run",
        &[Step::elicit("Who?"), at_once],
        |input_request| json!({"to": input_request["method"]}),
    );
    let answers = ["elicitation/create", "roots/list", "sampling/createMessage"]
        .map(|method| json!({"to": method}));
    assert_eq!(reply.structured()["answers"], json!(answers));
    assert_eq!(server.received("tools/call").len(), 1);
    host.finish();
}

#[test]
fn progress_after_a_retry_goes_to_the_retrys_token() {
    let (_sandbox, _, mut host) = modern_host();
    let steps = [Step::elicit("Who?"), Step::Progress(1)];
    let call = host.start_with(
        "a_run",
        steps.clone(),
        json!({"_meta": {"progressToken": "first"}}),
    );
    let params = merged(
        retry(&host.reply(call), by_message),
        json!({"_meta": {"progressToken": "second"}}),
    );
    let call = host.start_with("a_run", steps, params);
    host.reply(call).text();
    assert_eq!(
        host.expect("notifications/progress")["params"]["progressToken"],
        "second"
    );
}

#[test]
fn the_state_is_unguessable_and_good_for_one_retry_of_that_call() {
    let sandbox = Sandbox::new();
    let servers = ["a", "b"].map(|id| sandbox.add(id, Spec::default()));
    let mut host = sandbox.host_of(Era::Modern);
    let steps = [Step::elicit("Who?")];
    let [asked, other] = ["a_run", "b_run"].map(|tool| host.run(tool, steps.clone()));
    let [one, two] = [&asked, &other].map(|reply| reply.result()["requestState"].as_str().unwrap());
    let differing = one.chars().zip(two.chars()).filter(|(a, b)| a != b).count();
    assert!(differing >= 16, "{one} and {two}");

    let params = retry(&asked, by_message);
    let mut attempt = |tool: &str, params: &Value| {
        let call = host.start_with(tool, steps.clone(), params.clone());
        host.reply(call)
    };
    let forged = merged(params.clone(), json!({"requestState": "guessed"}));
    assert_eq!(attempt("a_run", &forged).error_code(), -32602);
    assert_eq!(attempt("b_run", &params).error_code(), -32602);
    assert_eq!(attempt("a_run", &params).text(), "done");
    assert_eq!(attempt("a_run", &params).error_code(), -32602);
    for server in servers {
        assert_eq!(server.received("tools/call").len(), 1);
    }
}

#[test]
fn a_retry_without_the_answer_is_asked_again() {
    let (_sandbox, _, mut host) = modern_host();
    let asked = host.run("a_run", [Step::elicit("Who?")]);
    let empty = json!({"requestState": asked.result()["requestState"], "inputResponses": {}});
    let call = host.start_with("a_run", [Step::elicit("Who?")], empty);
    let again = host.reply(call);
    let call = host.start_with("a_run", [Step::elicit("Who?")], retry(&again, by_message));
    assert_eq!(
        host.reply(call).structured()["answers"][0]["content"]["name"],
        "[a] Who?"
    );
}

#[test]
fn a_server_request_goes_to_the_oldest_open_call_that_can_take_it() {
    let spec = Spec::default()
        .with_prompt("p")
        .on("completion/complete", [Step::NoReply]);
    let (sandbox, server, mut host) = one_server(Era::Modern, spec);
    host.list("tools");
    host.send(
        "completion/complete",
        json!({"ref": {"type": "ref/prompt", "name": "a_p"}, "argument": {}}),
    );
    let unable = host.start_with(
        "a_run",
        [Step::NoReply],
        json!({"_meta": {meta::CAPABILITIES: {}}}),
    );
    let oldest_able = host.start("a_run", [Step::wait_for("go")]);
    let asking = host.start("a_run", [Step::elicit("Who?")]);
    let asked = host.reply(oldest_able);
    assert!(!host.has_reply(unable));

    let retried = host.start_with("a_run", [Step::wait_for("go")], retry(&asked, by_message));
    assert_eq!(
        host.reply(asking).structured()["answers"][0]["content"]["name"],
        "[a] Who?"
    );
    sandbox.open_gate("go");
    assert_eq!(host.reply(retried).text(), "done");
    assert_eq!(server.received("tools/call").len(), 3);
}

#[test]
fn a_result_that_comes_while_the_call_is_suspended_is_kept_for_the_retry() {
    let (_sandbox, _, mut host) = modern_host();
    let steps = [Step::stdout(
        "{\"jsonrpc\":\"2.0\",\"id\":\"q\",\"method\":\"sampling/createMessage\",\"params\":{}}\n",
    )];
    let asked = host.run("a_run", steps.clone());
    host.echo("a_echo", "after the result");
    let call = host.start_with("a_run", steps, retry(&asked, |_| json!({})));
    assert_eq!(host.reply(call).text(), "done");
}

#[test]
fn a_retry_after_a_crash_is_told_so_and_does_not_run_the_call_again() {
    let (_sandbox, server, mut host) = modern_host();
    let asked = host.run("a_run", [Step::elicit("Who?")]);
    host.run("a_run", [Step::Exit(1)]).failure();
    let call = host.start_with("a_run", [Step::elicit("Who?")], retry(&asked, by_message));
    let reply = host.reply(call);
    assert!(reply.is_tool_error() || reply.error_code() == -32602);
    host.echo("a_echo", "last").text();
    assert_eq!(server.received("tools/call").len(), 3);
}

#[test]
fn a_suspended_call_does_not_hold_up_the_exit() {
    let (_sandbox, _, mut host) = modern_host();
    input_requests(&host.run("a_run", [Step::elicit("Who?"), Step::NoReply]));
    host.finish();
}

#[test]
fn a_server_request_with_no_call_to_carry_it_is_refused() {
    let (_sandbox, server, mut host) = modern_host();
    host.run("a_run", [Step::Reply, Step::elicit("Too late")])
        .text();
    let answer = wait_for_some("an answer", || {
        server
            .lines()
            .into_iter()
            .find(|line| line.get("method").is_none())
    });
    assert!(answer["error"]["message"].is_string(), "{answer:?}");
}

#[test]
fn roots_asked_with_no_call_open_are_none_at_first_and_then_the_last_known() {
    let ask = || Step::ask("roots/list", json!({}));
    let spec = Spec::default()
        .on("notifications/initialized", [ask()])
        .on("notifications/roots/list_changed", [ask()]);
    let (_sandbox, server, mut host) = one_server(Era::Modern, spec);
    let answer = |index: usize| {
        let answers = || {
            server
                .lines()
                .into_iter()
                .filter(|line| line.get("method").is_none())
        };
        wait_for_some("roots", || answers().nth(index)).result()["roots"].clone()
    };
    host.list("tools");
    assert_eq!(answer(0), json!([]));
    assert_eq!(
        server.received("initialize")[0]["params"]["capabilities"]["roots"]["listChanged"],
        true
    );

    let roots = json!([{"uri": "file:///project"}]);
    assert_eq!(
        call_until_complete(&mut host, "a_run", &[], |_| json!({"roots": roots})).text(),
        "done"
    );
    server.wait_for("notifications/roots/list_changed", 1);
    assert_eq!(answer(1), roots);
    assert_eq!(server.received("tools/call").len(), 1);
    assert_eq!(
        host.run("a_run", []).result()["resultType"],
        "complete",
        "it asked again"
    );
}
