//! `set`, and the defaults that it edits.

use serde_json::json;

use super::{assert_says, read, servers};
use crate::support::*;

#[test]
fn values_are_typed_by_the_schema_and_unsetting_gives_back_the_same_bytes() {
    let sandbox = Sandbox::new();
    let text = "{\"servers\": {\r\n\t\"a\": {\r\n\t\t\"command\": \"x\",\r\n\t\t\"excludeTools\": [\"old\"],\r\n\t\t\"environment\": {\r\n\t\t\t\"A\": \"1\", // mine\r\n\t\t},\r\n\t},\r\n}}";
    let file = sandbox.write("trunkline/config.json", text);
    let changes = "lazy=true callTimeoutMs=5000 env.app.version=1.10 args=-n args=1e3 prefix= cwd=sub disabledTools=a*,b";
    let args = [vec!["set", "a"], changes.split(' ').collect()].concat();
    assert_says(
        &sandbox.run(&args).exits(0).stderr,
        &["backup", "no longer has [\"old\"]"],
    );
    let entry = json!({"command": "x", "excludeTools": ["a*", "b"], "environment": {"A": "1", "app.version": "1.10"},
        "lazy": true, "callTimeoutMs": 5000, "args": ["-n", "1e3"], "prefix": "", "cwd": sandbox.path("work/sub")});
    assert_eq!(servers(&file)["a"], entry);
    assert_says(&sandbox.run(&args).exits(0).stderr, &["nothing to change"]);
    let keys = "lazy,callTimeoutMs,env.app.version,args,prefix,cwd";
    sandbox
        .run(&["set", "a", "disabledTools=old", "--unset", keys])
        .exits(0);
    assert_eq!(read(&file), text);
}

#[test]
fn watch_takes_a_list_with_commas_and_false_turns_it_off() {
    let sandbox = Sandbox::new();
    sandbox.set_entry("a", json!({"command": "x"}));
    for (change, globs) in [
        ("watch=*.py,*.sql", json!(["*.py", "*.sql"])),
        ("watch=*.{py,sql}", json!(["*.{py,sql}"])),
        ("watch=false", json!([])),
    ] {
        sandbox.run(&["set", "a", change]).exits(0);
        assert_eq!(servers(sandbox.config_file())["a"]["watch"], globs);
    }
}

#[test]
fn a_mistake_is_refused_before_anything_is_saved() {
    let sandbox = Sandbox::new();
    sandbox.set_entry("a", json!({"command": "x"}));
    sandbox.set_entry("off", json!({"command": "x", "disabled": true}));
    let before = read(sandbox.config_file());
    for (args, words) in [
        ("a pin=true lazzy=true", "did you mean lazy?"),
        ("a requireApproval=true", "no key `requireApproval`"),
        ("a auth.clientID=x", "did you mean clientId?"),
        ("a lazy=hunter2", "`lazy` takes boolean"),
        ("a hunter2", "KEY=VALUE"),
        ("a env=hunter2", "env.NAME="),
        ("off expose=serch", "one of \"search\""),
        ("--all startTimeoutMs=0", "from 1 to"),
        ("--all prefix=p", "belongs to one server"),
        ("a disabledTools=[a,b]", "not valid JSON"),
        ("a watch=true", "takes globs"),
        ("a enabledTools=,", "no pattern"),
        ("a envFile=missing", "does not exist"),
        ("a headers.X=y", "does nothing"),
        ("a url=https://example.com", "both"),
        ("a --unset command", "would no longer work"),
        ("a command=y --project", "replace the whole"),
        ("lazy=true", "--all"),
    ] {
        let ran = sandbox
            .run(&[vec!["set"], args.split(' ').collect()].concat())
            .exits(2);
        assert_says(&ran.stderr, &[words]);
        assert!(!ran.stderr.contains("hunter2"), "{}", ran.stderr);
    }
    assert_eq!(read(sandbox.config_file()), before);
    assert!(sandbox.files("trunkline/projects").is_empty());
}

