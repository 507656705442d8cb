//! Per-hop fields stay on their hop, and everything else passes.

use serde_json::{Value, json};

use super::PAIRS;
use crate::support::*;

fn protocol_keys(object: &Value) -> Vec<&String> {
    let keys = object["_meta"]
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys());
    keys.filter(|key| key.starts_with("io.modelcontextprotocol/"))
        .collect()
}

#[test]
fn every_pair_lists_calls_reads_and_cancels() {
    for (host_era, server_era) in PAIRS {
        let spec = Spec::of(server_era)
            .with_prompt("p")
            .with_resource("r", "x://r");
        let (_sandbox, server, mut host) = one_server(host_era, spec);
        assert_eq!(host.names("tools"), ["a_echo", "a_run"]);
        assert_eq!(
            host.read("x://r").result()["contents"][0]["text"],
            "a x://r"
        );
        let prompt = host.request("prompts/get", json!({"name": "a_p"}));
        assert_eq!(prompt.result()["messages"][0]["content"]["text"], "a p");
        let call = host.start("a_run", [Step::NoReply]);
        let id = server.wait_for("tools/call", 1)["id"].clone();
        host.cancel(call);
        assert_eq!(
            server.wait_for("notifications/cancelled", 1)["params"]["requestId"],
            id
        );
        host.finish();
    }
}

#[test]
fn each_hop_has_its_own_eras_fields_and_other_meta_passes() {
    for (host_era, server_era) in PAIRS {
        let (_sandbox, server, mut host) =
            one_server(host_era, Spec::of(server_era).with_resource("r", "x://r"));
        let reply = host.request(
            "resources/read",
            json!({"uri": "x://r", "_meta": {"traceparent": "00-1"}}),
        );
        let request = server.wait_for("resources/read", 1);
        assert_eq!(request["params"]["_meta"]["traceparent"], "00-1");
        match server_era {
            Era::Legacy => assert!(protocol_keys(&request["params"]).is_empty(), "{request:?}"),
            Era::Modern => {
                assert_eq!(request["params"]["_meta"][meta::VERSION], MODERN);
                assert!(request["params"]["_meta"][meta::CAPABILITIES]["elicitation"].is_object());
            }
        }
        for field in ["resultType", "ttlMs", "cacheScope"] {
            assert_eq!(
                reply.result().get(field).is_some(),
                host_era == Era::Modern,
                "{reply:?}"
            );
        }
        assert!(
            host_era == Era::Modern || protocol_keys(reply.result()).is_empty(),
            "{reply:?}"
        );
    }
}

#[test]
fn within_the_modern_era_payloads_pass_untouched() {
    let (_sandbox, server, mut host) = one_server(Era::Modern, Spec::of(Era::Modern));
    let result =
        r#"{"structuredContent":[1.10], "content":[],"resultType":"complete","_meta":{"x":1E2}}"#;
    host.capabilities = json!({"experimental": {"only for this request": {}}});
    assert_mentions(&host.run("a_run", [Step::result(result)]).raw, &[result]);
    host.capabilities = json!({"sampling": {}});
    host.echo("a_echo", "other capabilities");
    let fields = &server.received("tools/call")[1]["params"]["_meta"];
    assert_eq!(
        fields,
        &json!({meta::VERSION: MODERN, meta::CAPABILITIES: {"sampling": {}}})
    );
}

#[test]
fn a_legacy_host_is_not_sent_what_only_the_modern_era_allows() {
    let tool = json!({"name": "sum", "inputSchema": {"type": "object"}, "outputSchema": {"type": "number"}});
    let (_sandbox, _, mut host) = one_server(Era::Legacy, Spec::of(Era::Modern).with_tool(tool));
    let tools = host.list("tools");
    assert!(
        tools
            .iter()
            .find(|tool| tool["name"] == "a_sum")
            .unwrap()
            .get("outputSchema")
            .is_none()
    );
    let result = json!({"resultType": "complete", "content": [{"type": "text", "text": "5"}], "structuredContent": 5});
    let reply = host.run("a_sum", [Step::result(result)]);
    assert_eq!(reply.text(), "5");
    assert!(
        reply
            .result()
            .get("structuredContent")
            .is_none_or(Value::is_object)
    );
}

