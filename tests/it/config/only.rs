//! `--only`.

use serde_json::json;

use super::{assert_says, servers};
use crate::support::*;

#[test]
fn only_the_named_servers_start_under_their_usual_names_also_after_an_edit() {
    let sandbox = Sandbox::new();
    let [a, _] = ["a", "b"].map(|id| sandbox.add_with(id, Spec::default(), json!({"prefix": "p"})));
    let mut command = sandbox.trunkline(&["serve", "--only", "b,later"]);
    let mut host = Host::spawn(&mut command, Era::Legacy).initialized();
    let names = host.names("tools");
    assert!(!json!(host.list("tools")).to_string().contains("geek-memo_"));
    host.wait_for_stderr("--only names later");
    let other = sandbox.add("other", Spec::default());
    sandbox.add("later", Spec::default());
    host.wait_for_tool("later_echo");

    let listed = sandbox
        .run(&["list", "--only", "b", "--json"])
        .exits(0)
        .json();
    assert_eq!(listed["servers"][0]["id"], "b");
    assert!(a.launches().is_empty() && other.launches().is_empty());
    assert_eq!(sandbox.host().names("tools")[2..4], names);
    assert_says(
        &sandbox.run(&["list", "--only", "b,c"]).exits(2).stderr,
        &["\"c\"", "a, b"],
    );
}

#[test]
fn install_keeps_the_choice_and_uninstall_gives_back_no_others() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    sandbox.add("b", Spec::default());
    let entry = |id| sandbox.server(id, Spec::default()).entry();
    let theirs = json!({"mcpServers": {"moves": entry("moves"), "stays": entry("stays")}});
    let file = sandbox.write("home/.cursor/mcp.json", theirs.to_string());
    let ids = || Vec::from_iter(servers(&file).as_object().unwrap().keys().cloned());
    assert_says(
        &sandbox
            .run(&["install", "-y", "--only", "a,c"])
            .exits(2)
            .stderr,
        &["\"c\""],
    );
    sandbox
        .run(&["install", "-y", "--import", "--only", "a,moves"])
        .exits(0);
    sandbox.run(&["install", "-y", "--import"]).exits(0);
    assert_eq!(ids(), ["stays", "mux"]);
    assert_eq!(
        servers(&file)["mux"]["args"].as_array().unwrap()[3..],
        ["--only", "a,moves"]
    );
    let [program, spec] = sandbox.server("new", Spec::default()).command_line();
    let added = sandbox.run(&["add", "new", "--", &program, &spec]).exits(0);
    assert_says(&added.stderr, &["--only a,moves,new"]);
    sandbox.run(&["uninstall", "-y"]).exits(0);
    assert_eq!(ids(), ["stays", "a", "moves"]);
}
