//! The gateway as a modern server.

use serde_json::json;

use crate::support::*;

#[test]
fn discover_is_answered_at_once_and_starts_no_server() {
    let (_sandbox, server, mut host) = one_server(Era::Modern, Spec::default());
    let reply = host.request("server/discover", json!({}));
    let result = reply.result();
    assert!(
        result["supportedVersions"]
            .as_array()
            .unwrap()
            .contains(&json!(MODERN))
    );
    assert_eq!(result["resultType"], "complete");
    assert!(result["ttlMs"].is_u64() && result["cacheScope"].is_string());
    assert_eq!(result["capabilities"]["tools"]["listChanged"], true);
    assert_eq!(result["_meta"][meta::SERVER_INFO]["name"], "trunkline");
    allow_time_for_unwanted_events();
    host.finish();
    assert!(server.launches().is_empty());
}

#[test]
fn a_host_may_probe_and_then_initialize() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", Spec::default());
    let mut host = sandbox.serve(Era::Legacy);
    let fields = json!({meta::VERSION: MODERN, meta::CAPABILITIES: {}});
    host.request("server/discover", json!({"_meta": fields}))
        .result();
    let mut host = host.initialized();
    assert!(
        host.echo("a_echo", "hi")
            .result()
            .get("resultType")
            .is_none()
    );
    assert_eq!(
        server.received("initialize")[0]["params"]["capabilities"],
        host.capabilities
    );
}

#[test]
fn a_request_with_no_protocol_fields_is_served_as_legacy() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::of(Era::Modern));
    let mut host = sandbox.serve(Era::Legacy);
    let reply = host.echo("a_echo", "no handshake");
    assert_eq!(reply.text(), "no handshake");
    assert!(reply.result().get("resultType").is_none());
}

#[test]
fn an_unknown_version_is_refused_with_those_we_have() {
    let (_sandbox, server, mut host) = one_server(Era::Modern, Spec::default());
    host.list("tools");
    for method in ["server/discover", "tools/list", "tools/call"] {
        let reply = host.request(
            method,
            json!({"name": "a_echo", "_meta": {meta::VERSION: "2099-01-01"}}),
        );
        assert_eq!(reply.error_code(), -32022, "{method}");
        assert_eq!(reply["error"]["data"]["requested"], "2099-01-01");
        assert!(
            reply["error"]["data"]["supported"]
                .as_array()
                .unwrap()
                .contains(&json!(MODERN))
        );
    }
    assert!(server.received("tools/call").is_empty());
}

#[test]
fn incomplete_protocol_fields_are_refused() {
    let (_sandbox, _, mut host) = one_server(Era::Modern, Spec::default());
    for fields in [
        json!({meta::VERSION: MODERN}),
        json!({meta::CAPABILITIES: {}}),
        json!({meta::VERSION: MODERN, meta::CAPABILITIES: "all"}),
        json!({meta::VERSION: MODERN, meta::CAPABILITIES: {}, meta::LOG_LEVEL: "loud"}),
    ] {
        let params = json!({"name": "a_echo", "_meta": fields});
        host.send_raw(
            json!({"jsonrpc": "2.0", "id": 100, "method": "tools/call", "params": params})
                .to_string(),
        );
        assert_eq!(host.reply(100).error_code(), -32602, "{fields}");
    }
}

#[test]
fn methods_that_the_modern_era_removed_are_not_found() {
    let (_sandbox, _, mut host) =
        one_server(Era::Modern, Spec::default().with_resource("r", "x://r"));
    for method in [
        "ping",
        "logging/setLevel",
        "resources/subscribe",
        "tasks/list",
    ] {
        let reply = host.request(method, json!({"level": "info", "uri": "x://r"}));
        assert_eq!(reply.error_code(), -32601, "{method}");
    }
}

#[test]
fn every_result_has_its_type_and_those_that_may_be_cached_say_how() {
    let spec = Spec::default().with_prompt("p").with_resource("r", "x://r");
    let (_sandbox, _, mut host) = one_server(Era::Modern, spec);
    let completion = json!({"ref": {"type": "ref/prompt", "name": "a_p"}, "argument": {"name": "x", "value": ""}});
    for (method, params, cacheable) in [
        ("tools/list", json!({}), true),
        ("prompts/list", json!({}), true),
        ("resources/list", json!({}), true),
        ("resources/templates/list", json!({}), true),
        ("resources/read", json!({"uri": "x://r"}), true),
        ("resources/read", json!({"uri": "memo://memo"}), true),
        ("prompts/get", json!({"name": "a_p"}), false),
        ("completion/complete", completion, false),
        ("tools/call", json!({"name": "a_echo"}), false),
        ("tools/call", json!({"name": "geek-memo_read_memo"}), false),
        ("tools/call", json!({"name": "trunkline_status"}), false),
        (
            "tools/call",
            json!({"name": "a_run", "arguments": {"steps": [Step::result("{}")]}}),
            false,
        ),
        (
            "tools/call",
            json!({"name": "a_run", "arguments": {"steps": [Step::Exit(1)]}}),
            false,
        ),
    ] {
        let reply = host.request(method, params);
        assert_eq!(reply.result()["resultType"], "complete", "{reply:?}");
        assert_eq!(reply.result()["ttlMs"].is_u64(), cacheable, "{reply:?}");
        assert_eq!(
            reply.result()["cacheScope"] == "private",
            cacheable,
            "{reply:?}"
        );
    }
}

#[test]
fn progress_comes_before_its_result_with_no_ping() {
    for era in [Era::Legacy, Era::Modern] {
        let (_sandbox, _, mut host) = one_server(Era::Modern, Spec::of(era));
        let call = host.start_with(
            "a_run",
            [Step::Progress(2)],
            json!({"_meta": {"progressToken": "t"}}),
        );
        assert_eq!(host.reply(call).text(), "done");
        assert_eq!(host.take("notifications/progress").len(), 2);
    }
}

#[test]
fn log_messages_come_only_for_a_request_that_asks_and_at_its_level() {
    for era in [Era::Legacy, Era::Modern] {
        let (_sandbox, _, mut host) = one_server(Era::Modern, Spec::of(era));
        let mut logged = |fields: serde_json::Value| {
            let steps = [Step::log("debug", "fine"), Step::log("error", "grave")];
            let call = host.start_with("a_run", steps, json!({"_meta": fields}));
            host.reply(call).text();
            let messages = host.take("notifications/message");
            json!(
                messages
                    .iter()
                    .map(|message| &message["params"]["data"])
                    .collect::<Vec<_>>()
            )
        };
        assert_eq!(logged(json!({})), json!([]), "{era:?}");
        assert_eq!(
            logged(json!({meta::LOG_LEVEL: "warning"})),
            json!(["grave"]),
            "{era:?}"
        );
        assert_eq!(
            logged(json!({meta::LOG_LEVEL: "debug"})),
            json!(["fine", "grave"]),
            "{era:?}"
        );
        assert_eq!(logged(json!({})), json!([]), "{era:?}");
    }
}