#[test]
fn a_missing_resource_has_the_code_of_the_hosts_era() {
    for (host_era, server_era) in PAIRS {
        let sandbox = Sandbox::new();
        sandbox.add("a", Spec::of(server_era).with_template("t", "x://{name}"));
        sandbox.add("b", Spec::default());
        let mut host = sandbox.host_of(host_era);
        let expected = if host_era == Era::Legacy {
            -32002
        } else {
            -32602
        };
        let reply = host.read("x://missing");
        assert_eq!(
            reply.error_code(),
            expected,
            "{host_era:?} host, {server_era:?} server"
        );
        assert_eq!(reply["error"]["data"]["uri"], "x://missing");
        assert_eq!(host.read("nowhere://at/all").error_code(), expected);
        assert_eq!(
            host.run("a_run", [Step::error(-32602, "bad arguments")])
                .error_code(),
            -32602
        );
    }
}

#[test]
fn a_legacy_hosts_log_level_goes_with_each_request_to_a_modern_server() {
    let (_sandbox, server, mut host) = one_server(Era::Legacy, Spec::of(Era::Modern));
    host.request("logging/setLevel", json!({"level": "warning"}))
        .result();
    host.run(
        "a_run",
        [Step::log("info", "hidden"), Step::log("error", "shown")],
    )
    .text();
    assert_eq!(
        server.received("tools/call")[0]["params"]["_meta"][meta::LOG_LEVEL],
        "warning"
    );
    assert_eq!(
        host.expect("notifications/message")["params"]["data"],
        "shown"
    );
    host.notify("notifications/roots/list_changed", json!({}));
    host.echo("a_echo", "last");
    for removed in [
        "logging/setLevel",
        "notifications/roots/list_changed",
        "notifications/initialized",
    ] {
        assert!(server.received(removed).is_empty(), "it was sent {removed}");
    }
}

#[test]
fn an_app_passes_through_every_pair() {
    let apps = json!({"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}});
    let tool_meta = json!({"ui": {"resourceUri": "ui://chart/view.html", "visibility": ["app"]}});
    for (host_era, server_era) in PAIRS {
        let sandbox = Sandbox::new();
        let tool = json!({"name": "chart", "inputSchema": {"type": "object"}, "_meta": tool_meta});
        let server = sandbox.add_with(
            "a",
            Spec::of(server_era).with_tool(tool),
            json!({"prefix": ""}),
        );
        let mut host = sandbox.serve(host_era);
        host.capabilities = json!({"extensions": apps});
        let mut host = host.initialized();
        let tools = host.list("tools");
        assert_eq!(
            tools.iter().find(|tool| tool["name"] == "chart").unwrap()["_meta"],
            tool_meta
        );
        let page = host.read("ui://chart/view.html");
        assert_eq!(page.result()["contents"][0]["uri"], "ui://chart/view.html");
        let offered = match server_era {
            Era::Legacy => server.received("initialize")[0]["params"]["capabilities"].clone(),
            Era::Modern => {
                server.received("resources/read")[0]["params"]["_meta"][meta::CAPABILITIES].clone()
            }
        };
        assert_eq!(offered["extensions"], apps);
    }
}

#[test]
fn an_old_host_gets_only_the_blocks_that_its_revision_has() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    let link = json!({"type": "resource_link", "name": "log", "uri": "x://log"});
    let audio = json!({"type": "audio", "mimeType": "audio/wav", "data": "AAAA"});
    for (revision, types) in [
        ("2024-11-05", ["text", "resource"]),
        ("2025-03-26", ["text", "audio"]),
        ("2025-06-18", ["resource_link", "audio"]),
    ] {
        let mut host = sandbox.serve(Era::Legacy);
        host.initialize(revision);
        let reply = host.run("a_run", [Step::result(json!({"content": [link, audio]}))]);
        assert_eq!(
            [0, 1].map(|at| reply.result()["content"][at]["type"].clone()),
            types
        );
        assert_mentions(&reply.raw, &["x://log", "audio/wav", "AAAA"]);
    }
}

#[test]
fn an_elicitation_names_its_server_between_any_eras_unless_it_has_no_prefix() {
    let eras = [Era::Legacy, Era::Modern];
    for (host_era, server_era) in eras.into_iter().flat_map(|own| eras.map(|it| (own, it))) {
        let sandbox = Sandbox::new();
        sandbox.add("billing", Spec::of(server_era));
        sandbox.add_with("bare", Spec::of(server_era), json!({"prefix": ""}));
        let mut host = sandbox.host_of(host_era);
        for (tool, text) in [("billing_run", "[billing] Go on?"), ("run", "Go on?")] {
            let id = host.start(tool, [Step::elicit("Go on?")]);
            let asked = match host_era {
                Era::Legacy => host.expect("elicitation/create"),
                Era::Modern => host.reply(id),
            };
            assert_mentions(&asked.raw, &[&format!(r#""message":"{text}""#)]);
        }
    }
}
