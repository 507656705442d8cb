use super::*;

const TOOLS: [&str; 4] = ["get_issue", "get_secret", "delete_issue", "list"];

#[test]
fn a_hidden_tool_cannot_be_reached_by_any_route() {
    let sandbox = Sandbox::new();
    let filters = json!({"enabledTools": ["get_*", "l?st"], "disabledTools": ["*secret"], "rename": {"get_secret": "peek"}});
    let listed = sandbox.add_with("a", named(&TOOLS), filters.clone());
    let searched = sandbox.add_with(
        "b",
        named(&TOOLS),
        merged(filters, json!({"expose": "search"})),
    );
    let mut host = sandbox.host();
    assert_eq!(host.names("tools"), ["a_get_issue", "a_list"]);
    assert_eq!(found(&mut host, "secret issue"), ["b_get_issue"]);
    for name in [
        "a_get_secret",
        "a_delete_issue",
        "b_get_secret",
        "get_secret",
        "peek",
    ] {
        assert_eq!(host.call(name, json!({})).error_code(), -32602);
        assert!(
            is_refused(&call_through(&mut host, name, json!({}))),
            "{name}"
        );
    }
    assert!(listed.received("tools/call").is_empty() && searched.received("tools/call").is_empty());
}

#[test]
fn rename_gives_the_whole_name_and_removes_the_old_one() {
    let sandbox = Sandbox::new();
    sandbox.add_with(
        "a",
        named(&["get_issue", "list"]),
        json!({"rename": {"get_issue": "ticket", "list": "all.tickets"}}),
    );
    let mut host = sandbox.host();
    assert_eq!(host.names("tools"), ["ticket", "all_tickets"]);
    assert_eq!(reached(&mut host, "ticket"), "a/get_issue");
    assert_eq!(host.call("a_get_issue", json!({})).error_code(), -32602);
}

#[test]
fn a_filter_or_rename_that_matches_nothing_gets_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.add_with(
        "a",
        named(&TOOLS),
        json!({"disabledTools": ["a_delete_isue", "list"], "rename": {"get_isue": "x"}}),
    );
    let mut host = sandbox.host();
    host.list("tools");
    host.finish();
    let filter = r#"disabledTools: "a_delete_isue" (did you mean "delete_issue"?)"#;
    assert_mentions(
        &host.stderr(),
        &[filter, r#"rename: "get_isue" (did you mean "get_issue"?)"#],
    );
    assert!(!host.stderr().contains(r#""list""#), "{}", host.stderr());
}

#[test]
fn an_edited_filter_takes_effect_without_a_restart() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", named(&TOOLS));
    let mut host = sandbox.host();
    assert_eq!(host.names("tools").len(), 4);
    sandbox.set_entry("a", server.entry_with(json!({"enabledTools": ["list"]})));
    host.expect("notifications/tools/list_changed");
    wait_for("the filter", || host.names("tools") == ["a_list"]);
    assert_eq!(server.launches().len(), 1);
}

#[test]
fn every_key_takes_the_listed_names_where_no_own_name_matches() {
    let long = "x".repeat(60);
    let tools = ["a_log", "log", "get.one", "get_one", "get_two", &long];
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", named(&tools));
    let all = sandbox.host().names("tools");
    let all = Vec::from_iter(all.iter().map(String::as_str));
    let listed = |keys: Value| {
        sandbox.set_entry("a", server.entry_with(keys));
        let mut host = sandbox.host();
        let names = host.names("tools");
        host.finish();
        assert!(!host.stderr().contains("no tool"), "{}", host.stderr());
        names
    };
    for name in [all[0], all[3], all[5]] {
        assert_eq!(listed(json!({"enabledTools": [name]})), [name]);
    }
    assert_eq!(listed(json!({"enabledTools": ["a_log"]})), ["a_a_log"]);
    let keys = json!({"disabledTools": [all[2], "a_*log", "a_x*"]});
    assert_eq!(listed(keys), ["a_log", "a_get_one", "a_get_two"]);
    let rename = json!({"a_get_two": "two", "log": "history"});
    let keys = json!({"rename": rename, "enabledTools": ["a_get_t*", "history"]});
    assert_eq!(listed(keys), ["history", "two"]);
}

#[test]
fn a_call_of_a_hidden_tool_names_the_key_that_hides_it() {
    let sandbox = Sandbox::new();
    let filters = json!({"enabledTools": ["get_*"], "disabledTools": ["*secret"]});
    sandbox.add_with(
        "a",
        named(&TOOLS),
        merged(filters, json!({"expose": "search"})),
    );
    sandbox.add_with(
        "b",
        named(&["wipe", "look"]),
        json!({"prefix": "", "disabledTools": ["wipe"]}),
    );
    sandbox.add_with("c", named(&TOOLS), json!({"disabled": true}));
    let mut host = sandbox.host();
    for (name, why) in [
        ("a_get_secret", "is disabled by \"disabledTools\""),
        ("a_list", "is disabled by \"enabledTools\""),
        (
            "wipe",
            "is disabled by \"disabledTools\" in the entry of `b`",
        ),
        ("a_nothing", "there is no tool"),
        ("c_list", "is disabled"),
    ] {
        let refusal = host.call(name, json!({}));
        assert_mentions(refusal["error"]["message"].as_str().unwrap(), &[why]);
        assert_mentions(&call_through(&mut host, name, json!({})).failure(), &[why]);
        assert_mentions(&sandbox.run(&["call", name]).stderr, &[why]);
    }
}

#[test]
fn an_app_under_a_prefix_gets_a_warning_with_the_fix() {
    let app = json!({"_meta": {"ui": {"resourceUri": "ui://chart"}}});
    let spec = with_definitions([merged(described("draw", "A chart"), app)]);
    for (prefix, warns) in [("a", true), ("", false)] {
        let sandbox = Sandbox::new();
        sandbox.add_with("a", spec.clone(), json!({"prefix": prefix}));
        let said = sandbox.run(&["list"]).exits(0).stderr;
        let has_warning = said.contains("MCP App") && said.contains(r#""prefix": """#);
        assert_eq!(has_warning, warns, "{said}");
    }
}
