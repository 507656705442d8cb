//! Streamable HTTP in the 2026-07-28 revision.

use std::sync::mpsc;

use serde_json::{Value, json};

use super::mock::{Mock, Request, Response, Style, one_remote};
use crate::support::*;

fn listing(tools: Value) -> impl Fn(&Request, &Response) + Send + Sync {
    move |request, response| {
        let result = json!({"resultType": "complete", "ttlMs": 3_600_000, "tools": tools});
        response.json(200, Mock::reply(request, result));
    }
}

fn tool(name: &str, properties: Value) -> Value {
    json!({"name": name, "inputSchema": {"type": "object", "properties": properties}})
}

#[test]
fn requests_carry_the_standard_headers_and_no_session() {
    let (_sandbox, mock, mut host) = one_remote(Style::Modern);
    host.echo("r_echo", "hi").text();
    host.read("mock://笔记").result();
    host.finish();
    let mut requests = mock.requests();
    assert!(requests.remove(0).is("initialize"));
    for request in requests {
        assert_eq!(request.method, "POST");
        assert_eq!(request.header("mcp-protocol-version"), Some("2026-07-28"));
        assert_eq!(
            request.header("mcp-method"),
            request.json["method"].as_str()
        );
    }
    assert_eq!(
        mock.wait_for("tools/call", 1).header("mcp-name"),
        Some("echo")
    );
    let read = mock.wait_for("resources/read", 1);
    assert_eq!(
        read.header("mcp-name"),
        Some("=?base64?bW9jazovL+eslOiusA==?=")
    );
}

#[test]
fn annotated_arguments_become_headers_and_invalid_tools_are_withheld() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(Style::Modern));
    let annotated = |kind: &str, name: &str| json!({"type": kind, "x-mcp-header": name});
    let nested = json!({"type": "object", "properties": {"n": annotated("integer", "N")}});
    let good = json!({"text": annotated("string", "Text"), "in": nested, "flag": annotated("boolean", "Flag")});
    let bad = json!({"text": annotated("string", "Two Words")});
    mock.on(
        "tools/list",
        listing(json!([tool("bad", bad), tool("good", good)])),
    );
    sandbox.set_entry("r", json!({"url": mock.url()}));
    let mut host = sandbox.host();
    assert_eq!(host.names("tools"), ["r_good"]);
    host.wait_for_stderr("`bad` is withheld");

    host.call(
        "r_good",
        json!({"text": "a\r\nb", "in": {"n": -7}, "flag": null}),
    )
    .text();
    let call = mock.wait_for("tools/call", 1);
    let sent = ["text", "n", "flag"].map(|name| call.header(&format!("mcp-param-{name}")));
    assert_eq!(sent, [Some("=?base64?YQ0KYg==?="), Some("-7"), None]);
}

#[test]
fn a_header_mismatch_is_retried_only_if_the_schema_has_changed() {
    let (_sandbox, mock, mut host) = one_remote(Style::Modern);
    mock.hook(|request, response| {
        let lacks_header = request.is("tools/call") && request.header("mcp-param-text").is_none();
        let error = Mock::error(&request.json["id"], -32020, "Header mismatch");
        lacks_header.then(|| response.json(400, error)).is_some()
    });
    host.echo("r_echo", "hi").error_code();
    assert_eq!(mock.received("tools/call").len(), 1);

    let properties = json!({"text": {"type": "string", "x-mcp-header": "Text"}});
    mock.on("tools/list", listing(json!([tool("echo", properties)])));
    assert_eq!(host.echo("r_echo", "hi").text(), "hi");
    assert_eq!(mock.received("tools/call").len(), 3);
}

#[test]
fn a_call_is_cancelled_by_closing_its_stream() {
    let (_sandbox, mock, mut host) = one_remote(Style::Modern);
    let (sender, closed) = mpsc::channel();
    mock.once("tools/call", move |_, response| {
        response.begin_stream(&[]);
        response.wait_until_closed();
        sender.send(()).unwrap();
    });
    let id = host.send("tools/call", json!({"name": "r_echo"}));
    mock.wait_for("tools/call", 1);
    host.cancel(id);
    closed.recv_timeout(TIMEOUT).unwrap();
    host.finish();
    assert!(mock.received("notifications/cancelled").is_empty());
}

#[test]
fn a_modern_refusal_of_initialize_is_not_taken_for_an_sse_server() {
    let mock = Mock::start(Style::Modern);
    mock.on("initialize", |request, response| {
        response.json(
            400,
            Mock::error(&request.json["id"], -32022, "Only 2026-07-28"),
        );
    });
    let output = super::diagnoses::doctor(json!({"url": mock.url(), "protocol": "legacy"}));
    assert_mentions(&output, &["Only 2026-07-28"]);
    assert!(mock.received("GET").is_empty());
}
