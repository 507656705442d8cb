//! Endings, batch files, variables in any case, and the environment that Windows stores.

use std::process::Command;

use serde_json::json;

use super::{install, launch, launch_with_path, short_path};
use crate::support::*;

/// Windows keeps the spelling of whoever set a variable first.
fn variable<'a>(launch: &'a Launch, name: &str) -> Option<&'a str> {
    let mut variables = launch.env.iter();
    let (_, value) = variables.find(|(own, _)| own.eq_ignore_ascii_case(name))?;
    Some(value)
}

/// One of the user's stored variables, for as long as this lives.
struct StoredVariable(String);

impl StoredVariable {
    fn set(value: &str) -> Self {
        let stored = Self(format!("Trunkline_Test_{}", fastrand::u64(..)));
        let mut add = stored.reg("add");
        run_to_end(add.args(["/t", "REG_EXPAND_SZ", "/d", value]), "").exits(0);
        stored
    }

    fn reg(&self, action: &str) -> Command {
        let mut reg = Command::new("reg");
        reg.args([action, r"HKCU\Environment", "/v", &self.0, "/f"]);
        reg
    }
}

impl Drop for StoredVariable {
    fn drop(&mut self) {
        self.reg("delete").output().ok();
    }
}

#[test]
fn a_batch_file_is_found_beside_the_shell_script_of_the_same_name() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let folder = install(&sandbox, "home/Program Files/nodejs", "my-node");
    sandbox.write("home/Program Files/nodejs/my-npx", "#!/bin/sh\n");
    sandbox.write("home/Program Files/nodejs/my-npx.cmd", "@my-node %*\r\n");
    let args = json!([server.spec_file, "two words", "a&b"]);
    for command in ["my-npx", "MY-NPX.CMD", &format!(r"{folder}\my-npx")] {
        sandbox.set_entry("a", json!({"command": command, "args": args}));
        let launch = launch_with_path(&sandbox, &server, &[&folder, &short_path()]);
        assert_eq!(launch.args, ["two words", "a&b"]);
    }
}

#[test]
fn a_server_gets_pathext_and_utf_8_for_python_unless_the_user_has_set_them() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", Spec::default());
    let started = launch(&sandbox, &server);
    assert_eq!(variable(&started, "PATHEXT"), Some(".COM;.EXE;.BAT;.CMD"));
    assert_eq!(variable(&started, "PYTHONIOENCODING"), Some("utf-8"));

    sandbox.add_with(
        "a",
        Spec::default(),
        json!({"env": {"PythonIoEncoding": "gbk"}}),
    );
    let mut list = sandbox.trunkline(&["list"]);
    run_to_end(list.env("PathExt", ".EXE;.PY"), "").exits(0);
    let started = server.launches().pop().unwrap();
    assert_eq!(variable(&started, "PATHEXT"), Some(".EXE;.PY"));
    assert_eq!(variable(&started, "PYTHONIOENCODING"), Some("gbk"));
}

#[test]
fn a_variable_is_found_in_any_case() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    sandbox.write("trunkline/a.env", "From_File=file\r\n");
    let entry = json!({
        "args": [server.spec_file, "${from_file}", "${env:FROM_ENTRY}", "${userprofile}"],
        "envFile": "a.env",
        "env": {"From_Entry": "entry"},
    });
    sandbox.set_entry("a", server.entry_with(entry));
    let home = sandbox.path("home").display().to_string();
    assert_eq!(launch(&sandbox, &server).args, ["file", "entry", &home]);
}

#[test]
fn env_beats_the_env_file_in_any_case() {
    let sandbox = Sandbox::new();
    sandbox.write("trunkline/a.env", "mode=file\r\n");
    let keys = json!({"envFile": "a.env", "env": {"MODE": "entry"}});
    let server = sandbox.add_with("a", Spec::default(), keys);
    assert_eq!(variable(&launch(&sandbox, &server), "mode"), Some("entry"));
}

#[test]
fn an_entrys_path_in_another_case_replaces_the_gateways() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let folder = install(&sandbox, "home/tools", "my-runtime");
    let keys = json!({"command": "my-runtime", "env": {"Path": format!("{folder};${{path}}")}});
    sandbox.set_entry("a", server.entry_with(keys));
    let mut env = launch(&sandbox, &server).env;
    env.retain(|name, _| name.eq_ignore_ascii_case("PATH"));
    let paths = Vec::from_iter(env.into_values());
    assert_eq!(paths, [format!("{folder};{}", short_path())]);
}

#[test]
fn a_variable_that_the_host_left_out_is_taken_from_those_that_are_stored() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let stored = StoredVariable::set("on %OS%");
    let of_user = format!("${{{}}}", stored.0.to_uppercase());
    let args = json!({"args": [server.spec_file, of_user, "${os}"]});
    sandbox.set_entry("a", server.entry_with(args));
    let started = launch(&sandbox, &server);
    assert_eq!(started.args, ["on Windows_NT", "Windows_NT"]);
    assert_eq!(variable(&started, &stored.0), None);
}

#[test]
fn a_program_that_only_the_stored_path_has_is_found() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let folder = install(&sandbox, "home/tools", "my-runtime");
    let args = json!(["/c", "my-runtime", server.spec_file]);
    sandbox.set_entry("a", json!({"command": "cmd", "args": args}));
    launch_with_path(&sandbox, &server, &[&folder]);
}

#[test]
fn a_script_is_given_to_the_interpreter_that_its_first_line_names() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let folder = install(&sandbox, "home/tools", "my-runtime");
    let script = sandbox.write("work/a.js", "#!/usr/bin/env my-runtime\r\n");
    sandbox.set_entry(
        "a",
        json!({"command": script, "args": [server.spec_file, "last"]}),
    );
    let launch = launch_with_path(&sandbox, &server, &[&folder]);
    assert_eq!(launch.args, ["last"]);
}
