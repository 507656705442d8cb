//! Programs are found and started as in a terminal, even when a GUI started the gateway.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::doctor::script;
use crate::support::*;

/// How the server `a` was started by a gateway with a GUI's short PATH.
fn launch(sandbox: &Sandbox, server: &TestServer) -> Launch {
    let mut gateway = sandbox.trunkline(&["serve"]);
    let mut host = Host::spawn(gateway.env("PATH", "/usr/bin:/bin"), Era::Legacy).initialized();
    assert_eq!(host.echo("a_echo", "hi").text(), "hi");
    server.launches().pop().unwrap()
}

/// The test server, as the program `name` in `folder`.
fn install(sandbox: &Sandbox, folder: &str, name: &str) -> String {
    let folder = sandbox.path(folder);
    std::fs::create_dir_all(&folder).unwrap();
    symlink(test_server_program(), folder.join(name)).unwrap();
    folder.display().to_string()
}

#[test]
fn the_login_shell_is_run_only_if_the_program_is_not_on_the_path() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", Spec::default());
    let folder = install(&sandbox, "home/managed", "my-runtime");
    sandbox.write(
        "home/.profile",
        "echo Welcome; : > ~/asked; export PATH=~/managed:$PATH\n",
    );
    launch(&sandbox, &server);
    assert!(!sandbox.path("home/asked").exists());

    sandbox.set_entry("a", server.entry_with(json!({"command": "my-runtime"})));
    assert!(launch(&sandbox, &server).env["PATH"].starts_with(&folder));
}

#[test]
fn a_script_named_by_its_path_finds_the_interpreter_beside_it() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let folder = install(&sandbox, "home/my tools/版本", "my-runtime");
    let wrapper = script(
        &sandbox,
        "home/my tools/版本/wrapper",
        "#!/bin/sh\nexec my-runtime \"$@\"\n",
    );
    sandbox.set_entry("a", server.entry_with(json!({"command": wrapper})));
    assert_eq!(
        launch(&sandbox, &server).env["PATH"],
        format!("{folder}:/usr/bin:/bin")
    );
}

#[test]
fn an_interpreter_that_only_the_login_shell_has_is_found() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    script(
        &sandbox,
        "home/managed/my-sh",
        "#!/bin/sh\nexec /bin/sh \"$@\"\n",
    );
    sandbox.write("home/.profile", "export PATH=~/managed:$PATH\n");
    let text = format!(
        "#!/usr/bin/env my-sh\nexec {}\n",
        shell_words::join(server.command_line())
    );
    sandbox.set_entry(
        "a",
        json!({"command": script(&sandbox, "work/server", &text)}),
    );
    launch(&sandbox, &server);
}

#[test]
fn a_command_line_in_command_is_split_with_no_shell() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let line = shell_words::join(server.command_line());
    sandbox.set_entry(
        "a",
        json!({"command": format!("MODE=fast {line} 'two words' $HOME *")}),
    );
    let launch = launch(&sandbox, &server);
    assert_eq!(launch.args, ["two words", "$HOME", "*"]);
    assert_eq!(launch.env["MODE"], "fast");
}

#[test]
fn a_program_with_spaces_in_its_path_is_not_split_and_starts_from_cwd() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let text = format!(
        "#!/bin/sh\nexec {}\n",
        shell_words::join(server.command_line())
    );
    script(&sandbox, "home/project/my server", &text);
    sandbox.set_entry("a", json!({"command": "./my server", "cwd": "~/project"}));
    assert_eq!(launch(&sandbox, &server).cwd, sandbox.path("home/project"));
}

#[test]
fn npx_is_told_yes_unless_the_user_says_otherwise() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", Spec::default());
    assert_eq!(launch(&sandbox, &server).env["npm_config_yes"], "true");

    sandbox.set_entry(
        "a",
        server.entry_with(json!({"env": {"NPM_CONFIG_YES": "false"}})),
    );
    assert!(!launch(&sandbox, &server).env.contains_key("npm_config_yes"));
}

#[test]
fn a_flood_of_stderr_with_no_line_end_blocks_nothing() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    let mut host = sandbox.host();
    let flood = Step::FloodStderr("x".repeat(1000), 3000);
    host.run("a_run", [flood, Step::stderr(""), Step::stderr("the end")])
        .text();
    host.wait_for_stderr("the end");
    assert!(host.stderr().len() < 100_000);
}
