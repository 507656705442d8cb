//! What the servers cost, and the command that cuts it.

use serde_json::{Value, json};

use crate::support::*;

fn large(tools: usize) -> Spec {
    Spec::default().with_tools((0..tools).map(|n| format!("tool{n}")))
}

fn cost(sandbox: &Sandbox, flags: &[&str]) -> Value {
    sandbox.run(&[&["doctor", "--json"], flags].concat()).json()["cost"].take()
}

/// The tools and tokens of what a host is really given.
fn listed(sandbox: &Sandbox, flags: &[&str]) -> [u64; 2] {
    let list = sandbox.run(&[&["list", "--json"], flags].concat()).json();
    let tools = list["tools"].as_array().unwrap().iter();
    let servers = list["servers"].as_array().unwrap().iter();
    [
        tools.filter(|tool| tool["listed"] == true).count() as u64,
        (servers.map(|server| server["estimatedTokens"].as_u64().unwrap())).sum(),
    ]
}

fn figures(cost: &Value) -> [u64; 2] {
    ["tools", "estimatedTokens"].map(|key| cost[key].as_u64().unwrap())
}

/// Runs the advised command, which must leave what it promised. Returns it.
#[track_caller]
fn follow_advice(sandbox: &Sandbox, flags: &[&str]) -> String {
    let before = cost(sandbox, flags);
    assert_eq!(figures(&before), listed(sandbox, flags));
    let command = before["withSearch"]["command"].as_str().unwrap();
    let words = shell_words::split(command).unwrap();
    let args = Vec::from_iter(words[1..].iter().map(String::as_str));
    sandbox.run(&args).exits(0);
    let left = listed(sandbox, flags);
    assert_eq!(left, figures(&before["withSearch"]));
    assert!(left[1] < figures(&before)[1] / 2);
    assert_eq!(cost(sandbox, flags)["withSearch"], Value::Null);
    command.to_owned()
}

#[test]
fn one_large_server_is_named_alone() {
    let sandbox = Sandbox::new();
    sandbox.add("big", large(200).with_instructions("请先阅读说明"));
    sandbox.add("small", Spec::default());
    assert_eq!(
        follow_advice(&sandbox, &[]),
        "trunkline set big expose=search"
    );
}

#[test]
fn several_large_servers_get_the_default_which_an_entrys_own_key_beats() {
    let sandbox = Sandbox::new();
    sandbox.add("a", large(60));
    sandbox.add("b", large(60));
    sandbox.add_with("c", large(30), json!({"expose": "list"}));
    assert_eq!(
        follow_advice(&sandbox, &[]),
        "trunkline set --all expose=search"
    );
}

#[test]
fn the_command_edits_the_config_that_was_checked() {
    let sandbox = Sandbox::new();
    let entry = sandbox.server("big", large(200)).entry();
    sandbox.write(
        "work/my servers.json",
        json!({"mcpServers": {"big": entry}}).to_string(),
    );
    follow_advice(&sandbox, &["--config", "my servers.json"]);
    let add = [
        "add",
        "big",
        "--project",
        "--replace",
        "--json",
        &entry.to_string(),
    ];
    for flags in [&[][..], &["--project"]] {
        sandbox.run(&add).exits(0);
        assert!(follow_advice(&sandbox, flags).ends_with(" --project"));
    }

    let file = json!({"mcpServers": {"big": entry}}).to_string();
    let file = sandbox.write("home/.cursor/mcp.json", file);
    let of_host = cost(&sandbox, &["--config", file.to_str().unwrap()]);
    assert_eq!(of_host["withSearch"], Value::Null, "a host ignores the key");
}

#[test]
fn nothing_is_advised_for_a_few_tools_and_a_failed_server_is_not_counted() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    sandbox.add("broken", large(200).on_start([Step::Exit(1)]));
    let printed = sandbox.run(&["doctor"]).exits(1).stdout;
    assert_mentions(
        &printed,
        &["lists 6 tools, an estimated", "not counting broken"],
    );
    assert!(!printed.contains("expose=search"), "{printed}");
}

#[test]
fn an_import_ends_with_the_cost() {
    let sandbox = Sandbox::new();
    let file = json!({"mcpServers": {"big": sandbox.server("big", large(200)).entry()}});
    sandbox.write("home/.cursor/mcp.json", file.to_string());
    let said = sandbox
        .run(&["install", "--import", "--yes"])
        .exits(0)
        .stderr;
    let [tools, tokens] = listed(&sandbox, &[]);
    let now = format!("lists {tools} tools, an estimated {tokens} tokens of the model's context.");
    assert_mentions(
        &said,
        &[
            &now,
            "`trunkline set big expose=search` would leave 7 tools",
        ],
    );
}
