//! An imported entry means what it did in its host, or stays there.

use super::*;

#[test]
fn each_hosts_server_moves_and_comes_back_as_it_was() {
    for (host, ..) in hosts() {
        let sandbox = Sandbox::new();
        let server = sandbox.server("a", Spec::default());
        let entry = match host {
            "opencode" => json!({"type": "local", "command": server.command_line()}),
            "cline" => {
                json!({"transport": server.entry_with(json!({"type": "stdio"})), "timeout": 60})
            }
            _ => server.entry(),
        };
        let (file, section) = write_host(&sandbox, host, json!({"a": entry}), json!({}));
        import_from(&sandbox, host);
        let left = servers_in(&file, section);
        assert!(left.get("a").is_none(), "{host}");
        assert_eq!(
            launch_entry(&sandbox, &left["mux"])
                .echo("a_echo", "hi")
                .text(),
            "hi"
        );
        sandbox.run(&["uninstall", host, "--yes"]).exits(0);
        assert_eq!(servers_in(&file, section), json!({"a": entry}), "{host}");
    }
}

#[test]
fn a_server_gets_the_text_that_its_host_would_give_it() {
    let written = ["$MINE", "${MINE}", "${NONE:-x}", "~/notes"];
    for (host, given) in [
        ("codex", written),
        ("zed", written),
        ("gemini", ["v", "v", "x", "~/notes"]),
        ("qwen", ["v", "v", "${NONE:-x}", "~/notes"]),
        ("claude-code", ["$MINE", "v", "x", "~/notes"]),
    ] {
        let sandbox = Sandbox::new();
        let server = sandbox.server("a", Spec::default());
        let mut entry = server.entry();
        entry["args"]
            .as_array_mut()
            .unwrap()
            .extend(written.map(Value::from));
        write_host(&sandbox, host, json!({"a": entry}), json!({}));
        run_with(&sandbox, &[&IMPORT[..], &[host]].concat(), &[("MINE", "v")]).exits(0);
        assert_eq!(server.launches()[0].args, given, "{host}");
    }
}

#[test]
fn timeouts_filters_and_folders_carry_over() {
    let paths = std::env::join_paths(["a", "b"]).unwrap();
    let separator = &paths.to_str().unwrap()[1..2];
    for (host, theirs, ours) in [
        (
            "codex",
            json!({"startup_timeout_sec": 100, "tool_timeout_sec": 900, "cwd": "."}),
            json!({"startTimeoutMs": 100_000, "callTimeoutMs": 900_000, "cwd": "${workspaceFolder:-~}/."}),
        ),
        (
            "gemini",
            json!({"timeout": 5000, "includeTools": ["echo(text)"], "trust": true}),
            json!({"callTimeoutMs": 5000, "includeTools": ["echo"], "trust": true}),
        ),
        (
            "cline",
            json!({"timeout": 120}),
            json!({"callTimeoutMs": 120_000}),
        ),
        (
            "trae",
            json!({"env": {"RUN_MCP_TIMEOUT_MS": "7000"}}),
            json!({"callTimeoutMs": 7000}),
        ),
        (
            "vscode",
            json!({"env": {"PATH": "/more"}}),
            json!({"env": {"PATH": format!("${{env:PATH}}{separator}/more")}}),
        ),
    ] {
        let sandbox = Sandbox::new();
        let server = sandbox.server("a", Spec::default());
        let (file, section) = write_host(
            &sandbox,
            host,
            json!({"a": server.entry_with(theirs)}),
            json!({}),
        );
        let said = import_from(&sandbox, host);
        assert_eq!(
            servers(sandbox.config_file())["a"],
            server.entry_with(ours),
            "{said}"
        );
        // The host's limit for the gateway is the limit of every call behind it.
        let entry = &servers_in(&file, section)["mux"];
        match host {
            "codex" => assert_eq!(entry["tool_timeout_sec"], 900),
            "cline" => assert_eq!(entry["timeout"], 600),
            _ => assert!(entry.get("timeout").is_none()),
        }
    }
}

