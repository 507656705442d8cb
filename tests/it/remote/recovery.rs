//! An expired session or a dropped stream is recovered, and no call that may have run is repeated.

use std::sync::mpsc;

use serde_json::{Value, json};

use super::mock::{Mock, Style, one_remote};
use crate::support::*;

#[test]
fn an_expired_session_is_renewed_with_its_state_and_the_call_goes_through() {
    for style in [Style::Json, Style::Streams, Style::Sse] {
        let (_sandbox, mock, mut host) = one_remote(style);
        host.request("resources/subscribe", json!({"uri": "mock://笔记"}))
            .result();
        host.request("logging/setLevel", json!({"level": "warning"}))
            .result();
        mock.wait_for("logging/setLevel", 1);
        host.echo("r_echo", "before").text();
        mock.forget_session();
        let call = json!({"name": "r_echo", "arguments": {"text": "after"}});
        for id in [(); 5].map(|()| host.send("tools/call", call.clone())) {
            assert_eq!(host.reply(id).text(), "after");
        }
        assert_eq!(
            mock.received("notifications/initialized").len(),
            2,
            "{style:?}"
        );
        assert_eq!(mock.received("resources/subscribe").len(), 2);
        assert_eq!(
            mock.wait_for("logging/setLevel", 2).json["params"]["level"],
            "warning"
        );
        mock.wait_for("tools/list", 2);
    }
}

#[test]
fn a_400_counts_as_expiry_only_if_it_blames_the_session() {
    let (_sandbox, mock, mut host) = one_remote(Style::Json);
    mock.forget_session();
    mock.once("tools/call", |_, response| {
        response.json(
            400,
            Mock::error(&Value::Null, -32000, "No valid session ID provided"),
        );
    });
    assert_eq!(host.echo("r_echo", "healed").text(), "healed");
    mock.once("tools/call", |_, response| {
        response.json(
            400,
            Mock::error(&Value::Null, -32602, "`session` is required"),
        );
    });
    assert_eq!(host.echo("r_echo", "").error_code(), -32602);
    assert_eq!(mock.received("initialize").len(), 2);
}

#[test]
fn a_tools_own_failure_that_looks_like_an_expiry_is_not_sent_again() {
    let (_sandbox, mock, mut host) = one_remote(Style::Json);
    for (status, message) in [(400, "checkout session closed"), (404, "no receipt")] {
        mock.once("tools/call", move |request, response| {
            response.json(status, Mock::error(&request.json["id"], -32000, message));
        });
        assert_eq!(host.echo("r_echo", "").error_code(), -32000);
    }
    mock.once("tools/call", |request, response| {
        response.json(404, Mock::text_reply(request, "no receipt"));
    });
    assert_eq!(host.echo("r_echo", "").text(), "no receipt");
    mock.once("tools/call", |_, response| {
        response.json(404, serde_json::json!({"detail": "Order not found"}));
    });
    let failure = host.echo("r_echo", "").failure();
    assert_mentions(&failure, &["Order not found", "may have run"]);
    assert_eq!(mock.received("tools/call").len(), 4);
    assert_eq!(mock.received("initialize").len(), 1);
}

#[test]
fn a_server_that_forgets_every_session_is_retried_only_once() {
    let (_sandbox, mock, mut host) = one_remote(Style::Json);
    for method in ["tools/call", "ping"] {
        mock.on(method, |_, response| response.send(404, &[], ""));
    }
    assert_mentions(
        &host.echo("r_echo", "").failure(),
        &["forgetting", "did not run"],
    );
    assert_eq!(mock.received("tools/call").len(), 2);
}

#[test]
fn a_call_whose_connection_breaks_is_not_sent_again() {
    for (style, is_answering) in [
        (Style::Json, false),
        (Style::Streams, true),
        (Style::Modern, true),
    ] {
        let (_sandbox, mock, mut host) = one_remote(style);
        mock.once("tools/call", move |_, response| {
            if is_answering {
                response.begin_stream(&[]);
            }
            response.cut();
        });
        assert_mentions(
            &host.echo("r_echo", "once").failure(),
            &["lost", "may have run"],
        );
        assert_eq!(host.echo("r_echo", "next").text(), "next");
        assert_eq!(mock.received("tools/call").len(), 2);
    }
}

#[test]
fn a_broken_stream_is_resumed_from_its_last_event() {
    let (_sandbox, mock, mut host) = one_remote(Style::Json);
    let (sender, reply) = mpsc::channel();
    mock.once("tools/call", move |request, response| {
        sender.send(Mock::text_reply(request, "resumed")).unwrap();
        response.begin_stream(&[]);
        response.chunk("id: e7\nretry: 10\ndata:\n\n");
        response.cut();
    });
    mock.wait_for("GET", 1);
    mock.once("GET", move |_, response| {
        response.begin_stream(&[]);
        response.event(reply.recv().unwrap());
    });
    mock.once("GET", |_, response| response.send(503, &[], ""));
    assert_eq!(host.echo("r_echo", "").text(), "resumed");
    assert_eq!(mock.wait_for("GET", 3).header("last-event-id"), Some("e7"));
    assert_eq!(mock.received("tools/call").len(), 1);
}

