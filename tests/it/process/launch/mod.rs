//! Programs are found and started as in a terminal, even when a GUI started the gateway.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::env::consts::EXE_SUFFIX;
use std::path::PathBuf;

use serde_json::json;

use crate::doctor::{script, short_path};
use crate::support::*;

const SEPARATOR: &str = if cfg!(windows) { ";" } else { ":" };

/// How the server `a` was started by a gateway with a GUI's short PATH.
fn launch(sandbox: &Sandbox, server: &TestServer) -> Launch {
    launch_with_path(sandbox, server, &[&short_path()])
}

fn launch_with_path(sandbox: &Sandbox, server: &TestServer, path: &[&str]) -> Launch {
    let mut gateway = sandbox.trunkline(&["serve"]);
    gateway.env("PATH", path.join(SEPARATOR));
    let mut host = Host::spawn(&mut gateway, Era::Legacy).initialized();
    assert_eq!(host.echo("a_echo", "hi").text(), "hi");
    server.launches().pop().unwrap()
}

/// The test server, as the program `name` in `folder`.
fn install(sandbox: &Sandbox, folder: &str, name: &str) -> String {
    let folder = sandbox.path(folder);
    std::fs::create_dir_all(&folder).unwrap();
    let program = folder.join(format!("{name}{EXE_SUFFIX}"));
    #[cfg(unix)]
    std::os::unix::fs::symlink(test_server_program(), program).unwrap();
    #[cfg(windows)]
    std::fs::copy(test_server_program(), program).unwrap();
    folder.display().to_string()
}

/// A shell script or batch file that hands its arguments to `program`.
fn wrapper(sandbox: &Sandbox, relative: &str, program: &str) -> PathBuf {
    let (ending, text) = match cfg!(windows) {
        true => (".cmd", format!("@\"{program}\" %*\r\n")),
        false => ("", format!("#!/bin/sh\nexec '{program}' \"$@\"\n")),
    };
    script(sandbox, &format!("{relative}{ending}"), &text)
}

#[test]
fn a_program_is_found_by_its_name() {
    let sandbox = Sandbox::new();
    let server = sandbox.add_with("a", Spec::default(), json!({"command": "python3.12"}));
    let folder = install(&sandbox, "home/tools", "python3.12");
    launch_with_path(&sandbox, &server, &[&short_path(), &folder]);
}

#[test]
fn a_script_named_by_its_path_finds_the_interpreter_beside_it() {
    let sandbox = Sandbox::new();
    let folder = install(&sandbox, "home/my tools/版本", "my-runtime");
    let wrapper = wrapper(&sandbox, "home/my tools/版本/wrapper", "my-runtime");
    let server = sandbox.add_with("a", Spec::default(), json!({"command": wrapper}));
    let path = [folder, short_path()].join(SEPARATOR);
    assert_eq!(launch(&sandbox, &server).env["PATH"], path);
}

#[test]
fn the_interpreter_beside_a_script_beats_an_older_one_that_is_first_on_the_path() {
    let sandbox = Sandbox::new();
    let new = install(&sandbox, "home/v22", "node");
    let old = sandbox.path("home/v10").display().to_string();
    wrapper(&sandbox, "home/v10/node", &format!("{new}/node"));
    let npx = match cfg!(windows) {
        true => wrapper(&sandbox, "home/v22/npx", "node"),
        false => script(&sandbox, "home/v22/npx.js", "#!/usr/bin/env node\n"),
    };
    let server = sandbox.add_with("a", Spec::default(), json!({"command": npx}));
    let system = short_path();
    let started = launch_with_path(&sandbox, &server, &[&old, &new, &system]);
    assert_eq!(started.env["PATH"], [&*new, &old, &system].join(SEPARATOR));

    let chosen = [old, new, system].join(SEPARATOR);
    sandbox.add_with(
        "a",
        Spec::default(),
        json!({"command": npx, "env": {"PATH": chosen}}),
    );
    assert_eq!(launch(&sandbox, &server).env["PATH"], chosen);
}

#[test]
fn a_command_line_in_command_is_split_with_no_shell() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let line = server
        .command_line()
        .map(|word| format!("\"{word}\""))
        .join(" ");
    sandbox.set_entry(
        "a",
        json!({"command": format!("MODE=fast {line} \"two words\" $HOME *")}),
    );
    let launch = launch(&sandbox, &server);
    assert_eq!(launch.args, ["two words", "$HOME", "*"]);
    assert_eq!(launch.env["MODE"], "fast");
}

#[test]
fn a_program_with_spaces_in_its_path_is_not_split_and_starts_from_cwd() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let [program, spec] = server.command_line();
    let (name, text) = match cfg!(windows) {
        true => ("my server.cmd", format!("@\"{program}\" \"{spec}\"\r\n")),
        false => (
            "my server",
            format!("#!/bin/sh\nexec '{program}' '{spec}'\n"),
        ),
    };
    script(&sandbox, &format!("home/project/{name}"), &text);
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
