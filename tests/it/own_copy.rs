//! `install`, run from a folder that will not last.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::*;

const CURSOR: &str = "home/.cursor/mcp.json";

/// The program as npx keeps it. Bytes after its end make it another build.
fn cached(sandbox: &Sandbox, build: &str) -> PathBuf {
    let name = trunkline_program().file_name().unwrap().to_owned();
    let folder = sandbox.path(&format!("home/.npm/_npx/{build}/node_modules/x"));
    fs::create_dir_all(&folder).unwrap();
    let program = folder.join(name);
    fs::copy(trunkline_program(), &program).unwrap();
    let mut file = fs::File::options().append(true).open(&program).unwrap();
    std::io::Write::write_all(&mut file, build.as_bytes()).unwrap();
    drop(file);
    // A child of another test may hold the file open for writing, between its fork and its exec.
    wait_for("the program to be startable", || {
        sandbox.command(&program).arg("--version").output().is_ok()
    });
    program
}

fn run(sandbox: &Sandbox, program: &Path, args: &[&str], input: &str) -> CommandOutput {
    let mut command = sandbox.command(program);
    run_to_end(command.args(args).env("PATH", sandbox.path("work")), input)
}

fn command_in(file: &Value) -> PathBuf {
    let command = file["mcpServers"]["mux"]["command"].as_str();
    command.unwrap().into()
}

fn installed(sandbox: &Sandbox) -> PathBuf {
    let file = fs::read_to_string(sandbox.path(CURSOR)).unwrap();
    command_in(&file.parse().unwrap())
}

fn serve(sandbox: &Sandbox, program: &Path) -> Host {
    Host::spawn(sandbox.command(program).arg("serve"), Era::Legacy).initialized()
}

#[track_caller]
fn assert_serves(host: &mut Host) {
    let reply = host.call("geek-memo_append_memo", json!({"entry": "works"}));
    assert!(reply.get("result").is_some() && !reply.is_tool_error());
}

#[test]
fn a_written_or_printed_entry_outlives_the_cache() {
    for flag in ["--yes", "--print"] {
        let sandbox = Sandbox::new();
        let done = run(&sandbox, &cached(&sandbox, "1"), &["install", flag], "").exits(0);
        let command = match flag {
            "--print" => command_in(&done.json()),
            _ => installed(&sandbox),
        };
        assert_mentions(&done.stderr, &["Copied", command.to_str().unwrap()]);
        fs::remove_dir_all(sandbox.path("home/.npm")).unwrap();
        assert_serves(&mut serve(&sandbox, &command));
    }
}

#[test]
fn a_dry_run_and_a_refusal_copy_nothing() {
    let sandbox = Sandbox::new();
    let program = cached(&sandbox, "1");
    run(&sandbox, &program, &["install", "--dry-run"], "").exits(0);
    run(&sandbox, &program, &["install", "--print", "--dry-run"], "").exits(0);
    run(&sandbox, &program, &["install"], "n\n").exits(1);
    assert_eq!(sandbox.files(""), [program]);
}

#[test]
fn the_next_install_refreshes_the_copy_while_it_runs() {
    let sandbox = Sandbox::new();
    let (old, new) = (cached(&sandbox, "old"), cached(&sandbox, "new"));
    run(&sandbox, &old, &["install", "--yes"], "").exits(0);
    let copy = installed(&sandbox);
    let mut running = serve(&sandbox, &copy);

    run(&sandbox, &new, &["install", "--dry-run"], "").exits(0);
    run(&sandbox, &new, &["install"], "n\n").exits(1);
    assert!(fs::read(&copy).unwrap().ends_with(b"old"));
    run(&sandbox, &new, &["install", "--yes"], "").exits(0);
    assert!(fs::read(&copy).unwrap().ends_with(b"new"));
    assert_serves(&mut running);
    assert_serves(&mut serve(&sandbox, &copy));

    for same in [&new, &copy] {
        let again = run(&sandbox, same, &["install"], "").exits(0);
        assert_mentions(&again.stderr, &["nothing to change"]);
    }
}

#[test]
fn a_copy_that_fails_leaves_the_host_as_it_was() {
    let sandbox = Sandbox::new();
    sandbox.write("trunkline/bin", "a file in the folder's place");
    let failed = run(&sandbox, &cached(&sandbox, "1"), &["install", "--yes"], "").exits(1);
    assert_mentions(&failed.stderr, &["cannot be copied"]);
    assert!(!sandbox.path(CURSOR).exists());
}

#[test]
fn a_hint_that_names_a_command_says_how_to_run_it() {
    let sandbox = Sandbox::new();
    let program = cached(&sandbox, "1");
    let is_explained = |program: &Path, args: &[&str]| {
        let stderr = run(&sandbox, program, args, "").stderr;
        stderr.contains("In place of `trunkline`")
    };
    assert!(is_explained(&program, &["install", "--yes"]));
    assert!(!is_explained(&program, &["call", "geek-memo_read_memo"]));
}
