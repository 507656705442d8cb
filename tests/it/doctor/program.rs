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
    let ending = if cfg!(windows) { ".cmd" } else { "" };
    for version in ["v9.1.0", "v22.3.0"] {
        script(
            &sandbox,
            &format!("home/.nvm/versions/node/{version}/bin/mcp-tool{ending}"),
            "",
        );
    }
    let printed = of_entry_in(&sandbox, json!({"command": "mcp-tool --stdio"}));
    assert_snapshot!(printed.replace("mcp-tool.cmd", "mcp-tool"));
}

#[test]
fn relative_path_not_found() {
    assert_snapshot!(of_entry(json!({"command": "./bin/my server"})));
}

#[test]
fn arguments_inside_command() {
    let shell = if cfg!(windows) { "cmd" } else { "sh" };
    let printed = of_entry(json!({"command": format!("{shell} -e"), "args": ["server.sh"]}));
    assert_snapshot!(printed.replace("cmd", "sh"));
}

#[cfg(unix)]
#[test]
fn shell_syntax() {
    assert_snapshot!(of_entry(json!({"command": "cd server && npm start"})));
}

#[cfg(unix)]
#[test]
fn not_executable() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("home/my server", "#!/bin/sh\n");
    assert_snapshot!(of_entry_in(&sandbox, json!({"command": file})));
}

#[cfg(unix)]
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

#[cfg(unix)]
#[test]
fn interpreter_moved() {
    let sandbox = Sandbox::new();
    let file = script(&sandbox, "home/server", "#!/old/venv/bin/python\n");
    assert_snapshot!(of_entry_in(&sandbox, json!({"command": file})));
}

#[cfg(unix)]
#[test]
fn script_with_windows_line_ends() {
    let sandbox = Sandbox::new();
    let file = script(&sandbox, "home/server", "#!/bin/sh\r\necho\r\n");
    assert_snapshot!(of_entry_in(&sandbox, json!({"command": file})));
}

#[cfg(windows)]
#[test]
fn shell_syntax_on_windows() {
    assert_snapshot!(of_entry(json!({"command": "cd server && npm start"})));
}

#[cfg(windows)]
#[test]
fn not_executable_on_windows() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("home/server.sh", "#!/bin/sh\n");
    assert_snapshot!(of_entry_in(&sandbox, json!({"command": file})));
}

#[test]
fn a_source_file_is_told_its_interpreter() {
    let python = if cfg!(windows) {
        "`python`"
    } else {
        "`python3`"
    };
    for (name, interpreter) in [("a.py", python), ("a.js", "`node`"), ("A.MJS", "`node`")] {
        let sandbox = Sandbox::new();
        let file = sandbox.write(&format!("work/{name}"), "");
        for command in [json!(file), json!(format!("./{name} --stdio"))] {
            let printed = of_entry_in(&sandbox, json!({"command": command}));
            assert_mentions(&printed, &["is not executable", interpreter]);
        }
    }
}
