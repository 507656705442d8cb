//! The login shell, and scripts with a `#!` line.

use serde_json::json;

use super::{install, launch, launch_with_path, short_path, wrapper};
use crate::doctor::script;
use crate::support::*;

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
fn a_programs_folder_keeps_its_place_unless_its_interpreter_is_hidden() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let second = install(&sandbox, "home/second", "node");
    let first = sandbox.path("home/first").display().to_string();
    wrapper(&sandbox, "home/first/node", &format!("{second}/node"));
    let path = [&*first, &second, &short_path()];
    script(&sandbox, "home/second/server.js", "#!/usr/bin/env node\n");
    for command in [&format!("{second}/node"), "server.js"] {
        sandbox.set_entry("a", server.entry_with(json!({"command": command})));
        assert_eq!(
            launch_with_path(&sandbox, &server, &path).env["PATH"],
            path.join(":")
        );
    }
}
