//! What `uninstall` writes is a file that the host can read.

use super::*;

/// The host's servers and what was said, after it got the servers of this config.
fn given_back(host: &str, config: &str) -> (Value, String) {
    let sandbox = Sandbox::new();
    let (file, section) = write_host(&sandbox, host, json!({}), json!({}));
    sandbox.run(&["install", host, "--yes"]).exits(0);
    sandbox.write("trunkline/config.json", config);
    let said = sandbox.run(&["uninstall", host, "--yes"]).exits(0).stderr;
    (servers_in(&file, section), said)
}

#[test]
fn a_watch_that_will_not_work_is_named() {
    let config = r#"{"mcpServers": {"a": {"command": "x", "watch": "*.py"}}}"#;
    assert_mentions(&given_back("cursor", config).1, &["cannot keep \"watch\""]);
    let (servers, said) = given_back("vscode", config);
    assert_eq!(servers["a"]["dev"], json!({"watch": "*.py"}));
    assert_mentions(&said, &["only inside a project"]);
}

#[test]
fn a_strict_host_gets_no_comments_numbers_or_command_lines() {
    let config = r#"{"mcpServers": {
        // Mine.
        "a": {"command": "npx", "args": ["--port", 8080, 3.10,], "env": {"DEBUG": true, "NONE": null}},
        "b": {"command": "LEVEL=2 npx -y \"my server\"", "trust": true},
    }}"#;
    let a = json!({"command": "npx", "args": ["--port", "8080", "3.10"], "env": {"DEBUG": "true"}});
    let b = json!({"command": "npx", "args": ["-y", "my server"], "env": {"LEVEL": "2"}});
    assert_eq!(
        given_back("claude-desktop", config).0,
        json!({"a": a, "b": b})
    );
    assert_eq!(
        given_back("gemini", &config.replace("// Mine.", "")).0,
        json!({"a": a, "b": b})
    );
}

#[test]
fn a_file_that_its_host_could_not_read_is_mended() {
    let sandbox = Sandbox::new();
    let text = "\u{feff}{\n  // Mine.\n  \"mcpServers\": {\n    \"a\": {\"command\": \"//x,}\",}, /* Old. */\n  },\n}\n";
    let file = sandbox.write(&claude_desktop(), text);
    sandbox
        .run(&["install", "claude-desktop", "--yes"])
        .exits(0);
    assert_eq!(
        json_of(file)["mcpServers"]["a"],
        json!({"command": "//x,}"})
    );

    let file = sandbox.write(GEMINI, text);
    sandbox.run(&["install", "gemini", "--yes"]).exits(0);
    let written = read(file)
        .replacen("// Mine.", "", 1)
        .replacen("/* Old. */", "", 1);
    assert!(written.parse::<Value>().is_ok() && written.len() < read(sandbox.path(GEMINI)).len());
}

#[test]
fn each_host_gets_its_own_spelling() {
    let url = "https://example.com/mcp";
    let config = json!({"mcpServers": {
        "a": {"command": "x", "env": {"KEY": "${KEY}"}, "enabledTools": ["read"], "callTimeoutMs": 1500, "lazy": true},
        "far": {"url": url, "headers": {"Authorization": "Bearer ${TOKEN}"}, "auth": {"clientId": "me", "scopes": ["a", "b"]}},
        "old": {"url": url, "type": "sse", "disabled": true},
    }});
    let (env, headers) = (
        json!({"KEY": "${KEY}"}),
        json!({"Authorization": "Bearer ${TOKEN}"}),
    );
    for (host, expected, warning) in [
        (
            "codex",
            json!({
                "a": {"command": "x", "env_vars": ["KEY"], "enabled_tools": ["read"], "tool_timeout_sec": 2},
                "far": {"url": url, "bearer_token_env_var": "TOKEN", "oauth": {"client_id": "me"}, "scopes": ["a", "b"]},
            }),
            "cannot reach an SSE server",
        ),
        (
            "opencode",
            json!({
                "a": {"type": "local", "command": ["x"], "environment": {"KEY": "{env:KEY}"}, "timeout": 1500},
                "far": {"type": "remote", "url": url, "headers": {"Authorization": "Bearer {env:TOKEN}"}, "oauth": {"clientId": "me", "scope": "a b"}},
                "old": {"type": "remote", "url": url, "enabled": false},
            }),
            "cannot keep \"enabledTools\"",
        ),
        (
            "qwen",
            json!({
                "a": {"command": "x", "env": env, "includeTools": ["read"], "timeout": 1500},
                "far": {"httpUrl": url, "headers": headers, "oauth": {"clientId": "me", "scopes": ["a", "b"]}},
            }),
            "would start it",
        ),
        (
            "copilot",
            json!({
                "a": {"type": "stdio", "command": "x", "args": [], "env": env, "tools": ["read"], "timeout": 1500},
                "far": {"type": "http", "url": url, "headers": headers, "oauthClientId": "me", "auth": {"scopes": ["a", "b"]}, "tools": ["*"]},
            }),
            "may ignore \"auth.scopes\"",
        ),
    ] {
        let (written, said) = given_back(host, &config.to_string());
        assert_eq!(written, expected, "{host}");
        assert_mentions(&said, &[warning]);
    }
}

#[test]
fn an_edited_server_keeps_the_hosts_own_keys_and_text() {
    let sandbox = Sandbox::new();
    let keys = json!({"env": {"A": "$PATH"}, "trust": true, "timeout": 5000});
    let entry = sandbox.server("a", Spec::default()).entry_with(keys);
    let (file, _) = write_host(&sandbox, "gemini", json!({"a": entry}), json!({}));
    import_from(&sandbox, "gemini");
    sandbox.edit_config(|config| config["mcpServers"]["a"]["disabledTools"] = json!(["run"]));
    sandbox.run(&["uninstall", "gemini", "--yes"]).exits(0);
    assert_eq!(
        servers(file)["a"],
        merged(entry, json!({"excludeTools": ["run"]}))
    );
}

#[test]
fn a_filter_of_listed_names_goes_back_with_the_servers_own() {
    let sandbox = Sandbox::new();
    let (file, section) = write_host(&sandbox, "gemini", json!({}), json!({}));
    sandbox.run(&["install", "gemini", "--yes"]).exits(0);
    let spec = Spec::default().with_tools(["a_log", "drop.one", "drop.all", "read"]);
    sandbox.add_with("a", spec, json!({"disabledTools": ["a_log", "a_drop_*"]}));
    sandbox.run(&["list"]).exits(0);
    sandbox.add_with(
        "b",
        Spec::default(),
        json!({"excludeTools": ["b_run", "echo"]}),
    );

    let said = sandbox
        .run(&["uninstall", "gemini", "--yes"])
        .exits(0)
        .stderr;
    let servers = servers_in(&file, section);
    assert_eq!(
        servers["a"]["excludeTools"],
        json!(["a_log", "drop.one", "drop.all"])
    );
    assert_eq!(
        servers["b"]["excludeTools"],
        json!(["b_run", "run", "echo"])
    );
    assert_mentions(&said, &["b: its tools are not in the cache"]);
    assert!(!said.contains("wildcards"), "{said}");
}
