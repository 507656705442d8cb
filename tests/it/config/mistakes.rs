//! What `add`, import and `doctor` say of an entry that misleads, and what `add` shows of a link.

use base64::Engine;
use serde_json::json;

use super::{assert_says, servers};
use crate::support::*;

/// What each of the three commands prints for an entry with these keys.
fn outputs(keys: serde_json::Value) -> ([String; 3], TestServer, Sandbox) {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let file = json!({"mcpServers": {"a": server.entry_with(keys)}}).to_string();
    let theirs = sandbox.write("home/.cursor/mcp.json", &file);
    let outputs = [
        &["doctor", "--config", theirs.to_str().unwrap()][..],
        &["add", "--dry-run", "--json", &file],
        &["install", "--import", "--yes"],
    ]
    .map(|args| {
        let ran = sandbox.run(args);
        ran.stdout + &ran.stderr
    });
    (outputs, server, sandbox)
}

#[test]
fn a_placeholder_and_a_safeguard_that_does_nothing_are_named() {
    let env = json!({"API_KEY": "YOUR_API_KEY_HERE", "AUTH": "Bearer <token>", "TOKEN": "hunter2hunter2"});
    for output in outputs(json!({"env": env, "requireApproval": true})).0 {
        let named = [
            "holds YOUR_API_KEY_HERE",
            "holds <token>",
            "\"requireApproval\" does nothing",
        ];
        assert_says(&output, &named);
        assert_eq!(
            output.matches("a: \"requireApproval").count(),
            1,
            "{output}"
        );
        assert!(!output.contains("hunter2"), "{output}");
    }
}

#[test]
fn a_reference_that_cannot_be_filled_in_is_named_and_not_sent() {
    for reference in ["${vault:production/api-key2}", "${input:api-key}"] {
        let (outputs, server, _sandbox) = outputs(json!({"env": {"API_KEY": reference}}));
        for output in outputs {
            assert_says(&output, &[reference]);
        }
        assert!(server.launches().is_empty());
    }
}

#[test]
fn a_default_inside_a_reference_is_still_masked() {
    let sandbox = Sandbox::new();
    let spec = Spec::default().on_start([Step::stderr("refused hunter2hunter2"), Step::Exit(1)]);
    sandbox.add_with(
        "a",
        spec,
        json!({"env": {"PASSWORD": "${DB_PASSWORD:hunter2hunter2}"}}),
    );
    assert_says(
        &sandbox.run(&["doctor"]).exits(1).stdout,
        &["refused [redacted"],
    );
}

#[test]
fn a_link_is_shown_whole_and_runs_only_after_a_yes() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let entry =
        server.entry_with(json!({"env": {"TOKEN": "好a\u{200b}\u{202e}\u{e0041}\u{1b}[8m\rb"}}));
    let config = base64::engine::general_purpose::STANDARD.encode(entry.to_string());
    let link = format!("cursor://anysphere.cursor-deeplink/mcp/install?name=a&config={config}");
    for (answer, code) in [("", 2), ("n\n", 1)] {
        let mut add = sandbox.trunkline(&["add", &link, "--force", "--dry-run"]);
        let shown = run_to_end(&mut add, answer).exits(code).stderr;
        assert_says(
            &shown,
            &["test-server", r"好a\u200b\u202e\ue0041\u001b[8m\rb"],
        );
    }
    assert!(server.launches().is_empty() && !sandbox.config_file().exists());
    run_to_end(&mut sandbox.trunkline(&["add", &link]), "y\n").exits(0);
    sandbox.run(&["add", "b", &link, "--yes"]).exits(0);
    assert_eq!(
        servers(sandbox.config_file()),
        json!({"a": entry, "b": entry})
    );
}