#[test]
fn the_defaults_reach_a_running_gateway_and_need_not_match_every_server() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    sandbox.add_with("b", Spec::default(), json!({"expose": "list"}));
    let mut host = sandbox.host();
    host.wait_for_tool("a_echo");
    let ran = sandbox.run(&["set", "--all", "expose=search", "disabledTools=run"]);
    assert_says(&ran.exits(0).stderr, &["These keep their own expose: b."]);
    wait_for("the defaults", || host.names("tools") == ["b_echo"]);
    assert!(!sandbox.run(&["list"]).exits(0).stderr.contains("warning"));
    sandbox
        .run(&["set", "--all", "--unset", "expose,disabledTools"])
        .exits(0);
    host.wait_for_tool("a_run");
}

#[test]
fn the_defaults_can_be_set_before_there_is_a_config_and_add_proves_with_them() {
    let sandbox = Sandbox::new();
    sandbox.run(&["set", "--all", "env.ALL=default"]).exits(0);
    let server = sandbox.server("a", Spec::default());
    let [program, spec] = server.command_line();
    let add = |change| sandbox.run(&["add", "a", "--set", change, "--", &program, &spec]);
    assert_says(&add("lazzy=true").exits(2).stderr, &["did you mean lazy?"]);
    assert_says(&add("expose=x").exits(1).stderr, &["\"expose\" must be"]);
    assert!(server.launches().is_empty());
    add("lazy=true").exits(0);
    assert_eq!(server.launches()[0].env["ALL"], "default");
    assert_eq!(
        servers(sandbox.config_file())["a"],
        server.entry_with(json!({"lazy": true}))
    );
}

#[test]
fn a_default_filter_that_all_but_matches_is_warned_of() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    sandbox
        .run(&["set", "--all", "disabledTools=Ru*,ecoh,delete_*,drop run"])
        .exits(0);
    let warnings = sandbox.run(&["list"]).exits(0).stderr;
    assert_says(&warnings, &["\"Ru*\"", "\"ecoh\"", "\"drop run\""]);
    assert!(!warnings.contains("delete_*"), "{warnings}");
}

#[test]
fn an_overlay_holds_only_what_was_set() {
    let sandbox = Sandbox::new();
    let server = sandbox.add_with(
        "a",
        Spec::default(),
        json!({"env": {"A": "1", "B": "2", "C": "3"}}),
    );
    sandbox
        .run(&["set", "a", "env.A=x", "--unset", "env.B", "--project"])
        .exits(0);
    let file = &sandbox.files("trunkline/projects")[0];
    assert_eq!(servers(file), json!({"a": {"env": {"A": "x", "B": null}}}));
    sandbox.run(&["list"]).exits(0);
    let env = &server.launches()[0].env;
    assert_eq!(
        ["A", "B", "C"].map(|name| env.get(name).map(String::as_str)),
        [Some("x"), None, Some("3")]
    );
    assert_says(
        &sandbox.run(&["set", "a", "env.A=y"]).exits(0).stderr,
        &["its own env.A", "--project"],
    );
    sandbox
        .run(&["set", "a", "--unset", "env", "--project"])
        .exits(0);
    assert_eq!(servers(file), json!({}));
}

#[test]
fn a_list_of_globs_is_split_at_any_comma_also_when_its_key_repeats() {
    let sandbox = Sandbox::new();
    sandbox.set_entry("a", json!({"command": "x"}));
    let args = "set a disabledTools=a，b、c, enabledTools=d,e enabledTools=f watch=*.py,*.md watch=*.{js,ts}";
    sandbox.run(&Vec::from_iter(args.split(' '))).exits(0);
    let entry = json!({"command": "x", "disabledTools": ["a", "b", "c"],
        "enabledTools": ["d", "e", "f"], "watch": ["*.py", "*.md", "*.{js,ts}"]});
    assert_eq!(servers(sandbox.config_file())["a"], entry);
}