#[test]
fn what_only_the_host_can_do_keeps_a_server_there() {
    let none = || json!({});
    for (host, keys, settings, reason) in [
        ("vscode", json!({"env": {"A": null}}), none(), "null"),
        (
            "codex",
            json!({"default_tools_approval_mode": "prompt"}),
            none(),
            "approval_mode",
        ),
        (
            "codex",
            json!({"tools": {"run": {"approval_mode": "prompt"}}}),
            none(),
            "approval_mode",
        ),
        (
            "copilot",
            json!({"type": "local", "env": {"A": "{env:A}"}}),
            none(),
            "would expand",
        ),
        (
            "gemini",
            json!({"authProviderType": "google_credentials"}),
            none(),
            "authProviderType",
        ),
        (
            "gemini",
            none(),
            json!({"mcp": {"excluded": ["a"]}}),
            "mcp.excluded",
        ),
        (
            "gemini",
            none(),
            json!({"mcp": {"allowed": ["a"]}}),
            "does not list \"mux\"",
        ),
        (
            "qwen",
            none(),
            json!({"permissions": {"deny": ["mcp__a__run"]}}),
            "permissions.deny",
        ),
        (
            "opencode",
            none(),
            json!({"permission": {"a_*": "ask"}}),
            "\"permission\"",
        ),
        (
            "opencode",
            json!({"environment": {"A": "{file:~/key}"}}),
            none(),
            "only the host",
        ),
        (
            "opencode",
            none(),
            json!({"tools": {"a?e*": false}}),
            "\"tools\"",
        ),
        ("zed", json!({"enabled": false}), none(), "disabled"),
        (
            "claude-code",
            none(),
            json!({"projects": {"/x": {"disabledMcpServers": ["a"]}}}),
            "disabledMcpServers",
        ),
    ] {
        let sandbox = Sandbox::new();
        let server = sandbox.server("a", Spec::default());
        let entry = server.entry_with(keys);
        let (file, section) = write_host(&sandbox, host, json!({"a": entry}), settings);
        assert_mentions(&import_from(&sandbox, host), &["a stays", reason]);
        assert_eq!(servers_in(&file, section)["a"], entry);
        assert!(server.launches().is_empty(), "{host}: {reason}");
    }
}

#[test]
fn a_rule_in_another_file_keeps_only_its_own_server() {
    for (host, rules_file, rules) in [
        (
            "claude-code",
            "work/.claude/settings.json",
            json!({"permissions": {"deny": ["mcp__a__run"], "allow": ["mcp__ab"]}}),
        ),
        (
            "gemini",
            "home/.gemini/mcp-server-enablement.json",
            json!({"a": {"enabled": false}}),
        ),
    ] {
        let sandbox = Sandbox::new();
        let entry = sandbox.server("a", Spec::default()).entry();
        let (file, _) = write_host(&sandbox, host, json!({"a": entry, "ab": entry}), json!({}));
        sandbox.write(rules_file, rules.to_string());
        assert_mentions(&import_from(&sandbox, host), &["has a rule for it"]);
        assert_eq!(ids(file), ["a", "mux"]);
    }
}

#[test]
fn a_key_that_the_gateway_ignores_is_named() {
    let sandbox = Sandbox::new();
    let keys =
        json!({"dev": {"debug": {"type": "node"}}, "description": "Mine", "sandboxEnabled": false});
    let entry = sandbox.server("a", Spec::default()).entry_with(keys);
    write_host(&sandbox, "vscode", json!({"a": entry}), json!({}));
    let said = import_from(&sandbox, "vscode");
    assert_mentions(&said, &["a works", "\"dev\" has no effect"]);
    assert_eq!(said.matches("has no effect").count(), 1);
}

#[test]
fn vs_codes_watch_starts_at_the_project_there_and_back() {
    for is_edited in [false, true] {
        let sandbox = Sandbox::new();
        let dev = json!({"watch": ["src/*.py", "!src/gen.py"], "debug": {"type": "debugpy"}});
        let keys = json!({"cwd": "${workspaceFolder}/src", "dev": dev});
        let entry = sandbox.server("a", Spec::default()).entry_with(keys);
        sandbox.write("work/src/a.py", "");
        let file = json!({"servers": {"a": entry}}).to_string();
        let file = sandbox.write("work/.vscode/mcp.json", file);
        sandbox
            .run(&[&IMPORT[..], &["vscode", "--project"]].concat())
            .exits(0);
        let ours = sandbox.files("trunkline/projects").pop().unwrap();
        let mut config = json_of(&ours);
        let (watch, mut expected) = (&mut config["mcpServers"]["a"]["watch"], dev);
        assert_eq!(
            *watch,
            json!([
                "${workspaceFolder}/src/*.py",
                "!${workspaceFolder}/src/gen.py"
            ])
        );
        if is_edited {
            watch[0] = "**/*.txt".into();
            expected["watch"][0] = "src/**/*.txt".into();
            std::fs::write(&ours, config.to_string()).unwrap();
        }
        sandbox
            .run(&["uninstall", "vscode", "--project", "--yes"])
            .exits(0);
        assert_eq!(servers_in(&file, "servers")["a"]["dev"], expected);
    }
}

