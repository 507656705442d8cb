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
        json!({"disabledTools": ["a_delete_issue", "list"], "rename": {"get_isue": "x"}}),
    );
    let mut host = sandbox.host();
    host.list("tools");
    host.finish();
    let filter = r#"disabledTools: "a_delete_issue" (did you mean "delete_issue"?)"#;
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
