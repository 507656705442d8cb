//! Log messages, resource updates and list changes.

use serde_json::json;

use super::plain;
use crate::support::*;

const UPDATED: &str = "notifications/resources/updated";

#[test]
fn the_log_level_reaches_every_server_and_their_messages_come_back() {
    let sandbox = Sandbox::new();
    let a = sandbox.add("a", Spec::default());
    let late = sandbox.add("late", Spec::default().on_start([Step::wait_for("go")]));
    sandbox.set_setting("startupWaitMs", 100);
    let mut host = sandbox.host();
    assert_eq!(
        host.request("logging/setLevel", json!({"level": "warning"}))
            .result(),
        &json!({})
    );
    sandbox.open_gate("go");
    for server in [a, late] {
        assert_eq!(
            server.wait_for("logging/setLevel", 1)["params"]["level"],
            "warning"
        );
    }
    host.run(
        "a_run",
        [Step::log("info", "hidden"), Step::log("error", "shown")],
    );
    let messages = host.take("notifications/message");
    assert_eq!(messages.len(), 1);
    assert_eq!(messages[0]["params"]["level"], "error");
    assert_eq!(messages[0]["params"]["data"], "shown");
}

#[test]
fn updates_flow_from_subscribing_until_unsubscribing() {
    let spec = Spec::default().with_resource("notes", "x://notes");
    let (_sandbox, server, mut host) = one_server(Era::Legacy, spec);
    let uri = json!({"uri": "x://notes"});
    host.request("resources/subscribe", uri.clone()).result();
    server.wait_for("resources/subscribe", 1);
    host.run("a_run", [Step::updated("x://notes")]);
    assert_eq!(host.expect(UPDATED)["params"], uri);

    host.request("resources/unsubscribe", uri).result();
    server.wait_for("resources/unsubscribe", 1);
    host.run("a_run", [Step::updated("x://notes")]);
    assert!(host.take(UPDATED).is_empty());
}

#[test]
fn a_subscription_to_a_clashing_uri_is_qualified_both_ways() {
    let sandbox = Sandbox::new();
    let [a, b] =
        ["a", "b"].map(|id| sandbox.add(id, Spec::default().with_resource("n", "x://same")));
    let mut host = sandbox.host();
    host.list("resources");
    host.request("resources/subscribe", json!({"uri": "b+x://same"}))
        .result();
    assert_eq!(
        b.wait_for("resources/subscribe", 1)["params"]["uri"],
        "x://same"
    );
    host.run("b_run", [Step::updated("x://same")]);
    assert_eq!(host.expect(UPDATED)["params"]["uri"], "b+x://same");
    assert!(a.received("resources/subscribe").is_empty());
}

#[test]
fn a_refused_subscription_is_refused_to_the_host() {
    let spec = Spec::default()
        .with_resource("notes", "x://notes")
        .on("resources/subscribe", [Step::error(-32000, "not this one")]);
    let (_sandbox, _, mut host) = one_server(Era::Legacy, spec);
    assert_eq!(
        host.request("resources/subscribe", json!({"uri": "x://notes"}))
            .error_code(),
        -32000
    );
}

#[test]
fn the_host_is_notified_of_a_list_change_once_the_new_list_is_there() {
    let (_sandbox, server, mut host) = plain();
    for kind in ["tools", "prompts", "resources"] {
        host.list(kind);
    }
    let spec = Spec::default().with_tools(["run", "new"]);
    server.set(spec.with_prompt("new").with_resource("new", "x://new"));
    for kind in ["tools", "prompts", "resources"] {
        host.run("a_run", [Step::list_changed(kind)]);
        host.expect(&format!("notifications/{kind}/list_changed"));
        assert!(host.names(kind).contains(&"a_new".to_owned()), "{kind}");
    }
    assert_eq!(host.echo("a_new", "hi").text(), "hi");
    assert_eq!(host.echo("a_echo", "gone").error_code(), -32602);
}

#[test]
fn a_change_during_a_listing_is_not_lost() {
    let (sandbox, server, mut host) = plain();
    host.list("tools");
    let slow_list = [
        Step::open("listing"),
        Step::wait_for("go"),
        Step::result(json!({"tools": []})),
    ];
    server.set(Spec::default().on("tools/list", slow_list));
    host.run("a_run", [Step::list_changed("tools")]);
    sandbox.wait_for_gate("listing");
    server.set(Spec::default().with_tools(["newest"]));
    host.run("a_run", [Step::list_changed("tools")]);
    sandbox.open_gate("go");
    host.wait_for_tool("a_newest");
}

#[test]
fn a_list_change_that_changes_nothing_is_not_passed_on() {
    let (_sandbox, server, mut host) = plain();
    host.list("tools");
    host.run("a_run", [Step::list_changed("tools")]);
    server.wait_for("tools/list", 2);
    allow_time_for_unwanted_events();
    assert!(host.take("notifications/tools/list_changed").is_empty());
}

#[test]
fn a_subscription_ends_at_its_server_when_its_uri_moves_to_another() {
    let sandbox = Sandbox::new();
    let first = sandbox.add("a", Spec::default().with_resource("r", "x://listed"));
    let mut host = sandbox.host();
    let params = json!({"uri": "x://unlisted"});
    host.request("resources/subscribe", params.clone()).result();
    let second = sandbox.add("b", Spec::default().with_resource("r", "x://unlisted"));
    host.wait_for_tool("b_echo");
    host.request("resources/subscribe", params).result();
    second.wait_for("resources/subscribe", 1);
    first.wait_for("resources/unsubscribe", 1);
}
