//! Servers that work, with something to warn of.

use insta::assert_snapshot;
use serde_json::json;

use super::normalized_output::*;
use crate::support::*;

#[test]
fn healthy() {
    assert_snapshot!(of_server(
        Spec::default()
            .with_prompt("review")
            .with_resource("notes", "file:///notes")
    ));
}

#[test]
fn healthy_and_modern() {
    assert_snapshot!(of_server(Spec::of(Era::Modern)));
}

#[test]
fn stdout_pollution() {
    assert_snapshot!(of_server(
        Spec::default().on_start([Step::stdout("Server v1 starting\n[info] ready\n")])
    ));
}

#[test]
fn multi_line_json() {
    let reply = "{\n  \"jsonrpc\": \"2.0\",\n  \"id\": $ID,\n  \"result\": {\n    \"protocolVersion\": \"2025-11-25\",\n    \"capabilities\": {\"tools\": {}}\n  }\n}\n";
    assert_snapshot!(of_server(
        Spec::default().on("initialize", [Step::stdout(reply), Step::NoReply])
    ));
}

#[test]
fn message_glued_to_an_escape() {
    assert_snapshot!(of_server(
        Spec::default().on("tools/list", [Step::stdout("\x1b[0m$REPLY\n")])
    ));
}

#[test]
fn no_tools_capability() {
    assert_snapshot!(of_server(Spec::default().with_capabilities(json!({}))));
}

#[test]
fn empty_list() {
    assert_snapshot!(of_server(Spec::default().with_tools([""; 0])));
}

#[test]
fn failing_list() {
    assert_snapshot!(of_server(
        Spec::default().on("tools/list", [Step::error(-32603, "no database")])
    ));
}

#[test]
fn invalid_schemas() {
    let spec = Spec::default()
        .with_tool(json!({"name": "untyped", "inputSchema": {"required": null}}))
        .with_tool(json!({"description": "has no name"}));
    assert_snapshot!(of_server(spec));
}

#[test]
fn shortened_name() {
    assert_snapshot!(of_server(Spec::default().with_tools([
        "list_every_merge_request_discussion_of_a_project_and_its_forks"
    ])));
}

#[test]
fn clashing_names() {
    let sandbox = Sandbox::new();
    for id in ["a", "b"] {
        sandbox.add_with(
            id,
            Spec::default().with_tools(["search"]),
            json!({"prefix": ""}),
        );
    }
    assert_snapshot!(doctor(&sandbox, &[]));
    assert!(
        doctor(&sandbox, &["b"]).contains("clash"),
        "the other's list is remembered"
    );
}

#[test]
fn changed_pin() {
    let sandbox = Sandbox::new();
    let server = sandbox.add_with("a", Spec::default(), json!({"pin": true}));
    assert!(doctor(&sandbox, &["a"]).contains("a: ok"));
    sandbox.host().wait_for_tool("a_echo");
    server.set(Spec::default().with_tools(["echo", "run", "delete"]));
    assert_snapshot!(doctor(&sandbox, &["a"]));
}