#[test]
fn a_server_is_proved_with_its_hosts_capabilities() {
    for (host, declared, other) in [
        ("codex", "elicitation", "roots"),
        ("opencode", "roots", "elicitation"),
    ] {
        let sandbox = Sandbox::new();
        let server = sandbox.server("a", Spec::default());
        write_host(&sandbox, host, json!({"a": server.entry()}), json!({}));
        import_from(&sandbox, host);
        let offered = &server.wait_for("initialize", 1)["params"]["capabilities"];
        assert!(
            offered[declared].is_object() && offered[other].is_null(),
            "{offered}"
        );
    }
}

#[test]
fn tools_filters_after_an_import_only_if_it_did_before() {
    for (host, tools, kept) in [
        ("cursor", json!([]), json!({})),
        ("cursor", json!(["other"]), json!({})),
        ("copilot", json!([]), json!({"enabledTools": []})),
        (
            "copilot",
            json!(["echo"]),
            json!({"enabledTools": ["echo"]}),
        ),
    ] {
        let sandbox = Sandbox::new();
        let server = sandbox.server("a", Spec::default());
        let entries = json!({"a": server.entry_with(json!({"tools": tools}))});
        let (file, _) = write_host(&sandbox, host, entries.clone(), json!({}));
        import_from(&sandbox, host);
        assert_eq!(servers(sandbox.config_file())["a"], server.entry_with(kept));
        sandbox.run(&["uninstall", host, "--yes"]).exits(0);
        assert_eq!(servers(file), entries);
    }
}

#[test]
fn oauth_scopes_and_the_callback_port_carry_over() {
    let mock = crate::remote::mock::Mock::start(crate::remote::mock::Style::Json);
    let url = json!({"url": mock.url()});
    let opencode_uri = "http://127.0.0.1:3118/mcp/oauth/callback";
    for (host, theirs, ours) in [
        (
            "claude-code",
            json!({"type": "http", "oauth": {"callbackPort": 3118, "scopes": "a b"}}),
            json!({"callbackPort": 3118, "scopes": "a b"}),
        ),
        (
            "codex",
            json!({"scopes": ["a"], "oauth": {"callback_port": 3118}}),
            json!({"callback_port": 3118, "scopes": ["a"]}),
        ),
        (
            "opencode",
            json!({"type": "remote", "oauth": {"callbackPort": 3118, "scope": "a"}}),
            json!({"callbackPort": 3118, "scope": "a", "redirectUri": opencode_uri}),
        ),
    ] {
        let (sandbox, entry) = (Sandbox::new(), merged(url.clone(), theirs));
        let (file, section) = write_host(&sandbox, host, json!({"a": entry}), json!({}));
        let said = import_from(&sandbox, host);
        assert_eq!(servers(sandbox.config_file())["a"]["oauth"], ours, "{said}");
        let is_warning = |line: &str| line.starts_with("warning") && line.contains("callback");
        assert!(!said.lines().any(is_warning), "{said}");
        sandbox.run(&["uninstall", host, "--yes"]).exits(0);
        assert_eq!(servers_in(&file, section), json!({"a": entry}), "{host}");
    }
}

#[test]
fn a_sandbox_goes_back_to_vs_code_whole_and_its_loss_elsewhere_is_named() {
    for host in ["vscode", "cursor"] {
        let sandbox = Sandbox::new();
        let (file, section) = write_host(&sandbox, host, json!({}), json!({}));
        sandbox.run(&["install", host, "--yes"]).exits(0);
        let rules = |denied: &[&str]| json!({"filesystem": {"denyRead": denied}});
        let defaults = json!({"sandboxEnabled": true, "sandbox": rules(&["/keys"])});
        sandbox.set_setting("defaults", defaults);
        sandbox.set_entry("a", json!({"command": "x", "sandbox": rules(&["${KEYS}"])}));
        let said = sandbox.run(&["uninstall", host, "--yes"]).exits(0).stderr;
        let entry = &servers_in(&file, section)["a"];
        if host == "vscode" {
            assert_eq!(entry["sandboxEnabled"], true);
            assert_eq!(entry["sandbox"], rules(&["/keys", "${env:KEYS}"]));
        }
        assert_eq!(said.contains("with no sandbox"), host == "cursor", "{said}");
    }
}

#[test]
fn rules_that_vs_code_did_not_apply_stay_off() {
    let sandbox = Sandbox::new();
    let keys = json!({"sandbox": {"filesystem": {"denyRead": ["/keys"]}}});
    let entry = sandbox.server("a", Spec::default()).entry_with(keys);
    write_host(&sandbox, "vscode", json!({"a": entry}), json!({}));
    assert_mentions(&import_from(&sandbox, "vscode"), &["a works"]);
    assert_eq!(servers(sandbox.config_file())["a"]["sandboxEnabled"], false);
}
