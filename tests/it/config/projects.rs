//! A project's file under the user's own entry.

use std::path::Path;

use serde_json::json;

use super::assert_says;
use crate::support::*;

/// A host that starts the gateway in the home folder, with this variable or else with roots.
fn window(sandbox: &Sandbox, variable: Option<&Path>) -> Host {
    let mut command = sandbox.trunkline(&["serve"]);
    command.current_dir(sandbox.path("home"));
    command.envs(variable.map(|folder| ("WORKSPACE_FOLDER_PATHS", folder)));
    Host::spawn(&mut command, Era::Legacy).initialized()
}

fn answer_roots(host: &mut Host, folder: &Path) {
    let request = host.expect("roots/list");
    let uri = url::Url::from_file_path(folder).unwrap();
    host.answer(&request, json!({"roots": [{"uri": uri.as_str()}]}));
}

fn add_own(sandbox: &Sandbox) -> TestServer {
    let server = sandbox.server("own", Spec::default().with_tools(["echo"]));
    let [program, spec] = server.command_line();
    let add = [
        "add",
        "own",
        "--project",
        "--env",
        "W=${workspaceFolder}",
        "--",
        &program,
        &spec,
    ];
    sandbox.run(&add).exits(0);
    server
}

#[test]
fn a_file_that_is_made_later_applies_also_in_a_subfolder_and_its_servers_start_in_the_project() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    sandbox.write("work/src/main.rs", "");
    let mut inside = window(&sandbox, Some(&sandbox.path("work/src")));
    let mut outside = window(&sandbox, Some(&sandbox.path("servers")));
    inside.wait_for_tool("a_echo");
    sandbox.run(&["disable", "a", "--project"]).exits(0);
    let own = add_own(&sandbox);
    wait_for("the project", || inside.names("tools") == ["own_echo"]);
    inside.echo("own_echo", "hi");
    let (launch, work) = (own.launches().pop().unwrap(), sandbox.path("work"));
    assert_eq!([&launch.cwd, Path::new(&launch.env["W"])], [&work, &work]);
    assert_says(&inside.status().text(), &["projects"]);
    assert_eq!(outside.names("tools"), ["a_echo", "a_run"]);

    std::fs::remove_file(&sandbox.files("trunkline/projects")[0]).unwrap();
    wait_for("the user's own", || {
        inside.names("tools") == ["a_echo", "a_run"]
    });
}

#[test]
fn with_roots_the_first_list_is_the_projects_and_follows_a_change() {
    let sandbox = Sandbox::new();
    let [off, filtered] = ["off", "b"].map(|id| sandbox.add(id, Spec::default()));
    sandbox.run(&["disable", "off", "--project"]).exits(0);
    sandbox
        .run(&["set", "b", "disabledTools=run", "watch=*.py", "--project"])
        .exits(0);
    add_own(&sandbox);
    let mut host = window(&sandbox, None);
    let (list, call) = (host.send("tools/list", json!({})), host.start("b_run", []));
    // A server that no project would launch differently does not wait for the roots.
    filtered.wait_for("tools/list", 1);
    answer_roots(&mut host, &sandbox.path("work"));
    let first = host.reply(list).raw;
    assert_mentions(&first, &["b_echo", "own_echo"]);
    assert!(
        !first.contains("b_run") && !first.contains("off_"),
        "{first}"
    );
    host.reply(call);
    assert!(off.launches().is_empty() && filtered.received("tools/call").is_empty());

    host.notify("notifications/roots/list_changed", json!({}));
    answer_roots(&mut host, &sandbox.path("servers"));
    wait_for("the change", || {
        host.names("tools") == ["off_echo", "off_run", "b_echo", "b_run"]
    });
}

#[test]
fn a_broken_file_of_a_project_is_reported_and_the_users_servers_get_their_workspace() {
    let sandbox = Sandbox::new();
    sandbox.add_with("a", Spec::default(), json!({"cwd": "${workspaceFolder}"}));
    sandbox
        .run(&["set", "a", "lazy=true", "--project"])
        .exits(0);
    std::fs::write(&sandbox.files("trunkline/projects")[0], "{,").unwrap();
    let mut host = window(&sandbox, None);
    answer_roots(&mut host, &sandbox.path("work"));
    assert_eq!(host.echo("a_echo", "hi").text(), "hi");
    assert_says(&host.status().text(), &["line 1"]);
}

