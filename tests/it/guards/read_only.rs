//! `readOnly` and `trunkline_read`, which go by the server's current `readOnlyHint`.

use super::*;

/// The same server, after an update in which `look` writes.
fn updated() -> Spec {
    Spec::default().with_tool(marked("look", false))
}

#[test]
fn every_tool_that_is_not_marked_is_hidden_on_the_memo_too() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", tools(Era::Legacy).with_tool(marked("vague", "true")));
    sandbox.set_setting("defaults", json!({"readOnly": true}));
    let mut host = sandbox.host();
    assert_eq!(host.names("tools"), ["a_look"]);
    for tool in host.list("tools") {
        assert_eq!(tool["annotations"]["readOnlyHint"], true, "{tool}");
    }
    assert_mentions(&host.echo("a_echo", "hi").raw, &["readOnly"]);
    assert_eq!(host.echo("a_look", "hi").text(), "hi");
    assert_eq!(calls(&server), 1);
}

#[test]
fn search_steers_to_a_call_tool_that_runs_nothing_else() {
    let (sandbox, server) = guarded(Era::Legacy, json!({"expose": "search"}));
    let mut host = sandbox.host();
    let mut listed = host.list("tools").into_iter();
    let read = listed.find(|tool| tool["name"] == "trunkline_read");
    assert_eq!(read.unwrap()["annotations"]["readOnlyHint"], true);
    let found = host.call("trunkline_search", json!({"query": "look echo"}));
    let expected = json!({"trunkline_read": ["a_look"], "trunkline_call": ["a_echo"]});
    assert_eq!(found.structured()["runWith"], expected);
    let mut read = |name| host.call("trunkline_read", call_of(name, json!({"text": "hi"})));
    assert_eq!(read("a_look").text(), "hi");
    assert_mentions(&read("a_echo").failure(), &["not marked read-only"]);
    read("a_unknown").failure();
    read("trunkline_call").failure();
    assert_eq!(calls(&server), 1);
}

#[test]
fn a_tool_is_judged_anew_as_soon_as_its_server_reports_a_change() {
    for (keys, call) in [
        (json!({"readOnly": true}), call_of("a_look", json!({}))),
        (json!({"confirm": true}), call_of("a_look", json!({}))),
        (
            json!({"expose": "search"}),
            call_of("trunkline_read", call_of("a_look", json!({}))),
        ),
    ] {
        let (sandbox, server) = guarded(Era::Legacy, keys);
        let mut host = sandbox.serve(Era::Legacy);
        host.capabilities = json!({});
        let mut host = host.initialized();
        host.list("tools");
        server.set(updated());
        // Lists are read at most every 100 ms, so the second change is not read at once.
        host.run(
            "a_look",
            [Step::list_changed("tools"), Step::list_changed("tools")],
        )
        .text();
        let reply = host.request("tools/call", call);
        assert!(
            reply.is_tool_error() || reply["error"].is_object(),
            "{reply:?}"
        );
        assert_eq!(calls(&server), 1);
    }
}

#[test]
fn the_hint_does_not_count_until_a_changed_list_has_come() {
    let (sandbox, server) = guarded(Era::Legacy, json!({"readOnly": true}));
    let mut host = sandbox.host();
    host.echo("a_look", "hi").text();
    server.set(tools(Era::Legacy).on("tools/list", [Step::wait_for("list")]));
    host.run("a_look", [Step::list_changed("tools")]).text();
    let refusal = host.echo("a_look", "hi").failure();
    assert_mentions(&refusal, &["may no longer be read-only", "not sent"]);
    assert_eq!(calls(&server), 2);
    sandbox.open_gate("list");
    assert_eq!(host.echo("a_look", "hi").text(), "hi");
}

#[test]
fn a_lazy_servers_cached_hint_does_not_count() {
    let (sandbox, server) = guarded(Era::Legacy, json!({"confirm": true, "lazy": true}));
    sandbox.run(&["list"]).exits(0);
    let mut host = sandbox.host();
    host.list("tools");
    wait_for("the server to sleep", || {
        host.status_of("a")["state"] == "asleep"
    });
    server.set(updated());
    let question = Question::about(&mut host, call_of("a_look", json!({})));
    question.answer(&mut host, "decline").failure();
    assert_eq!(calls(&server), 0);
}

#[test]
fn a_pin_keeps_a_tool_from_gaining_the_hint() {
    let sandbox = Sandbox::new();
    let server = sandbox.add_with("a", updated(), json!({"readOnly": true, "pin": true}));
    sandbox.run(&["list"]).exits(0);
    server.set(tools(Era::Legacy));
    let ran = sandbox.run(&["call", "a_look"]).exits(1);
    assert_mentions(&ran.stderr, &["has changed"]);
    assert_eq!(calls(&server), 0);
}