#[test]
fn the_get_stream_comes_back_and_the_lists_are_read_again() {
    let (_sandbox, mock, mut host) = one_remote(Style::Streams);
    mock.on("tools/list", |request, response| {
        let tools = json!([{"name": "added", "inputSchema": {"type": "object"}}]);
        response.json(200, Mock::reply(request, json!({"tools": tools})));
    });
    mock.cut_stream();
    host.wait_for_tool("r_added");
    assert_eq!(mock.received("initialize").len(), 1);
}

#[test]
fn a_restarted_server_gets_a_new_session_without_waiting_for_a_call() {
    for style in [Style::Streams, Style::Sse] {
        let (_sandbox, mock, mut host) = one_remote(style);
        mock.stream();
        mock.forget_session();
        mock.cut_stream();
        mock.wait_for("notifications/initialized", 2);
        assert_eq!(host.echo("r_echo", "back").text(), "back");
    }
}

#[test]
fn a_call_that_was_open_when_the_sse_stream_broke_fails_once() {
    let (_sandbox, mock, mut host) = one_remote(Style::Sse);
    mock.once("tools/call", |_, response| response.send(202, &[], ""));
    let open = host.send("tools/call", json!({"name": "r_echo"}));
    mock.wait_for("tools/call", 1);
    mock.cut_stream();
    assert_mentions(&host.reply(open).failure(), &["may have run"]);
    assert_eq!(host.echo("r_echo", "next").text(), "next");
    assert_eq!(mock.received("tools/call").len(), 2);
}

#[test]
fn a_server_request_of_the_expired_session_is_cancelled() {
    let (_sandbox, mock, mut host) = one_remote(Style::Streams);
    mock.stream()
        .event(json!({"jsonrpc": "2.0", "id": 0, "method": "roots/list"}));
    let request = host.expect("roots/list");
    mock.forget_session();
    host.echo("r_echo", "renews").text();
    assert_eq!(
        host.expect("notifications/cancelled")["params"]["requestId"],
        request["id"]
    );
}

#[test]
fn a_renewal_that_fails_is_left_to_the_supervisor() {
    let (_sandbox, mock, mut host) = one_remote(Style::Json);
    mock.once("tools/call", |_, response| response.wait_until_closed());
    let open = host.send("tools/call", json!({"name": "r_echo"}));
    mock.wait_for("tools/call", 1);
    mock.once("initialize", |_, response| response.send(503, &[], ""));
    mock.forget_session();
    assert_mentions(&host.echo("r_echo", "").failure(), &["503", "did not run"]);
    assert_mentions(&host.reply(open).failure(), &["may have run"]);
    wait_for("the reconnection", || {
        !host.echo("r_echo", "back").is_tool_error()
    });
}

#[test]
fn an_expiry_in_a_200_opens_a_new_session_and_the_call_is_not_sent_again() {
    fn error(id: &Value) -> Value {
        Mock::error(id, -32001, "Session not found")
    }
    let forms: [fn(&Value) -> Value; 3] = [
        error,
        |_| error(&Value::Null),
        |_| json!({"error": "Session not found"}),
    ];
    for (form, is_stream) in forms
        .into_iter()
        .flat_map(|form| [(form, false), (form, true)])
    {
        let (_sandbox, mock, mut host) = one_remote(Style::Json);
        mock.hook(move |request, response| {
            if request.header("mcp-session-id") != Some("s1") || request.json["id"].is_null() {
                return false;
            }
            if is_stream {
                response.begin_stream(&[]);
                response.event(form(&request.json["id"]));
            } else {
                response.json(200, form(&request.json["id"]));
            }
            true
        });
        let failure = host.echo("r_echo", "once").failure();
        assert_mentions(&failure, &["Session not found", "may have run"]);
        assert_eq!(host.echo("r_echo", "healed").text(), "healed");
        assert_eq!(mock.received("tools/call").len(), 2);
    }
}

#[test]
fn an_error_about_a_tools_own_session_passes_and_ends_nothing() {
    let (_sandbox, mock, mut host) = one_remote(Style::Json);
    mock.once("tools/call", |request, response| {
        response.json(
            200,
            Mock::error(&request.json["id"], -32001, "Browser session not found"),
        );
    });
    assert_eq!(host.echo("r_echo", "").error_code(), -32001);
    assert_eq!(host.echo("r_echo", "next").text(), "next");
    assert_eq!(mock.received("initialize").len(), 1);
}

#[test]
fn a_quiet_call_is_polled_for_as_long_as_the_server_accepts_the_polls() {
    for has_result in [true, false] {
        let (_sandbox, mock, mut host) = one_remote(Style::Json);
        mock.wait_for("GET", 1);
        let (sender, reply) = mpsc::channel();
        mock.once("tools/call", move |request, response| {
            sender.send(Mock::text_reply(request, "at last")).unwrap();
            response.begin_stream(&[]);
            response.chunk("id: e1\nretry: 10\ndata:\n\n");
            response.end_stream();
        });
        mock.once("GET", move |_, response| {
            if !has_result {
                return response.send(404, &[], "");
            }
            response.begin_stream(&[]);
            response.event(reply.recv().unwrap());
        });
        for _ in 0..20 {
            mock.once("GET", |_, response| {
                response.begin_stream(&[]);
                response.end_stream();
            });
        }
        let outcome = host.echo("r_echo", "");
        match has_result {
            true => assert_eq!(outcome.text(), "at last"),
            false => assert_mentions(&outcome.failure(), &["may have run"]),
        }
        assert_eq!(mock.received("GET").len(), 22);
        assert_eq!(mock.received("tools/call").len(), 1);
    }
}
