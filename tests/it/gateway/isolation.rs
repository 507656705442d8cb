//! One server's output must not be mistaken for something else, or block other work.

use serde_json::json;

use super::plain;
use crate::support::*;

fn task_status(id: &str) -> String {
    let params = json!({"taskId": id, "status": "working"});
    json!({"jsonrpc": "2.0", "method": "notifications/tasks/status", "params": params}).to_string()
}

#[test]
fn a_logged_answer_of_ours_is_not_the_reply_to_a_call_with_the_same_id() {
    let (sandbox, _, mut host) = plain();
    let call = host.start(
        "a_run",
        [
            Step::stdout("{\"jsonrpc\":\"2.0\",\"id\":$ID,\"method\":\"x/ask\"}\n"),
            Step::wait_for("answered"),
            Step::stdout("got {\"result\": {\"a\": 1}, \"id\": $ID, \"jsonrpc\": \"2.0\"}\n"),
        ],
    );
    let server_request = host.expect("x/ask");
    host.answer(&server_request, json!({"a": 1}));
    host.sync();
    sandbox.open_gate("answered");
    assert_eq!(host.reply(call).text(), "done");
}

#[test]
fn a_logged_status_of_an_unknown_task_is_noise() {
    let (_sandbox, _, mut host) = plain();
    let line = format!("example: {}\n", task_status("t"));
    host.run("a_run", [Step::Stdout(line)]).text();
    assert!(host.take("notifications/tasks/status").is_empty());
}

#[test]
fn a_flood_of_tasks_does_not_push_out_another_servers() {
    let sandbox = Sandbox::new();
    let capabilities = json!({"tools": {}, "tasks": {"requests": {"tools": {"call": {}}}}});
    let _servers = ["a", "b"]
        .map(|id| sandbox.add(id, Spec::default().with_capabilities(capabilities.clone())));
    let mut host = sandbox.host();
    let steps = [Step::Task("mine".into()), Step::wait_for("never")];
    let call = host.start_with("a_run", steps, json!({"task": {}}));
    host.reply(call).result();
    let flood = (0..10_001).map(|id| task_status(&id.to_string()) + "\n");
    host.run("b_run", [Step::Stdout(flood.collect())]).text();
    let task = host.request("tasks/get", json!({"taskId": "mine"}));
    assert_eq!(task.result()["statusMessage"], "a");
}

#[test]
fn an_update_counts_for_a_part_of_a_resource_but_not_for_its_neighbour() {
    const UPDATED: &str = "notifications/resources/updated";
    let spec = Spec::default().with_resource("r", "x://r/1");
    let (_sandbox, _, mut host) = one_server(Era::Legacy, spec);
    host.request("resources/subscribe", json!({"uri": "x://r/1"}))
        .result();
    let update = |uri: &str| Step::Notify(UPDATED.into(), json!({"uri": uri}));
    host.run("a_run", ["x://r/10", "x://r/1/a"].map(update));
    assert_eq!(host.expect(UPDATED)["params"]["uri"], "x://r/1/a");
}

#[test]
fn a_list_that_is_never_answered_does_not_hold_up_new_tools() {
    let mute = || Spec::default().on("prompts/list", [Step::NoReply]);
    let (_sandbox, server, mut host) = one_server(Era::Legacy, mute());
    host.list("tools");
    server.wait_for("prompts/list", 2);
    server.set(mute().with_tools(["run", "new"]));
    host.run("a_run", [Step::list_changed("tools")]);
    host.wait_for_tool("a_new");
    // Only the first `prompts/list` has been given up.
    assert_eq!(server.received("notifications/cancelled").len(), 1);
}

#[test]
fn any_edit_of_its_entry_ends_a_servers_pause() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", Spec::default().on_start([Step::Exit(1)]));
    let mut host = sandbox.host();
    wait_for("the pause", || {
        host.echo("a_echo", "hi").failure();
        host.status_of("a")["state"] == "paused"
    });
    server.set(Spec::default());
    sandbox.set_entry("a", server.entry_with(json!({"startTimeoutMs": 200_000})));
    host.wait_for_tool("a_echo");
}

#[test]
fn a_stateless_hosts_bare_request_fails_plainly_when_input_is_needed() {
    let (_sandbox, _, mut host) = one_server(Era::Modern, Spec::of(Era::Modern));
    host.list("tools");
    host.era = Era::Legacy;
    let reply = host.run("a_run", [Step::elicit("Who?")]);
    assert_mentions(&reply.failure(), &["protocol fields"]);
}
