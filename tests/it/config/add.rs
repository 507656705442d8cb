use serde_json::json;

use super::{assert_says, read, servers};
use crate::support::*;

fn add(sandbox: &Sandbox, flags: &[&str], server: &TestServer) -> CommandOutput {
    let [program, spec] = server.command_line();
    sandbox.run(&[&["add"], flags, &["--", &program, &spec]].concat())
}

fn failing() -> Spec {
    Spec::default().on_start([Step::stderr("API_KEY is not set"), Step::Exit(1)])
}

#[test]
fn a_server_is_proven_saved_and_picked_up_by_a_running_gateway() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    let server = sandbox.server("a", Spec::default());
    let ran = add(&sandbox, &["a"], &server).exits(0);
    let steps = [
        "program found",
        "started",
        "handshake",
        "lists",
        "stdout clean",
        "names",
    ];
    assert_says(&ran.stderr, &steps);
    assert_says(&ran.stderr, &["config.json", "does not show the new tools"]);
    assert_eq!(servers(sandbox.config_file()), json!({"a": server.entry()}));
    host.wait_for_tool("a_echo");
    assert!(!is_running(server.launches()[0].pid));
}

#[test]
fn the_trial_run_fills_the_cache() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    // This stores the client capabilities that `add` will use.
    sandbox.host().finish();
    add(&sandbox, &["a"], &server).exits(0);
    server.set(Spec::default().on_start([Step::Hang]));
    assert!(sandbox.host().names("tools").contains(&"a_echo".to_owned()));
}

#[test]
fn a_failing_server_is_saved_only_by_force() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", failing());
    assert_says(
        &add(&sandbox, &["a"], &server).exits(1).stderr,
        &["API_KEY is not set", "Nothing was saved"],
    );
    assert!(!sandbox.config_file().exists());
    add(&sandbox, &["a", "--force"], &server).exits(0);
    assert_eq!(servers(sandbox.config_file())["a"], server.entry());
}

#[test]
fn a_taken_name_needs_replace_and_a_server_that_works() {
    let sandbox = Sandbox::new();
    let old = sandbox.add("a", Spec::default());
    let before = read(sandbox.config_file());
    let new = sandbox.server("new", failing());
    assert_says(
        &add(&sandbox, &["a"], &old).exits(0).stderr,
        &["nothing to change"],
    );
    assert_says(&add(&sandbox, &["a"], &new).exits(1).stderr, &["--replace"]);
    assert!(new.launches().is_empty());
    add(&sandbox, &["a", "--replace"], &new).exits(1);
    assert_eq!(read(sandbox.config_file()), before);
    new.set(Spec::default());
    add(&sandbox, &["a", "--replace"], &new).exits(0);
    assert_eq!(servers(sandbox.config_file())["a"], new.entry());
}

#[test]
fn a_dry_run_shows_the_change_without_its_secrets() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let ran = add(
        &sandbox,
        &["a", "--dry-run", "--env", "ANY=c0rrect-h0rse-Battery"],
        &server,
    )
    .exits(0);
    assert_says(&ran.stderr, &["handshake", "+     \"a\": {", "\"ANY\""]);
    assert!(!ran.stderr.contains("h0rse") && !sandbox.config_file().exists());
}

#[test]
fn variables_reach_the_server_and_stay_unexpanded_in_the_file() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let [program, spec] = server.command_line();
    let mut command = sandbox.trunkline(&[
        "add",
        "a",
        "-e",
        "A=${TOKEN}",
        "-e",
        "TOKEN",
        "--",
        &program,
        &spec,
    ]);
    run_to_end(command.env("TOKEN", "t0ps3cret"), "").exits(0);
    assert_eq!(server.launches()[0].env["A"], "t0ps3cret");
    assert_eq!(
        servers(sandbox.config_file())["a"]["env"],
        json!({"A": "${TOKEN}", "TOKEN": "${TOKEN}"})
    );
}

#[test]
fn the_folder_is_saved_when_an_argument_is_relative() {
    let sandbox = Sandbox::new();
    let [program, spec] = sandbox.server("a", Spec::default()).command_line();
    sandbox.write("work/server.py", "");
    sandbox
        .run(&["add", "a", "--", &program, &spec, "server.py"])
        .exits(0);
    assert_eq!(
        servers(sandbox.config_file())["a"]["cwd"],
        json!(sandbox.path("work"))
    );
}

#[cfg(unix)]
#[test]
fn the_folder_is_saved_when_the_server_works_only_there() {
    let sandbox = Sandbox::new();
    let [program, spec] = sandbox.server("a", Spec::default()).command_line();
    sandbox.write("work/package.json", "");
    sandbox
        .run(&[
            "add",
            "a",
            "--",
            "sh",
            "-c",
            "test -f package.json && exec \"$0\" \"$1\"",
            &program,
            &spec,
        ])
        .exits(0);
    assert_eq!(
        servers(sandbox.config_file())["a"]["cwd"],
        json!(sandbox.path("work"))
    );
}

#[test]
fn a_snippet_comes_from_stdin_an_argument_or_a_file() {
    let sandbox = Sandbox::new();
    let entry = sandbox.server("a", Spec::default()).entry();
    let whole = format!(
        "```json\n{:#}\n```",
        json!({"mcpServers": {"a": entry, "b": entry}})
    );
    run_to_end(&mut sandbox.trunkline(&["add", "--json"]), &whole).exits(0);
    sandbox
        .run(&["add", "c", "--json", &entry.to_string()])
        .exits(0);
    sandbox.write("work/snippet.json", format!("\"d\": {entry},"));
    sandbox.run(&["add", "--json", "snippet.json"]).exits(0);
    assert_eq!(
        servers(sandbox.config_file()),
        json!({"a": entry, "b": entry, "c": entry, "d": entry})
    );
    assert_says(
        &sandbox
            .run(&["add", "--json", &entry.to_string()])
            .exits(2)
            .stderr,
        &["no name"],
    );
}

#[test]
fn a_remote_server_keeps_its_headers() {
    let sandbox = Sandbox::new();
    let url = format!("http://127.0.0.1:{}/mcp", free_port());
    let args = [
        "add",
        "far",
        "--url",
        &url,
        "--header",
        "X-Key: a:${KEY:-b}",
    ];
    sandbox.run(&args).exits(1);
    sandbox.run(&[&args[..], &["--force"]].concat()).exits(0);
    assert_eq!(
        servers(sandbox.config_file())["far"],
        json!({"url": url, "headers": {"X-Key": "a:${KEY:-b}"}})
    );
}

#[test]
fn not_even_force_adds_the_gateway_to_itself() {
    let sandbox = Sandbox::new();
    let ran = sandbox
        .run(&["add", "me", "--force", "--", TRUNKLINE, "serve"])
        .exits(1);
    assert_says(&ran.stderr, &["inside itself"]);
    assert!(!sandbox.config_file().exists());
}

#[test]
fn assignments_before_the_program_become_its_variables() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&["add", "a", "--", "MODE=a=b", TRUNKLINE, "echo"])
        .exits(0);
    assert_eq!(
        servers(sandbox.config_file())["a"],
        json!({"command": TRUNKLINE, "args": ["echo"], "env": {"MODE": "a=b"}})
    );
}
