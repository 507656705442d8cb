//! `subscriptions/listen` and `resources/subscribe`, on either side.

use serde_json::json;

use super::{listen, subscription_of};
use crate::support::*;

const UPDATED: &str = "notifications/resources/updated";
const TOOLS_CHANGED: &str = "notifications/tools/list_changed";

/// Has the server report an update until one arrives, since its own subscription may lag.
#[track_caller]
fn trigger_update(host: &mut Host, uri: &str) -> Vec<Message> {
    wait_for_some("an update", || {
        host.run("a_run", [Step::updated(uri)]).text();
        Some(host.take(UPDATED)).filter(|updates| !updates.is_empty())
    })
}

#[test]
fn a_modern_host_gets_only_the_list_changes_that_it_listens_for() {
    for era in [Era::Legacy, Era::Modern] {
        let (_sandbox, server, mut host) = one_server(Era::Modern, Spec::of(era));
        host.list("tools");
        let (id, acknowledged) = listen(&mut host, json!({"toolsListChanged": true}));
        assert_eq!(acknowledged, json!({"toolsListChanged": true}));
        server.set(Spec::of(era).with_tools(["run", "new"]).with_prompt("new"));
        host.run(
            "a_run",
            [Step::list_changed("prompts"), Step::list_changed("tools")],
        );
        assert_eq!(subscription_of(&host.expect(TOOLS_CHANGED)), id);
        assert_eq!(host.names("tools"), ["a_run", "a_new"]);
        wait_for("the new prompt", || host.names("prompts") == ["a_new"]);
        assert!(host.take("notifications/prompts/list_changed").is_empty());

        host.cancel(id);
        server.set(Spec::of(era).with_tools(["newer"]));
        host.run("a_run", [Step::list_changed("tools")]);
        host.wait_for_tool("a_newer");
    }
}

#[test]
fn an_update_goes_to_each_subscription_that_names_its_uri() {
    for era in [Era::Legacy, Era::Modern] {
        let spec = Spec::of(era)
            .with_resource("one", "x://one")
            .with_resource("two", "x://two");
        let (_sandbox, _, mut host) = one_server(Era::Modern, spec);
        let (both, acknowledged) = listen(
            &mut host,
            json!({"resourceSubscriptions": ["x://one", "x://two"]}),
        );
        assert_eq!(
            acknowledged["resourceSubscriptions"],
            json!(["x://one", "x://two"])
        );
        let (single, _) = listen(&mut host, json!({"resourceSubscriptions": ["x://one"]}));
        let recipients = |host: &mut Host, uri: &str| {
            let updates = trigger_update(host, uri);
            assert!(updates.iter().all(|update| update["params"]["uri"] == uri));
            let mut ids: Vec<_> = updates
                .iter()
                .map(|update| subscription_of(update).as_u64().unwrap())
                .collect();
            ids.sort();
            ids
        };
        assert_eq!(recipients(&mut host, "x://one"), [both, single], "{era:?}");
        assert_eq!(recipients(&mut host, "x://two"), [both], "{era:?}");
        host.cancel(both);
        assert_eq!(recipients(&mut host, "x://one"), [single], "{era:?}");
    }
}

#[test]
fn a_legacy_server_is_unsubscribed_when_the_last_listener_leaves() {
    let (_sandbox, server, mut host) =
        one_server(Era::Modern, Spec::default().with_resource("r", "x://r"));
    let (id, _) = listen(&mut host, json!({"resourceSubscriptions": ["x://r"]}));
    server.wait_for("resources/subscribe", 1);
    host.cancel(id);
    assert_eq!(
        server.wait_for("resources/unsubscribe", 1)["params"]["uri"],
        "x://r"
    );
}

#[test]
fn a_subscription_is_closed_gracefully_at_the_end() {
    let (_sandbox, _, mut host) = one_server(Era::Modern, Spec::default());
    let (id, _) = listen(&mut host, json!({"toolsListChanged": true}));
    host.finish();
    let closing = host.reply(id);
    assert_eq!(closing.result()["resultType"], "complete");
    assert_eq!(closing.result()["_meta"][meta::SUBSCRIPTION], id);
}

#[test]
fn a_legacy_hosts_subscription_becomes_a_listen_and_survives_a_restart() {
    let spec = Spec::of(Era::Modern).with_resource("r", "x://r");
    let (_sandbox, server, mut host) = one_server(Era::Legacy, spec);
    let uri = json!({"uri": "x://r"});
    assert_eq!(
        host.request("resources/subscribe", uri.clone()).result(),
        &json!({})
    );
    for _before_and_after_a_crash in 0..2 {
        let updates = trigger_update(&mut host, "x://r");
        assert_eq!(updates.len(), 1);
        assert_eq!(updates[0]["params"]["uri"], "x://r");
        assert!(subscription_of(&updates[0]).is_null(), "{updates:?}");
        host.run("a_run", [Step::Exit(1)]).failure();
    }
    host.request("resources/unsubscribe", uri).result();
    host.run("a_run", [Step::updated("x://r")]).text();
    assert!(host.take(UPDATED).is_empty());
    assert!(server.received("resources/subscribe").is_empty());
}

#[test]
fn a_modern_servers_list_change_reaches_a_legacy_host() {
    let (_sandbox, server, mut host) = one_server(Era::Legacy, Spec::of(Era::Modern));
    host.list("tools");
    server.wait_for("subscriptions/listen", 1);
    server.set(Spec::of(Era::Modern).with_tools(["new"]));
    host.run("a_run", [Step::list_changed("tools")]);
    assert!(subscription_of(&host.expect(TOOLS_CHANGED)).is_null());
    assert_eq!(host.names("tools"), ["a_new"]);
}

#[test]
fn a_refused_duplicate_subscribe_keeps_the_subscription() {
    let spec = Spec::default().with_resource("r", "x://r");
    let (_sandbox, server, mut host) = one_server(Era::Legacy, spec.clone());
    let uri = json!({"uri": "x://r"});
    host.request("resources/subscribe", uri.clone()).result();
    server.set(spec.on(
        "resources/subscribe",
        [Step::error(-32602, "already subscribed")],
    ));
    // The server reads its spec again for a list.
    host.run("a_run", [Step::list_changed("tools")]).text();
    server.wait_for("tools/list", 2);
    assert_eq!(
        host.request("resources/subscribe", uri).error_code(),
        -32602
    );
    assert_eq!(
        trigger_update(&mut host, "x://r")[0]["params"]["uri"],
        "x://r"
    );
    assert!(server.received("resources/unsubscribe").is_empty());
}

#[test]
fn a_cancelled_subscribe_is_undone() {
    let spec = Spec::default().with_resource("r", "x://r");
    let spec = spec.on("resources/subscribe", [Step::NoReply]);
    let (_sandbox, server, mut host) = one_server(Era::Legacy, spec);
    let request = host.send("resources/subscribe", json!({"uri": "x://r"}));
    server.wait_for("resources/subscribe", 1);
    host.cancel(request);
    let undone = server.wait_for("resources/unsubscribe", 1);
    assert_eq!(undone["params"]["uri"], "x://r");
}
