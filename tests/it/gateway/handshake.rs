//! The legacy handshake on both sides, and servers that are late for it.

use serde_json::json;

use crate::support::*;

#[test]
fn the_hosts_revision_is_echoed_if_we_know_it() {
    for (asked, answered) in [
        ("2024-11-05", "2024-11-05"),
        ("2025-06-18", "2025-06-18"),
        (MODERN, LATEST_LEGACY),
        ("1999-01-01", LATEST_LEGACY),
    ] {
        let sandbox = Sandbox::new();
        let reply = sandbox.serve(Era::Legacy).initialize(asked);
        assert_eq!(reply.result()["protocolVersion"], answered);
    }
}

#[test]
fn everything_that_can_be_routed_is_advertised_with_no_server_at_all() {
    let sandbox = Sandbox::new();
    let reply = sandbox.serve(Era::Legacy).initialize(LATEST_LEGACY);
    let capabilities = &reply.result()["capabilities"];
    for list in ["tools", "prompts", "resources"] {
        assert_eq!(capabilities[list]["listChanged"], true, "{list}");
    }
    assert_eq!(capabilities["resources"]["subscribe"], true);
    assert!(capabilities["logging"].is_object() && capabilities["completions"].is_object());
    assert_eq!(reply.result()["serverInfo"]["name"], "trunkline");
}

#[test]
fn a_server_is_sent_only_the_hosts_capabilities() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", Spec::default());
    let mut host = sandbox.serve(Era::Legacy);
    let capabilities = json!({"elicitation": {"url": {}}, "experimental": {"x": {}}});
    host.capabilities = capabilities.clone();
    host.initialized().list("tools");
    let lines = server.lines();
    assert_eq!(lines[0]["method"], "initialize");
    assert_eq!(lines[0]["params"]["capabilities"], capabilities);
    assert_eq!(lines[1]["method"], "notifications/initialized");
}

#[test]
fn a_sparse_initialize_from_the_host_is_accepted() {
    for params in ["", r#","params":{}"#, r#","params":{"capabilities":null}"#] {
        let sandbox = Sandbox::new();
        let server = sandbox.add("a", Spec::default());
        let mut host = sandbox.serve(Era::Legacy);
        host.send_raw(format!(
            r#"{{"jsonrpc":"2.0","id":0,"method":"initialize"{params}}}"#
        ));
        assert!(host.reply(0).result()["protocolVersion"].is_string());
        assert_eq!(host.echo("a_echo", "hi").text(), "hi");
        let offer = &server.received("initialize")[0]["params"];
        assert_eq!(offer["capabilities"], json!({}));
        assert!(offer["clientInfo"]["name"].is_string());
    }
}

#[test]
fn a_sparse_or_old_answer_from_a_server_is_accepted() {
    let sandbox = Sandbox::new();
    let spec = || Spec::default().with_tools(["echo"]);
    sandbox.add("empty", spec().on("initialize", [Step::result("{}")]));
    let nameless = Step::result(r#"{"capabilities":{"tools":{}}}"#);
    sandbox.add("nameless", spec().on("initialize", [nameless]));
    sandbox.add(
        "old",
        Spec {
            version: Some("2024-11-05".into()),
            ..spec()
        },
    );
    assert_eq!(
        sandbox.host().names("tools"),
        ["empty_echo", "nameless_echo", "old_echo"]
    );
}

#[test]
fn a_server_is_not_asked_for_what_it_does_not_have() {
    let spec = Spec::default().with_capabilities(json!({"tools": {}}));
    let (_sandbox, server, mut host) = one_server(Era::Legacy, spec);
    host.list("prompts");
    host.request("logging/setLevel", json!({"level": "debug"}))
        .result();
    host.echo("a_echo", "last");
    for method in ["prompts/list", "resources/list", "logging/setLevel"] {
        assert!(server.received(method).is_empty(), "it was sent {method}");
    }
}

#[test]
fn instructions_are_merged_each_under_its_prefix() {
    let sandbox = Sandbox::new();
    sandbox.add_with(
        "one",
        Spec::default().with_instructions("Go slowly."),
        json!({"prefix": "uno"}),
    );
    sandbox.add("two", Spec::default().with_instructions("请用中文。"));
    // A loaded machine can miss them in the first run. The second has the cache.
    let mut first = sandbox.host();
    first.list("tools");
    first.finish();
    let reply = sandbox.serve(Era::Legacy).initialize(LATEST_LEGACY);
    let text = reply.result()["instructions"].as_str().unwrap();
    let places =
        ["uno", "Go slowly.", "two", "请用中文。"].map(|part| text.find(part).expect(part));
    assert!(places.is_sorted(), "{text}");
}

#[test]
fn a_late_server_holds_up_neither_initialize_nor_the_lists_and_joins_later() {
    let sandbox = Sandbox::new();
    let late = sandbox.add(
        "late",
        Spec::default()
            .with_prompt("p")
            .on_start([Step::wait_for("go")]),
    );
    sandbox.set_setting("startupWaitMs", 100);
    let mut host = sandbox.host();
    assert!(host.names("tools").is_empty());
    assert!(host.names("prompts").is_empty());
    let early = host.start("late_run", []);
    sandbox.open_gate("go");
    host.expect("notifications/tools/list_changed");
    host.expect("notifications/prompts/list_changed");
    host.wait_for_tool("late_echo");
    assert_eq!(host.reply(early).text(), "done");
    assert_eq!(late.launches().len(), 1);
}

#[test]
fn the_first_list_waits_for_a_slow_server() {
    let slow = Spec::default().on("tools/list", [Step::wait_for("go")]);
    let (sandbox, _, mut host) = one_server(Era::Legacy, slow);
    let list = host.send("tools/list", json!({}));
    host.sync();
    assert!(!host.has_reply(list));
    sandbox.open_gate("go");
    assert_mentions(&host.reply(list).raw, &["a_echo"]);
}

#[test]
fn a_server_that_never_answers_is_given_up_after_its_start_timeout() {
    let sandbox = Sandbox::new();
    let mute = Spec::default()
        .on("initialize", [Step::NoReply])
        .on("server/discover", [Step::NoReply]);
    sandbox.add_with("mute", mute, json!({"startTimeoutMs": 200}));
    sandbox.add("good", Spec::default());
    let mut host = sandbox.host();
    assert_eq!(host.names("tools"), ["good_echo", "good_run"]);
    assert_mentions(&host.wait_for_stderr("mute"), &["answer"]);
}

#[test]
fn ping_is_answered_on_both_sides() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    let mut host = sandbox.serve(Era::Legacy);
    assert_eq!(host.request("ping", json!({})).result(), &json!({}));
    let mut host = host.initialized();
    host.configure(|host| host.answers_pings = false);
    let reply = host.run("a_run", [Step::ask("ping", json!({}))]);
    assert_eq!(reply.structured()["answers"], json!([{}]));
    assert!(host.take("ping").is_empty());
}
