//! Faults in the config, and in the hosts' files.

use insta::assert_snapshot;
use serde_json::json;

use super::normalized_output::*;
use crate::support::*;

#[test]
fn bad_json() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "trunkline/config.json",
        "{\n  \"mcpServers\": {\n    \"a\": {\"command\": \"npx\"\n}",
    );
    assert_snapshot!(doctor(&sandbox, &[]));
}

#[test]
fn unset_variable() {
    assert_snapshot!(of_entry(
        json!({"command": "sh", "env": {"TOKEN": "${NO_SUCH_TOKEN}"}})
    ));
}

#[test]
fn misspelled_key() {
    assert_snapshot!(of_server_with(
        Spec::default(),
        json!({"disabledTool": ["run"]})
    ));
}

#[test]
fn plain_text_secret() {
    assert_snapshot!(of_server_with(
        Spec::default(),
        json!({"env": {"API_TOKEN": "hunter2hunter2"}})
    ));
}

#[test]
fn moved_binary() {
    let sandbox = Sandbox::new();
    let install = |program: &str| {
        let file = json!({"mcpServers": {"mux": {"command": program, "args": ["serve"]}}});
        sandbox.write("home/.cursor/mcp.json", file.to_string());
    };
    install(TRUNKLINE);
    sandbox.run(&["doctor"]).exits(0);
    install(sandbox.path("home/Downloads/trunkline").to_str().unwrap());
    assert_snapshot!(doctor(&sandbox, &[]));
}

#[test]
fn too_many_tools() {
    let sandbox = Sandbox::new();
    let spec = || Spec::default().with_tools((0..110).map(|n| format!("tool{n}")));
    let is_warned = || doctor(&sandbox, &[]).contains("a host's limit");
    sandbox.add_with("a", spec(), json!({"expose": "search"}));
    assert!(!is_warned());

    sandbox.add("a", spec());
    assert_snapshot!(doctor(&sandbox, &[]));

    let installed = json!({"mcpServers": {"mux": {"command": TRUNKLINE, "args": ["serve"]}}});
    sandbox.write("home/.cursor/mcp.json", installed.to_string());
    assert!(!is_warned(), "only a host with no limit uses the gateway");
    sandbox.write(
        "home/.codeium/windsurf/mcp_config.json",
        installed.to_string(),
    );
    assert!(is_warned());
}

#[test]
fn the_servers_in_a_hosts_file() {
    let sandbox = Sandbox::new();
    let good = sandbox.server("good", Spec::default()).entry();
    let off = json!({"command": "sh", "disabled": true});
    let file =
        json!({"servers": {"good": good, "gone": {"command": "/nowhere/server"}, "off": off}});
    let file = sandbox.write("work/.vscode/mcp.json", format!("// mine\n{file}"));
    assert_snapshot!(doctor(&sandbox, &["--config", file.to_str().unwrap()]));
}

#[test]
fn entries_left_in_a_hosts_file() {
    let sandbox = Sandbox::new();
    let both = sandbox.add("both", Spec::default()).entry();
    let own = sandbox.server("own", Spec::default());
    let mut file = json!({"mcpServers": {
        "both": both, "own": own.entry(), "off": {"command": "sh", "disabled": true},
    }});
    let path = sandbox.write("home/.cursor/mcp.json", file.to_string());
    let is_warned = |args: &[&str]| doctor(&sandbox, args).contains("runs servers itself");
    assert!(!is_warned(&[]), "this host does not use the gateway");

    file["mcpServers"]["mux"] = json!({"command": TRUNKLINE, "args": ["serve"]});
    sandbox.write("home/.cursor/mcp.json", file.to_string());
    assert_snapshot!(doctor(&sandbox, &[]));
    assert!(own.launches().is_empty());
    assert!(!is_warned(&["--config", path.to_str().unwrap()]));
    sandbox
        .run(&["install", "cursor", "--import", "--yes"])
        .exits(0);
    assert!(!is_warned(&[]));
}
