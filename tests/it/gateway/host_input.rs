//! The host's input is strictly one message, or one batch, a line.

use serde_json::json;

use super::{plain, progress_line, with_token};
use crate::support::*;

const PING: &str = r#"{"jsonrpc":"2.0","id":"p","method":"ping"}"#;

fn call_line(id: &str, tool: &str, steps: &[Step]) -> serde_json::Value {
    let params = json!({"name": tool, "arguments": {"text": id, "steps": steps}});
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
}

#[test]
fn a_line_that_is_not_one_message_gets_an_error_and_the_stream_goes_on() {
    let (_sandbox, _, mut host) = plain();
    for (line, code) in [
        ("hello", -32700),
        (r#"{"jsonrpc":"2.0","method":"#, -32700),
        (&format!("{PING}{PING}"), -32700),
        (&format!("log: {PING}"), -32700),
        ("42", -32600),
        ("[]", -32600),
        ("{}", -32600),
    ] {
        host.send_raw(line);
        assert_eq!(host.reply("null").error_code(), code, "{line}");
    }
    host.send_raw(b"\xff\xfe\x00");
    assert_eq!(host.reply("null").error_code(), -32700);
    assert_eq!(host.echo("a_echo", "still here").text(), "still here");
}

#[test]
fn blank_lines_line_ends_and_stray_messages_do_no_harm() {
    let (_sandbox, _, mut host) = plain();
    host.list("tools");
    let before = host.history().len();
    for line in ["", "\r", r#"{"jsonrpc":"2.0","id":555,"result":{}}"#] {
        host.send_raw(line);
    }
    host.notify("notifications/unheard_of", json!({}));
    host.send_raw(format!("{PING}\r"));
    host.reply("\"p\"").result();
    assert_eq!(host.history().len(), before + 1);
}

#[test]
fn params_of_the_wrong_shape_are_refused() {
    let (_sandbox, _, mut host) = plain();
    for method in [
        "tools/call",
        "prompts/get",
        "resources/read",
        "resources/subscribe",
        "completion/complete",
        "logging/setLevel",
    ] {
        for params in [
            json!({}),
            json!({"name": 1, "uri": [], "ref": 2, "level": "loud"}),
        ] {
            assert_eq!(
                host.request(method, params).error_code(),
                -32602,
                "{method}"
            );
        }
        for params in [json!(null), json!([1]), json!("text")] {
            let code = host.request(method, params).error_code();
            assert!([-32600, -32602].contains(&code), "{method}: {code}");
        }
    }
}

#[test]
fn a_batch_is_answered_as_one_batch() {
    let sandbox = Sandbox::new();
    let _servers = ["a", "b"].map(|id| sandbox.add(id, Spec::default()));
    let mut host = sandbox.serve(Era::Legacy);
    host.initialize("2025-03-26").result();
    let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    host.send_raw(json!([initialized]).to_string());
    let batch = json!([
        call_line("slow", "a_run", &[Step::Sleep(30)]),
        {"jsonrpc": "2.0", "method": "notifications/roots/list_changed"},
        call_line("quick", "b_run", &[]),
        call_line("unknown", "c_run", &[]),
    ]);
    host.send_raw(batch.to_string());
    assert_eq!(host.reply("\"slow\"").text(), "slow");
    assert_eq!(host.reply("\"quick\"").text(), "quick");
    assert_eq!(host.reply("\"unknown\"").error_code(), -32602);
    let sizes: Vec<_> = host
        .history()
        .iter()
        .filter_map(|line| line.as_array().map(Vec::len))
        .collect();
    assert_eq!(sizes, [3]);
}

#[test]
fn a_cancelled_member_does_not_hold_its_batch() {
    let (_sandbox, server, mut host) = plain();
    let batch = json!([
        call_line("never", "a_run", &[Step::NoReply]),
        call_line("ok", "a_run", &[])
    ]);
    host.send_raw(batch.to_string());
    server.wait_for("tools/call", 2);
    host.notify("notifications/cancelled", json!({"requestId": "never"}));
    assert_eq!(host.reply("\"ok\"").text(), "ok");
    host.finish();
}

#[test]
fn a_servers_batch_is_taken_apart() {
    let spec = Spec {
        version: Some("2025-03-26".into()),
        ..Spec::default()
    };
    let (_sandbox, _, mut host) = one_server(Era::Legacy, spec);
    let batch = format!("[{},$REPLY]\n", progress_line("$TOKEN"));
    let call = host.start_with("a_run", [Step::Stdout(batch)], with_token("t"));
    assert_eq!(host.reply(call).text(), "done");
    assert_eq!(host.take("notifications/progress").len(), 1);
    assert!(host.history().iter().all(|line| line.is_object()));
}
