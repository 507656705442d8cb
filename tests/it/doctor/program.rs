//! Commands that cannot be run.

use insta::assert_snapshot;
use serde_json::json;

use super::normalized_output::*;
use crate::support::*;

#[test]
fn not_found() {
    assert_snapshot!(of_entry(json!({"command": "no-such-program"})));
}

#[test]
fn only_in_a_version_manager() {
    let sandbox = Sandbox::new();
    for version in ["v9.1.0", "v22.3.0"] {
        script(
            &sandbox,
            &format!("home/.nvm/versions/node/{version}/bin/mcp-tool"),
            "",
        );
    }
    assert_snapshot!(of_entry_in(
        &sandbox,
        json!({"command": "mcp-tool --stdio"})
    ));
}

#[test]
fn relative_path_not_found() {
    assert_snapshot!(of_entry(json!({"command": "./bin/my server"})));
}

#[test]
fn arguments_inside_command() {
    assert_snapshot!(of_entry(json!({"command": "sh -e", "args": ["server.sh"]})));
}

#[test]
fn shell_syntax() {
    assert_snapshot!(of_entry(json!({"command": "cd server && npm start"})));
}

#[test]
fn not_executable() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("home/my server", "#!/bin/sh\n");
    assert_snapshot!(of_entry_in(&sandbox, json!({"command": file})));
}

#[test]
fn for_windows() {
    assert_snapshot!(of_entry(
        json!({"command": r"C:\Tools\server.exe", "env": {}})
    ));
}

#[test]
fn bad_cwd() {
    assert_snapshot!(of_entry(json!({"command": "sh", "cwd": "~/gone"})));
}

#[test]
fn interpreter_moved() {
    let sandbox = Sandbox::new();
    let file = script(&sandbox, "home/server", "#!/old/venv/bin/python\n");
    assert_snapshot!(of_entry_in(&sandbox, json!({"command": file})));
}

#[test]
fn script_with_windows_line_ends() {
    let sandbox = Sandbox::new();
    let file = script(&sandbox, "home/server", "#!/bin/sh\r\necho\r\n");
    assert_snapshot!(of_entry_in(&sandbox, json!({"command": file})));
}
