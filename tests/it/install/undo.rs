use super::*;

#[test]
fn uninstalling_gives_back_the_file_as_it_was() {
    let sandbox = Sandbox::new();
    let entry = sandbox
        .server("a", Spec::default())
        .entry_with(json!({"autoApprove": ["echo"]}));
    let text = format!(
        "// Mine.\r\n{{\r\n\t\"mcpServers\": {{\r\n\t\t// One.\r\n\t\t\"a\": {entry}, // Here.\r\n\t\t\"b\": {entry}\r\n\t}}\r\n}}\r\n"
    );
    let file = sandbox.write(CURSOR, &text);
    sandbox.run(&IMPORT).exits(0);
    sandbox.run(&["uninstall", "--yes"]).exits(0);
    assert_eq!(read(&file), text);
    assert_eq!(servers(sandbox.config_file()), json!({}));
    assert_mentions(
        &sandbox.run(&["uninstall"]).exits(0).stderr,
        &["nothing to change"],
    );
}

#[test]
fn later_servers_are_put_in_the_hosts_own_terms() {
    let sandbox = Sandbox::new();
    let file = write_servers(&sandbox, CURSOR, json!({"clash": {"command": "theirs"}}));
    sandbox.run(&["install", "--yes"]).exits(0);
    let ours = json!({
        "a": {"command": "x", "env": {"K": "${TOKEN}"}, "envFile": "a.env", "lazy": true, "disabledTools": ["delete_*"]},
        "off": {"command": "x", "disabled": true},
        "clash": {"command": "ours"},
        "geek-memo": {"dir": "notes"},
    });
    write_servers(&sandbox, "trunkline/config.json", ours.clone());
    let said = sandbox.run(&["uninstall", "--yes"]).exits(0).stderr;
    assert_mentions(
        &said,
        &[
            "a: Cursor cannot keep \"disabledTools\"",
            "off stays",
            "clash stays",
        ],
    );
    let a = json!({"command": "x", "env": {"K": "${env:TOKEN}"}, "envFile": sandbox.path("trunkline/a.env")});
    assert_eq!(
        servers(&file),
        json!({"clash": {"command": "theirs"}, "a": a})
    );
    assert_eq!(servers(sandbox.config_file()), ours);
}

#[test]
fn a_config_that_another_host_uses_keeps_its_servers() {
    let sandbox = Sandbox::new();
    let entries = json!({"a": sandbox.server("a", Spec::default()).entry()});
    let file = write_servers(&sandbox, CURSOR, entries.clone());
    sandbox.run(&IMPORT).exits(0);
    sandbox.run(&["install", "windsurf", "--yes"]).exits(0);
    assert_mentions(
        &sandbox.run(&["uninstall", "--yes"]).exits(0).stderr,
        &["still uses it"],
    );
    assert_eq!(
        (&servers(&file), &servers(sandbox.config_file())),
        (&entries, &entries)
    );

    sandbox.set_entry(
        "far",
        json!({"url": "https://example.com/mcp", "disabledTools": ["x"]}),
    );
    let said = sandbox
        .run(&["uninstall", "windsurf", "--yes"])
        .exits(0)
        .stderr;
    let far = &servers(sandbox.path(&in_config("devin/mcp_config.json")))["far"];
    assert_eq!(
        *far,
        json!({"url": "https://example.com/mcp", "disabledTools": ["x"]})
    );
    assert!(!said.contains("cannot keep"), "{said}");
}

#[test]
fn an_imported_server_that_does_not_go_back_is_named() {
    let sandbox = Sandbox::new();
    let entry = sandbox.server("a", Spec::default()).entry();
    let file = write_servers(
        &sandbox,
        CURSOR,
        json!({"a": entry, "b": entry, "c": entry}),
    );
    sandbox.run(&IMPORT).exits(0);
    sandbox.run(&["remove", "a"]).exits(0);
    sandbox.set_entry("b", json!({"disabled": true}));
    assert_mentions(
        &sandbox.run(&["uninstall", "--yes"]).exits(0).stderr,
        &["a was imported", "backups", "b does not go back"],
    );
    assert_eq!(ids(file), ["c"]);
}

#[test]
fn five_hundred_servers_go_back_in_their_order() {
    for (host, file, section) in [
        ("cursor", CURSOR, "mcpServers"),
        ("codex", CODEX, "mcp_servers"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.run(&["install", host, "--yes"]).exits(0);
        let entry = |n: usize| {
            (
                format!("s{n}"),
                json!({"command": "x", "args": [n.to_string()]}),
            )
        };
        let entries = Value::from_iter((0..499).map(entry));
        write_servers(&sandbox, "trunkline/config.json", entries.clone());
        sandbox.run(&["uninstall", host, "--yes"]).exits(0);
        assert_eq!(
            servers_in(&sandbox.path(file), section).to_string(),
            entries.to_string()
        );
    }
}
