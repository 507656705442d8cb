use serde_json::json;

use crate::support::*;

/// What a server gets for `${workspaceFolder}` from a gateway started by this command.
fn workspace_seen(server: &TestServer, command: &mut std::process::Command) -> String {
    Host::spawn(command, Era::Legacy)
        .initialized()
        .echo("a_echo", "hi")
        .text();
    server.launches().pop().unwrap().env["W"].clone()
}

#[test]
fn the_workspace_comes_from_the_flag_the_host_or_the_folder() {
    let sandbox = Sandbox::new();
    let server = sandbox.add_with(
        "a",
        Spec::default(),
        json!({"env": {"W": "${workspaceFolderBasename:-none}"}}),
    );
    let mut command = sandbox.trunkline(&["serve"]);
    assert_eq!(workspace_seen(&server, &mut command), "work");
    assert_eq!(
        workspace_seen(&server, command.current_dir(sandbox.path("home"))),
        "none"
    );
    assert_eq!(
        workspace_seen(&server, command.env("CLAUDE_PROJECT_DIR", "/p/claude")),
        "claude"
    );
    assert_eq!(
        workspace_seen(
            &server,
            command.env("WORKSPACE_FOLDER_PATHS", "/p/one,/p/two")
        ),
        "one"
    );
    assert_eq!(
        workspace_seen(&server, command.args(["--workspace", "/p/flag"])),
        "flag"
    );
}

#[test]
fn a_config_in_the_working_directory_is_not_read() {
    let sandbox = Sandbox::new();
    let config = json!({"mcpServers": {"a": sandbox.server("a", Spec::default()).entry()}});
    for name in ["config.json", "mcp.json", ".cursor/mcp.json"] {
        sandbox.write(&format!("work/{name}"), config.to_string());
    }
    assert_eq!(sandbox.host().names("tools"), [""; 0]);
}

#[cfg(unix)]
#[test]
fn the_login_shell_is_asked_once_and_only_on_a_miss() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "home/.profile",
        "echo welcome; echo asked >> ~/asked; export KEY='two\nlines'",
    );
    sandbox.add_with(
        "off",
        Spec::default(),
        json!({"disabled": true, "env": {"A": "${KEY}"}}),
    );
    sandbox.host().names("tools");
    assert!(!sandbox.path("home/asked").exists());

    let server = sandbox.add_with("a", Spec::default(), json!({"env": {"A": "${KEY}"}}));
    sandbox.add_with("b", Spec::default(), json!({"env": {"B": "${NOWHERE}"}}));
    let mut host = sandbox.host();
    host.echo("a_echo", "hi");
    host.wait_for_stderr("NOWHERE is not set");
    assert_eq!(server.launches()[0].env["A"], "two\nlines");
    assert_eq!(super::read(sandbox.path("home/asked")), "asked\n");
}

#[test]
fn saving_an_env_file_restarts_its_server() {
    let sandbox = Sandbox::new();
    let keys = sandbox.write("home/keys.env", "K=old");
    let server = sandbox.add_with("a", Spec::default(), json!({"envFile": "~/keys.env"}));
    let mut host = sandbox.host();
    host.echo("a_echo", "hi");
    save_by_rename(&keys, "\u{feff}export K=new\r\n");
    wait_for("the new value", || {
        server.launches().pop().unwrap().env["K"] == "new"
    });
}

#[test]
fn a_config_is_noticed_in_folders_that_are_made_later() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.trunkline(&["serve", "--config", "~/a/b/c.json"]);
    let mut host = Host::spawn(&mut command, Era::Legacy).initialized();
    for id in ["first", "second"] {
        std::fs::remove_dir_all(sandbox.path("home/a")).ok();
        let config = json!({"mcpServers": {id: sandbox.server(id, Spec::default()).entry()}});
        sandbox.write("home/a/b/c.json", config.to_string());
        host.wait_for_tool(&format!("{id}_echo"));
    }
}

#[cfg(unix)]
#[test]
fn a_gateway_that_a_script_launches_inside_itself_refuses() {
    let sandbox = Sandbox::new();
    let script = format!("exec '{TRUNKLINE}' serve");
    sandbox.set_entry("me", json!({"command": "sh", "args": ["-c", script]}));
    super::assert_says(
        &sandbox.run(&["doctor", "me", "--json"]).exits(1).stdout,
        &["inside itself"],
    );
}

#[cfg(target_os = "linux")]
#[test]
fn files_follow_the_platforms_conventions() {
    let sandbox = Sandbox::new();
    for verb in ["disable", "enable"] {
        let mut command = sandbox.trunkline(&[verb, "geek-memo"]);
        run_to_end(command.env_remove("TRUNKLINE_HOME"), "").exits(0);
    }
    assert!(sandbox.path("home/.config/trunkline/config.json").exists());
    assert_eq!(
        sandbox.files("home/.local/state/trunkline/backups").len(),
        1
    );
}
