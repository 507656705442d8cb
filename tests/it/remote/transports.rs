//! Each transport is detected, and carries what a stdio server's pipes would.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::mock::{Mock, Style, one_remote};
use crate::support::*;

#[test]
fn every_transport_is_detected_for_hosts_of_both_eras() {
    let sandbox = Sandbox::new();
    let styles = [Style::Json, Style::Streams, Style::Sse, Style::Modern];
    let mocks = styles.map(|style| (format!("{style:?}"), Mock::start(style)));
    for (id, mock) in &mocks {
        sandbox.set_entry(id, json!({"url": mock.url()}));
    }
    for era in [Era::Legacy, Era::Modern] {
        let mut host = sandbox.host_of(era);
        for (id, _) in &mocks {
            host.wait_for_tool(&format!("{id}_echo"));
            assert_eq!(host.echo(&format!("{id}_echo"), "你好\n").text(), "你好\n");
        }
    }
}

#[test]
fn the_session_id_is_on_every_request_and_the_session_is_deleted_at_exit() {
    let (_sandbox, mock, mut host) = one_remote(Style::Streams);
    host.echo("r_echo", "hi").text();
    mock.stream();
    host.finish();
    let requests = mock.requests();
    let after = requests
        .iter()
        .skip_while(|request| !request.is("initialize"))
        .skip(1);
    let after: Vec<_> = after.collect();
    assert!(after[0].is("notifications/initialized"));
    assert!(after.last().unwrap().is("DELETE"));
    for request in after {
        assert_eq!(request.header("mcp-session-id"), Some("s1"));
        assert_eq!(request.header("mcp-protocol-version"), Some("2025-06-18"));
    }
}

#[test]
fn bodies_pass_as_the_bytes_they_came_in() {
    let odd = r#"{"z":1.50e+3,"big":123456789012345678901234567890,"e":"\u00e9","a":{ }}"#;
    for style in [Style::Json, Style::Streams] {
        let (_sandbox, mock, mut host) = one_remote(style);
        mock.on("tools/call", move |request, response| {
            let id = request
                .body
                .split(r#""id":"#)
                .nth(1)
                .unwrap()
                .split([',', '}'])
                .next()
                .unwrap();
            let reply =
                format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"content":[],"x":{odd},"half":"\ud83d"}}}}"#);
            if style == Style::Json {
                return response.json(200, format!("\u{feff}{reply}"));
            }
            response.begin_stream(&[]);
            response.chunk(": a comment\r\n\r\nevent: ping\r\ndata: 1\r\n\r\n");
            response.event(reply);
            response.end_stream();
        });
        let params = format!(r#"{{"name":"r_echo","arguments":{odd}}}"#);
        host.send_raw(format!(
            r#"{{"jsonrpc":"2.0","id":900,"method":"tools/call","params":{params}}}"#
        ));
        assert_mentions(&host.reply(900).raw, &[odd, r"\ud83d"]);
        assert!(
            mock.requests()
                .iter()
                .any(|request| request.body.contains(odd))
        );
    }
}

#[test]
fn a_batch_in_a_reply_is_taken_apart() {
    let (_sandbox, mock, mut host) = one_remote(Style::Json);
    mock.on("tools/call", |request, response| {
        let params = json!({"level": "error", "data": "first"});
        let log = json!({"jsonrpc": "2.0", "method": "notifications/message", "params": params});
        response.json(200, json!([log, Mock::text_reply(request, "second")]));
    });
    assert_eq!(host.echo("r_echo", "").text(), "second");
    assert_eq!(
        host.expect("notifications/message")["params"]["data"],
        "first"
    );
}

#[test]
fn a_servers_request_is_relayed_and_its_answer_posted() {
    for style in [Style::Streams, Style::Sse] {
        let (_sandbox, mock, mut host) = one_remote(style);
        mock.stream()
            .event(json!({"jsonrpc": "2.0", "id": "q", "method": "roots/list"}));
        let request = host.expect("roots/list");
        host.answer(&request, json!({"roots": []}));
        let is_answer = |json: &Value| json["id"] == "q" && json["result"] == json!({"roots": []});
        wait_for("the answer", || {
            mock.requests()
                .iter()
                .any(|request| is_answer(&request.json))
        });
    }
}

#[test]
fn a_cancellation_is_posted_and_a_hung_call_holds_up_no_other() {
    let (_sandbox, mock, mut host) = one_remote(Style::Json);
    mock.once("tools/call", |_, response| response.wait_until_closed());
    let hung = host.send("tools/call", json!({"name": "r_echo"}));
    let call = mock.wait_for("tools/call", 1);
    assert_eq!(host.echo("r_echo", "next").text(), "next");
    host.cancel(hung);
    let cancellation = mock.wait_for("notifications/cancelled", 1);
    assert_eq!(cancellation.json["params"]["requestId"], call.json["id"]);
}

#[test]
fn connections_are_reused() {
    for style in [Style::Json, Style::Streams] {
        let (_sandbox, mock, mut host) = one_remote(style);
        for _ in 0..40 {
            host.echo("r_echo", "hi").text();
        }
        let calls = mock.received("tools/call");
        let connections: HashSet<_> = calls.iter().map(|call| call.connection).collect();
        assert!(connections.len() < 20, "{style:?}: {connections:?}");
    }
}

#[test]
fn more_calls_than_connections_all_get_their_own_reply() {
    let (_sandbox, _mock, mut host) = one_remote(Style::Streams);
    let call = |n: u32| json!({"name": "r_echo", "arguments": {"text": n.to_string()}});
    let sent: Vec<_> = (0..200)
        .map(|n| (n, host.send("tools/call", call(n))))
        .collect();
    for (n, id) in sent {
        assert_eq!(host.reply(id).text(), n.to_string());
    }
}

#[test]
fn an_endless_reply_fails_that_call_alone() {
    for is_stream in [false, true] {
        let (_sandbox, mock, mut host) = one_remote(Style::Json);
        mock.once("tools/call", move |_, response| {
            let mebibyte = "x".repeat(1 << 20);
            if is_stream {
                response.begin_stream(&[]);
                response.chunk("data: ");
                (0..70).for_each(|_| response.chunk(&mebibyte));
            } else {
                response.json(200, mebibyte.repeat(65));
            }
        });
        assert_mentions(&host.echo("r_echo", "").failure(), &["over 64 MiB"]);
        assert_eq!(host.echo("r_echo", "next").text(), "next");
    }
}

#[test]
fn the_proxy_variable_is_used_except_for_this_machine() {
    let (sandbox, proxy, local) = (
        Sandbox::new(),
        Mock::start(Style::Json),
        Mock::start(Style::Json),
    );
    sandbox.set_entry("far", json!({"url": "http://far.invalid/mcp"}));
    sandbox.set_entry("near", json!({"url": local.url()}));
    let mut command = sandbox.trunkline(&["serve"]);
    let mut host =
        Host::spawn(command.env("HTTP_PROXY", proxy.origin()), Era::Legacy).initialized();
    assert_eq!(host.names("tools"), ["far_echo", "near_echo"]);
    assert!(
        proxy
            .requests()
            .iter()
            .all(|request| request.url.host_str() == Some("far.invalid"))
    );
}
