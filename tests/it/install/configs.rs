//! No server drops out of the host, whichever configs its entry names.

use super::*;

fn with_entry(sandbox: &Sandbox, args: Value) -> PathBuf {
    write_servers(
        sandbox,
        CURSOR,
        json!({"mux": {"command": "/gone/trunkline", "args": args}}),
    )
}

#[test]
fn a_repaired_entry_keeps_its_configs_and_workspace() {
    let sandbox = Sandbox::new();
    let entries = json!({"a": sandbox.server("a", Spec::default()).entry()});
    write_servers(&sandbox, "home/mine.json", entries);
    let file = with_entry(
        &sandbox,
        json!([
            "serve",
            "--config",
            "${userHome}/mine.json",
            "--workspace",
            "${workspaceFolder}"
        ]),
    );
    sandbox.run(&["install", "--yes"]).exits(0);
    assert_eq!(launch(&sandbox, &file).echo("a_echo", "hi").text(), "hi");
    assert_eq!(servers(&file)["mux"]["args"][4], "${workspaceFolder}");
    assert_mentions(
        &sandbox.run(&["install"]).exits(0).stderr,
        &["nothing to change"],
    );
    let said = sandbox
        .run(&["add", "b", "--", TRUNKLINE, "echo"])
        .exits(0)
        .stderr;
    assert_mentions(&said, &["will not see it"]);
}

#[test]
fn uninstalling_gives_back_the_servers_of_every_config() {
    let sandbox = Sandbox::new();
    let (old, new) = (json!({"command": "old"}), json!({"command": "new"}));
    write_servers(&sandbox, "home/team.json", json!({"a": old, "b": old}));
    write_servers(&sandbox, "home/mine.json", json!({"b": new}));
    let file = with_entry(
        &sandbox,
        json!([
            "serve",
            "--config",
            "team.json",
            "--config",
            "${userHome}/mine.json"
        ]),
    );
    sandbox.run(&["uninstall", "--yes"]).exits(0);
    assert_eq!(servers(&file), json!({"a": old, "b": new}));

    with_entry(
        &sandbox,
        json!(["serve", "--config", "${workspaceFolder}/x.json"]),
    );
    assert_mentions(
        &sandbox.run(&["uninstall", "--yes"]).exits(2).stderr,
        &["--config"],
    );
    assert_eq!(ids(&file), ["mux"]);
}

#[test]
fn imported_servers_go_back_when_the_config_is_gone() {
    let sandbox = Sandbox::new();
    let entries = json!({"a": sandbox.server("a", Spec::default()).entry()});
    let file = write_servers(&sandbox, CURSOR, entries.clone());
    sandbox.run(&IMPORT).exits(0);
    std::fs::remove_file(sandbox.config_file()).unwrap();
    sandbox.run(&["uninstall", "--yes"]).exits(0);
    assert_eq!(servers(&file), entries);
}

#[test]
fn a_server_that_uninstall_copied_is_imported_again() {
    let sandbox = Sandbox::new();
    sandbox.add_with("a", Spec::default(), json!({"prefix": "x"}));
    let ours = read(sandbox.config_file());
    sandbox.run(&["install", "--yes"]).exits(0);
    sandbox.run(&["uninstall", "--yes"]).exits(0);
    sandbox.run(&IMPORT).exits(0);
    assert_eq!(ids(sandbox.path(CURSOR)), ["mux"]);
    assert_eq!(read(sandbox.config_file()), ours);
}

#[test]
fn the_entry_goes_where_the_host_looks() {
    let sandbox = Sandbox::new();
    let entries = json!({"a": sandbox.server("a", Spec::default()).entry()});
    for text in [
        json!({"servers": entries}),
        json!({"mcpservers": entries}),
        json!({"mcpServers": entries, "servers": {}}),
        entries.clone(),
    ] {
        let file = sandbox.write(CURSOR, text.to_string());
        sandbox.run(&IMPORT).exits(0);
        let written: Value = serde_json::from_str(&read(&file)).unwrap();
        assert!(written["mcpServers"]["mux"].is_object(), "{written}");
        assert!(!written.to_string().contains("\"a\""), "{written}");
    }
}
