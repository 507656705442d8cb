//! The newer hosts' ways to write the same server.

use super::*;
use crate::config::parse_snippet;

#[test]
fn each_hosts_section_and_entry_give_the_same_command() {
    let usual = json!({"command": "x", "args": ["1"], "env": {"K": "v"}});
    let expected = with_entry(usual.clone());
    for root in [
        json!({"context_servers": {"a": usual}}),
        json!({"context_servers": {"a": {"command": {"path": "x", "args": ["1"], "env": {"K": "v"}}}}}),
        json!({"mcp": {"a": {"type": "local", "command": ["x", "1"], "environment": {"K": "v"}}}}),
        json!({"mcp": {"servers": {"a": usual}, "inputs": []}}),
        json!({"mcp": {"excluded": []}, "mcpServers": {"a": {"transport": usual, "env_vars": ["B"]}}}),
    ] {
        let config = read(root.to_string());
        assert_eq!(command(&config), command(&expected), "{root}");
        assert_eq!(
            (ids(&config), &config.warnings[..]),
            (vec!["geek-memo", "a"], &[][..])
        );
        assert_eq!(parse_snippet(&root.to_string()).unwrap().len(), 1);
    }
}

#[test]
fn tools_is_a_filter_only_as_a_list_of_names() {
    for (tools, allowed) in [
        (json!(["read"]), json!(["read"])),
        (json!(["*"]), json!(null)),
        (json!([{"name": "read"}]), json!(null)),
        (json!({"read": {"approval_mode": "approve"}}), json!(null)),
    ] {
        let config = with_entry(json!({"command": "x", "tools": tools}));
        assert_eq!(json!(server(&config).exposure.enabled_tools), allowed);
    }
    for tools in [json!([]), json!(["read", "Search the web"])] {
        let config = with_entry(json!({"command": "x", "tools": tools}));
        assert_eq!(server(&config).exposure.enabled_tools, None);
        assert_warns(&config, "\"tools\" is ignored");
    }
}

#[test]
fn opencodes_references_expand_and_other_braces_are_text() {
    let text = ["{env:}", "{file: 1}", r#"{"env":1}"#, "{env:K"];
    let args = [&["{{env:K}}", "$${env:K}", "${~}/a"][..], &text].concat();
    let config =
        with_entry(json!({"type": "local", "command": "x", "args": args, "env": {"K": "v"}}));
    assert_eq!(
        command(&config).args,
        [&["{v}", "${env:K}", "~/a"][..], &text].concat()
    );
    let config = with_entry(json!({"command": ["x", "{file:~/key}"]}));
    assert_eq!(problem(&config).code, "host-variable");
}

#[test]
fn in_any_other_entry_they_are_text() {
    let args = ["--fmt={file:name}", "{env:K}", "$~/x"];
    let config = with_entry(json!({"command": "x", "args": args, "env": {"K": "v"}}));
    assert_eq!(command(&config).args, args);
}

#[test]
fn codexs_header_variables_become_headers() {
    let config = with_entry(json!({
        "url": "https://example.com",
        "http_headers": {"A": "1"},
        "bearer_token_env_var": "T",
        "env_http_headers": {"B": "U"},
        "env": {"T": "token", "U": "2"},
    }));
    let headers = json!([["A", "1"], ["Authorization", "Bearer token"], ["B", "2"]]);
    assert_eq!(json!(server(&config).launch)["Remote"]["headers"], headers);
}
