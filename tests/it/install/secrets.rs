//! The diff shows the change, and none of the secrets around it.

use super::*;

#[test]
fn the_rest_of_a_hosts_file_is_not_shown() {
    let (desktop, claude) = (claude_desktop(), "home/.claude.json");
    let server = r#"{"command":"x","args":["--password","c0rrect-h0rse"]}"#;
    for (host, file, text) in [
        ("claude-desktop", &*desktop, format!("{{\n  \"mcpServers\": {{\n    // \"old\": {server}\n  }}\n}}\n")),
        ("claude-code", claude, format!(r#"{{"note":"h0rse","projects":{{"/x":{{"mcpServers":{{"db":{server}}}}}}}}}"#)),
        // The two commas go, so all that is between them is in the change.
        ("claude-code", claude, format!(r#"{{"a":[1,],"projects":{{"/x":{{"mcpServers":{{"db":{server}}}}}}},}}"#)),
        ("claude-code", claude, "{\n  \"a\": \"h0rse\",\n  \"b\": \"h0rse\"\n}\n".into()),
        ("codex", CODEX, "[model_providers.p]\nexperimental_bearer_token = 'c0rrect-h0rse'\nhttp_headers = { X = 'h0rse' }".into()),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(file, text);
        let said = sandbox.run(&["install", host, "--dry-run"]).exits(0).stderr;
        assert!(said.contains("serve") && !said.contains("h0rse"), "{said}");
    }
}

#[test]
fn no_command_shows_an_entry_that_is_commented_out() {
    let sandbox = Sandbox::new();
    let old = r#""old": {"command": "x", "args": ["c0rrect-h0rse"]}"#;
    let text = |id| {
        format!(
            "{{\"mcpServers\": {{\n// {old}\n\"{id}\": {{\"command\": \"x\" /* {old} */}} // {old}\n}}}}\n"
        )
    };
    sandbox.write(CURSOR, text("theirs"));
    std::fs::write(sandbox.config_file(), text("ours")).unwrap();
    for command in [
        "add new --dry-run --force -- y",
        "install --yes",
        "uninstall --dry-run",
        "uninstall --yes",
        "disable ours",
        "remove ours",
    ] {
        let ran = sandbox.run(&Vec::from_iter(command.split(' '))).exits(0);
        let said = ran.stdout + &ran.stderr;
        assert!(
            said.contains(".json") && !said.contains("h0rse"),
            "{command}: {said}"
        );
    }
}

#[test]
fn the_name_of_a_variable_is_no_secret() {
    let sandbox = Sandbox::new();
    let provider = "[model_providers.p]\nenv_key = 'MAPS_API_KEY'\nenv_http_headers = { X = 'MAPS_API_KEY' }\n";
    let server =
        "[mcp_servers.a]\nurl = 'https://example.com'\nbearer_token_env_var = 'MAPS_API_KEY'\n";
    sandbox.write(CODEX, [provider, server].concat());
    let said = sandbox
        .run(&["install", "codex", "--import", "--dry-run"])
        .exits(0)
        .stderr;
    assert_mentions(&said, &["the variable MAPS_API_KEY is not set"]);
}
