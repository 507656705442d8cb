//! Servers' own requests: roots, sampling and elicitation.

use serde_json::json;

use super::plain;
use crate::support::*;

const ELICIT: &str = "elicitation/create";

#[test]
fn each_kind_of_server_request_is_relayed_and_answered_unchanged() {
    let (_sandbox, _, mut host) = plain();
    for method in ["roots/list", "sampling/createMessage", ELICIT] {
        let params = json!({"mode": "form", "unknown": [1]});
        let call = host.start("a_run", [Step::ask(method, params.clone())]);
        let server_request = host.expect(method);
        assert_eq!(server_request["params"], params);
        host.answer(&server_request, json!({"to": method}));
        assert_eq!(
            host.reply(call).structured()["answers"],
            json!([{"to": method}])
        );
    }
}

#[test]
fn two_servers_that_use_the_same_id_get_their_own_answers() {
    let sandbox = Sandbox::new();
    let _servers = ["a", "b"].map(|id| sandbox.add(id, Spec::default()));
    let mut host = sandbox.host();
    let calls = ["a", "b"].map(|id| (id, host.start(&format!("{id}_run"), [Step::elicit(id)])));
    let server_requests = [host.expect(ELICIT), host.expect(ELICIT)];
    assert_ne!(server_requests[0]["id"], server_requests[1]["id"]);
    for server_request in server_requests.iter().rev() {
        host.answer(
            server_request,
            json!({"for": server_request["params"]["message"]}),
        );
    }
    for (id, call) in calls {
        assert_eq!(
            host.reply(call).structured()["answers"],
            json!([{"for": format!("[{id}] {id}")}])
        );
    }
}

#[test]
fn a_servers_string_id_and_the_hosts_error_both_come_back() {
    let (_sandbox, server, mut host) = plain();
    let server_request = "{\"jsonrpc\":\"2.0\",\"id\":\"q\\u0031\",\"method\":\"roots/list\"}\n";
    host.run("a_run", [Step::stdout(server_request)]);
    let id = host.expect("roots/list")["id"].clone();
    let error = r#"{"code":-1,"message":"The user said no","data":1.0}"#;
    for _twice in 0..2 {
        host.send_raw(format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#));
    }
    host.echo("a_echo", "last");
    let answers: Vec<_> = server
        .lines()
        .into_iter()
        .filter(|line| line["id"] == "q1")
        .collect();
    assert_eq!(answers.len(), 1);
    assert_mentions(&answers[0].raw, &[r#""q\u0031""#, error]);
}

#[test]
fn a_server_request_that_the_host_cannot_answer_is_refused_for_it() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    let mut host = sandbox.serve(Era::Legacy);
    host.capabilities = json!({});
    let mut host = host.initialized();
    let reply = host.run(
        "a_run",
        [
            Step::elicit("Who?"),
            Step::ask("sampling/createMessage", json!({})),
        ],
    );
    for answer in [0, 1] {
        assert_eq!(reply.structured()["answers"][answer]["code"], -32601);
    }
}

#[test]
fn a_server_can_withdraw_its_server_request() {
    let (_sandbox, _, mut host) = plain();
    host.start("a_run", [Step::elicit("Who?")]);
    let server_request = host.expect(ELICIT);
    let withdraw =
        |id: u64| Step::Notify("notifications/cancelled".into(), json!({"requestId": id}));
    host.run("a_run", [withdraw(41), withdraw(0)]);
    let notifications = host.take("notifications/cancelled");
    assert_eq!(notifications.len(), 1);
    assert_eq!(
        notifications[0]["params"]["requestId"],
        server_request["id"]
    );
}

#[test]
fn a_crash_withdraws_the_server_request_and_its_answer_never_reaches_the_next_process() {
    let (_sandbox, _, mut host) = plain();
    let lost = host.start("a_run", [Step::elicit("old")]);
    let old = host.expect(ELICIT);
    host.run("a_run", [Step::Exit(1)]).failure();
    host.reply(lost).failure();
    assert_eq!(
        host.expect("notifications/cancelled")["params"]["requestId"],
        old["id"]
    );

    let call = host.start("a_run", [Step::elicit("new")]);
    let new = host.expect(ELICIT);
    host.answer(&old, json!({"for": "old"}));
    host.answer(&new, json!({"for": "new"}));
    assert_eq!(
        host.reply(call).structured()["answers"],
        json!([{"for": "new"}])
    );
}

#[test]
fn an_early_server_request_is_held_until_the_host_finishes_its_handshake_or_sends_a_request() {
    for finishes in [true, false] {
        let sandbox = Sandbox::new();
        let early =
            Step::stdout("{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"roots/list\"}\nasked\n");
        sandbox.add(
            "a",
            Spec::default().on("notifications/initialized", [early]),
        );
        let mut host = sandbox.serve(Era::Legacy);
        host.initialize(LATEST_LEGACY).result();
        host.wait_for_stderr("asked");
        assert_eq!(host.history().len(), 1, "{:?}", host.history());
        if finishes {
            host.notify("notifications/initialized", json!({}));
        } else {
            host.list("tools");
        }
        host.expect("roots/list");
    }
}

#[test]
fn a_change_of_roots_reaches_every_server() {
    let sandbox = Sandbox::new();
    let servers = ["a", "b"].map(|id| sandbox.add(id, Spec::default()));
    let mut host = sandbox.host();
    host.list("tools");
    host.notify("notifications/roots/list_changed", json!({}));
    for server in servers {
        server.wait_for("notifications/roots/list_changed", 1);
    }
}

#[test]
fn a_change_of_roots_reaches_a_server_that_asked_and_is_still_listing() {
    let sandbox = Sandbox::new();
    let steps = [Step::ask("roots/list", json!({})), Step::wait_for("listed")];
    let server = sandbox.add("a", Spec::default().on("tools/list", steps));
    let mut host = sandbox.host();
    let server_request = host.expect("roots/list");
    host.answer(&server_request, json!({"roots": []}));
    host.notify("notifications/roots/list_changed", json!({}));
    server.wait_for("notifications/roots/list_changed", 1);
}

#[test]
fn the_end_of_an_elicitation_by_url_is_relayed() {
    let (_sandbox, _, mut host) = plain();
    let method = "notifications/elicitation/complete";
    host.run(
        "a_run",
        [Step::Notify(method.into(), json!({"elicitationId": "e1"}))],
    );
    assert_eq!(host.expect(method)["params"]["elicitationId"], "e1");
}

#[test]
fn a_removed_server_is_still_named_while_it_finishes_its_call() {
    let (sandbox, _, mut host) = plain();
    let steps = [
        Step::open("began"),
        Step::wait_for("go"),
        Step::elicit("Sure?"),
    ];
    host.start("a_run", steps);
    sandbox.wait_for_gate("began");
    sandbox.remove_entry("a");
    wait_for("the removal", || host.names("tools").is_empty());
    sandbox.open_gate("go");
    assert_eq!(host.expect(ELICIT)["params"]["message"], "[a] Sure?");
}
