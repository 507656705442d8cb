//! An import lifts none of the host's rules in silence.

use super::*;

#[test]
fn a_rule_of_any_project_that_claude_code_knows_keeps_the_users_server() {
    let sandbox = Sandbox::new();
    let entry = sandbox.server("a", Spec::default()).entry();
    let rules = json!({"permissions": {"deny": ["mcp__my_db__echo"]}});
    sandbox.write("far/.claude/settings.json", rules.to_string());
    let settings = json!({"projects": {sandbox.path("far").to_str().unwrap(): {}}});
    let (file, _) = write_host(
        &sandbox,
        "claude-code",
        json!({"my.db": entry, "b": entry}),
        settings,
    );
    assert_mentions(
        &import_from(&sandbox, "claude-code"),
        &["my.db stays", "permissions.deny"],
    );
    assert_eq!(ids(file), ["my.db", "mux"]);
}

#[test]
fn a_server_that_another_file_overrides_stays() {
    for (host, other, text) in [
        (
            "opencode",
            &*format!("{OPENCODE}c"),
            r#"{"mcp": {"a": {"enabled": false}}}"#,
        ),
        (
            "codex",
            "work/.codex/config.toml",
            "[mcp_servers.a]\nenabled = false\n",
        ),
    ] {
        let sandbox = Sandbox::new();
        let entry = sandbox.server("a", Spec::default()).entry();
        write_host(&sandbox, host, json!({"a": entry, "b": entry}), json!({}));
        sandbox.write(other, text);
        assert_mentions(
            &import_from(&sandbox, host),
            &["a stays", "overrides or disables"],
        );
        assert_eq!(ids(sandbox.config_file()), ["b"]);
    }
}

#[test]
fn gemini_excludes_a_tool_by_its_bare_name() {
    for (excluded, left) in [("echo", &["a", "mux"][..]), ("run_shell_command", &["mux"])] {
        let sandbox = Sandbox::new();
        let entries = json!({"a": sandbox.server("a", Spec::default()).entry()});
        let (file, _) = write_host(
            &sandbox,
            "gemini",
            entries,
            json!({"tools": {"exclude": [excluded]}}),
        );
        import_from(&sandbox, "gemini");
        assert_eq!(ids(file), left);
    }
}

#[test]
fn a_denied_server_that_arrives_from_another_host_is_named() {
    let sandbox = Sandbox::new();
    let entries = json!({"a": sandbox.server("a", Spec::default()).entry()});
    for host in ["cursor", "claude-code"] {
        write_host(&sandbox, host, entries.clone(), json!({}));
    }
    sandbox.write(
        "home/.claude/settings.json",
        r#"{"permissions": {"deny": ["mcp__a__echo"]}}"#,
    );
    let said = import_from(&sandbox, "--all");
    assert_mentions(&said, &["Claude Code gets a through the gateway"]);
    assert!(!said.contains("Cursor gets"), "{said}");
}
