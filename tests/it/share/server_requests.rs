//! A legacy server's questions name no call, and must still reach only the window that caused them.

use serde_json::json;

use super::*;

const ELICIT: &str = "elicitation/create";

fn accept(window: &mut Host, message: &str) {
    let request = window.expect(ELICIT);
    assert_mentions(request["params"]["message"].as_str().unwrap(), &[message]);
    window.answer(
        &request,
        json!({"action": "accept", "content": {"name": "n"}}),
    );
}

fn answer_in(reply: &Message) -> &Value {
    &reply.structured()["answers"][0]
}

#[test]
fn a_question_is_held_until_only_the_askers_call_is_open() {
    let (sandbox, _server) = shared(Spec::default());
    let [mut busy, mut asked] = windows(&sandbox, Era::Legacy);
    let open = open_call(&sandbox, &mut busy, "go");
    let id = asked.start("a_run", [Step::open("asking"), Step::elicit("Who?")]);
    sandbox.wait_for_gate("asking");
    allow_time_for_unwanted_events();
    assert!(asked.take(ELICIT).is_empty());
    // A call that begins after the question cannot have caused it.
    open_call(&sandbox, &mut busy, "later");
    sandbox.open_gate("go");
    accept(&mut asked, "Who?");
    assert_eq!(answer_in(&asked.reply(id))["action"], "accept");
    assert!(busy.reply(open).text() == "done" && busy.take(ELICIT).is_empty());
    sandbox.open_gate("later");
}

#[test]
fn a_stateless_host_and_a_modern_server_ask_within_the_call() {
    for (host, era) in [(Era::Modern, Era::Legacy), (Era::Modern, Era::Modern)] {
        let (sandbox, _server) = shared(Spec::of(era));
        let [mut asked, _other] = windows(&sandbox, host);
        let steps = [Step::elicit("Who?")];
        let first = asked.run("a_run", steps.clone()).result().clone();
        let key = first["inputRequests"]
            .as_object()
            .unwrap()
            .keys()
            .next()
            .unwrap();
        let answers = json!({key: {"action": "decline"}});
        let id = asked.start_with(
            "a_run",
            steps,
            json!({"inputResponses": answers, "requestState": first["requestState"]}),
        );
        assert_eq!(answer_in(&asked.reply(id))["action"], "decline");
    }
}

#[test]
fn a_cancelled_calls_question_reaches_nobody() {
    let (sandbox, server) = shared(Spec::default());
    let [mut one, mut two] = windows(&sandbox, Era::Legacy);
    let id = one.start(
        "a_run",
        [
            Step::open("begun"),
            Step::wait_for("ask"),
            Step::elicit("Private?"),
            Step::open("answered"),
        ],
    );
    sandbox.wait_for_gate("begun");
    one.cancel(id);
    server.wait_for("notifications/cancelled", 1);
    let open = open_call(&sandbox, &mut two, "go");
    sandbox.open_gate("ask");
    allow_time_for_unwanted_events();
    sandbox.open_gate("go");
    two.reply(open);
    sandbox.wait_for_gate("answered");
    assert!(one.take(ELICIT).is_empty() && two.take(ELICIT).is_empty());
    let refusal = server
        .lines()
        .into_iter()
        .find(|line| line["error"].is_object());
    assert_mentions(&refusal.unwrap().to_string(), &["shared between windows"]);
}

#[test]
fn a_question_outside_any_call_is_put_only_to_a_lone_window() {
    let (sandbox, server) = shared(Spec::default());
    let ask_later = |gate: &str| {
        [
            Step::Reply,
            Step::wait_for(gate),
            Step::elicit(gate),
            Step::Open(format!("{gate}-answered")),
        ]
    };
    let [mut one] = windows(&sandbox, Era::Legacy);
    one.run("a_run", ask_later("alone"));
    sandbox.open_gate("alone");
    accept(&mut one, "alone");

    let [mut two] = windows(&sandbox, Era::Legacy);
    one.run("a_run", ask_later("together"));
    sandbox.open_gate("together");
    sandbox.wait_for_gate("together-answered");
    assert!(one.take(ELICIT).is_empty() && two.take(ELICIT).is_empty());
    assert!(server.lines().iter().any(|line| line["error"].is_object()));
}

#[test]
fn a_question_that_names_a_task_goes_to_its_window_at_once() {
    let capabilities = json!({"tools": {}, "tasks": {"requests": {"tools": {"call": {}}}}});
    let (sandbox, _server) = shared(Spec::default().with_capabilities(capabilities));
    let [mut owner, mut busy] = windows(&sandbox, Era::Legacy);
    open_call(&sandbox, &mut busy, "go");
    let params = json!({"message": "For the task?", "requestedSchema": {}, "_meta": {"io.modelcontextprotocol/related-task": {"taskId": "t"}}});
    owner.start_with(
        "a_run",
        [Step::Task("t".into()), Step::ask(ELICIT, params)],
        json!({"task": {}}),
    );
    accept(&mut owner, "For the task?");
    sandbox.open_gate("go");
}

#[test]
fn the_server_is_answered_when_the_window_that_was_asked_goes() {
    let (sandbox, server) = shared(Spec::default());
    let [mut asked, _other] = windows(&sandbox, Era::Legacy);
    asked.start("a_run", [Step::elicit("Who?"), Step::open("answered")]);
    asked.expect(ELICIT);
    kill(asked.pid());
    sandbox.wait_for_gate("answered");
    server.wait_for("notifications/cancelled", 1);
}

#[test]
fn only_a_projects_server_gets_roots() {
    let roots = [Step::ask("roots/list", json!({}))];
    let (sandbox, _server) = shared(Spec::default());
    let [mut window] = windows(&sandbox, Era::Legacy);
    assert_eq!(
        answer_in(&window.run("a_run", roots.clone()))["code"],
        -32601
    );

    let (sandbox, _server) = shared_with(Spec::default(), json!({"share": "workspace"}));
    let [_first, mut second] = windows(&sandbox, Era::Legacy);
    let id = second.start("a_run", roots);
    let request = second.expect("roots/list");
    second.answer(&request, json!({"roots": [{"uri": "file:///project"}]}));
    assert_eq!(
        answer_in(&second.reply(id))["roots"][0]["uri"],
        "file:///project"
    );
}