#[test]
fn another_config_gets_no_projects_file() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    sandbox.run(&["disable", "a", "--project"]).exits(0);
    std::fs::copy(sandbox.config_file(), sandbox.path("work/other.json")).unwrap();
    sandbox
        .run(&["call", "a_echo", "text=hi", "--config", "other.json"])
        .exits(0);
}

#[test]
fn commands_agree_with_the_projects_window_or_say_that_they_differ() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    sandbox.run(&["disable", "a", "--project"]).exits(0);
    add_own(&sandbox);
    let listed = sandbox.run(&["list"]).exits(0).stdout;
    assert!(listed.contains("own_echo") && !listed.contains("a_echo"));
    assert_says(
        &sandbox.run(&["doctor"]).exits(0).stdout,
        &["projects", "a: disabled"],
    );
    for (args, code, words) in [
        ("call own_echo text=hi", 0, "projects"),
        ("list a", 1, "trunkline enable a --project"),
        ("enable a", 0, "trunkline enable a --project"),
        ("disable own", 1, "add --project"),
        ("disable a", 0, "Disabled"),
        ("enable a --project", 0, "Enabled"),
        ("call a_echo text=hi", 0, ""),
        ("disable a", 0, "trunkline disable a --project"),
        ("remove a", 0, "trunkline remove a --project"),
        ("list", 1, "trunkline remove a --project"),
        ("remove a --project", 0, "Removed"),
        ("list", 0, ""),
    ] {
        let ran = sandbox.run(&Vec::from_iter(args.split(' ')));
        assert_says(&ran.exits(code).stderr, &[words]);
    }
}

#[test]
fn a_mistake_in_a_projects_file_does_not_lift_its_restrictions() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    sandbox.add("b", Spec::default());
    sandbox.run(&["disable", "a", "--project"]).exits(0);
    let (file, work) = (
        &sandbox.files("trunkline/projects")[0],
        sandbox.path("work"),
    );
    for (text, listed) in [
        (
            r#"{"mcpServers": {"a": {"disabled": true}"#,
            &["b_echo", "b_run"][..],
        ),
        (
            r#"{"mcpServers": {"a": {"disabledTools": "run"}}}"#,
            &["b_echo", "b_run"],
        ),
        (
            r#"{"trunkline": {"defaults": {"disabledTools": ["run"]"#,
            &[],
        ),
    ] {
        std::fs::write(file, text).unwrap();
        let mut by_roots = window(&sandbox, None);
        answer_roots(&mut by_roots, &work);
        for mut host in [by_roots, window(&sandbox, Some(&work))] {
            assert_eq!(host.names("tools"), listed, "{text}");
            assert_says(&host.status().text(), &["projects"]);
        }
        assert!(!sandbox.run(&["list"]).exits(1).stdout.contains("a_run"));
    }

    let mut host = window(&sandbox, Some(&work));
    std::fs::write(file, r#"{"a": {"disabled": true}}"#).unwrap();
    host.wait_for_tool("b_run");
    assert_says(
        &sandbox.run(&["list"]).exits(0).stderr,
        &["\"a\" is ignored"],
    );
}

#[test]
fn a_server_that_waits_for_the_roots_gives_its_instructions_from_the_cache() {
    let sandbox = Sandbox::new();
    let held = sandbox.add("held", Spec::default().with_instructions("Go slowly."));
    sandbox.run(&["list"]).exits(0);
    sandbox.run(&["disable", "held", "--project"]).exits(0);
    let mut command = sandbox.trunkline(&["serve"]);
    let mut host = Host::spawn(command.current_dir(sandbox.path("home")), Era::Legacy);
    let reply = host.initialize("2025-06-18");
    assert_eq!(reply.result()["protocolVersion"], "2025-06-18");
    assert_mentions(&reply.raw, &["Go slowly."]);
    assert_eq!(held.launches().len(), 1);
    host.notify("notifications/initialized", json!({}));
    answer_roots(&mut host, &sandbox.path("servers"));
    host.wait_for_tool("held_echo");
}
