//! We declare everything to the host, so we must hold back what a server has not declared.

use serde_json::json;

use crate::support::*;

fn minimal() -> Spec {
    let spec = Spec::default().with_prompt("p").with_resource("r", "x://r");
    spec.with_capabilities(json!({"tools": {}, "prompts": {}, "resources": {}}))
}

#[test]
fn completions_go_only_to_a_server_that_declared_them_or_could_not() {
    for (version, sent) in [(LATEST_LEGACY, 0), ("2024-11-05", 1)] {
        let spec = Spec {
            version: Some(version.into()),
            ..minimal()
        };
        let (_sandbox, server, mut host) = one_server(Era::Legacy, spec);
        let argument = json!({"name": "a", "value": ""});
        let params = json!({"ref": {"type": "ref/prompt", "name": "a_p"}, "argument": argument});
        let reply = host.request("completion/complete", params);
        assert!(reply.result()["completion"]["values"].is_array());
        assert_eq!(server.received("completion/complete").len(), sent);
    }
}

#[test]
fn a_subscription_is_accepted_and_not_passed_on() {
    for era in [Era::Legacy, Era::Modern] {
        let (_sandbox, server, mut host) = one_server(Era::Legacy, Spec { era, ..minimal() });
        for method in ["resources/subscribe", "resources/unsubscribe"] {
            host.request(method, json!({"uri": "x://r"})).result();
        }
        host.echo("a_echo", "after them");
        assert!(
            server
                .lines()
                .iter()
                .all(|line| !line.raw.contains("x://r"))
        );
    }
}

#[test]
fn a_call_loses_its_task_and_its_failure_is_an_error_in_place_of_a_tools_result() {
    let (_sandbox, server, mut host) = one_server(Era::Legacy, minimal());
    let as_task = json!({"task": {"ttl": 1000}});
    let id = host.start_with("a_run", [], as_task.clone());
    assert_eq!(host.reply(id).text(), "done");
    let call = server.wait_for("tools/call", 1);
    assert_eq!(call["params"].get("task"), None);

    let id = host.start_with("a_run", [Step::Exit(3)], as_task);
    assert_eq!(host.reply(id).error_code(), -32603);
}
