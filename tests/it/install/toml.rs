//! Codex's file.

use super::*;

fn launch_lines(sandbox: &Sandbox, id: &str) -> String {
    let [program, spec] = sandbox.server(id, Spec::default()).command_line();
    format!("command = '{program}'\nargs = [\n  '{spec}',\n]")
}

#[test]
fn installing_and_uninstalling_change_no_other_byte() {
    let text = "\u{feff}# Mine.\r\nmodel   = 'x' # Best.\r\n\r\n[mcp_servers.off]\r\ncommand = \"x\"\r\nenabled = false\r\n\r\n[projects.'C:\\a b']\r\ntrust_level = \"trusted\"\r\n# The end.\r\n";
    let sandbox = Sandbox::new();
    let file = sandbox.write(CODEX, text);
    assert_mentions(&import_from(&sandbox, "codex"), &["off stays", "disabled"]);
    let written = read(&file);
    assert!(
        written.starts_with(&format!("{text}\r\n[mcp_servers.mux]\r\n")),
        "{written}"
    );
    assert!(!written.replace("\r\n", "").contains('\n'));
    sandbox.run(&["uninstall", "codex", "--yes"]).exits(0);
    assert_eq!(read(&file), text);
}

#[test]
fn a_server_moves_with_its_tables_and_comments_and_the_other_comments_stay() {
    let sandbox = Sandbox::new();
    let (a, top, end) = (
        launch_lines(&sandbox, "a"),
        "model = 'x'\n# model = 'y'\n",
        "\n# Off.\n[features]\napps = false\n",
    );
    let text = format!(
        "{top}\n# About a.\n[mcp_servers.a]\n{a} # Really.\n{end}\n[mcp_servers.a.env]\nKEY = 'c0rrect-h0rse'\n"
    );
    let file = sandbox.write(CODEX, text);
    let before = servers_in(&file, "mcp_servers");
    let said = import_from(&sandbox, "codex");
    assert!(!said.contains("h0rse"), "{said}");
    assert!(
        read(&file).starts_with(&format!("{top}{end}\n[mcp_servers.mux]")),
        "{}",
        read(&file)
    );
    assert_mentions(
        &read(sandbox.config_file()),
        &["// About a.\n    // Really.\n    \"a\": {"],
    );
    sandbox.run(&["uninstall", "codex", "--yes"]).exits(0);
    assert_eq!(servers_in(&file, "mcp_servers"), before);
    assert_mentions(&read(&file), &["# About a.\n# Really.\n[mcp_servers.a]"]);
}

#[test]
fn every_way_to_write_a_table_is_read() {
    let sandbox = Sandbox::new();
    let [program, spec] = sandbox.server("a", Spec::default()).command_line();
    let (command, args) = (
        format!("command = '{program}'"),
        format!("args = ['{spec}']"),
    );
    for text in [
        format!("mcp_servers.\"a.b\".{command}\nmodel = 'x'\nmcp_servers.\"a.b\".{args}"),
        format!("model = 'x'\nmcp_servers = {{ 'a.b' = {{ {command}, {args} }} }}\n"),
        format!("model = 'x'\n[ mcp_servers ]\n\"a.b\" = {{ {command}, {args} }}\n"),
    ] {
        let file = sandbox.write(CODEX, &text);
        let before = servers_in(&file, "mcp_servers");
        import_from(&sandbox, "codex");
        let left = servers_in(&file, "mcp_servers");
        assert_eq!(
            Vec::from_iter(left.as_object().unwrap().keys()),
            ["mux"],
            "{text}"
        );
        sandbox.run(&["uninstall", "codex", "--yes"]).exits(0);
        assert_eq!(servers_in(&file, "mcp_servers"), before);
        assert_mentions(&read(&file), &["model = 'x'"]);
    }
}

#[test]
fn a_hand_written_entry_is_repaired_in_its_place() {
    let sandbox = Sandbox::new();
    let text = "[mcp_servers.gw] # Ours.\ncommand = \"trunkline\" # Moved.\nargs = [\"serve\"]\nstartup_timeout_sec = 10\n\n[mcp_servers.gw.env]\n# Mine.\nMINE = \"1\"\n\n[features]\n";
    let file = sandbox.write(CODEX, text);
    sandbox.run(&["install", "codex", "--yes"]).exits(0);
    assert_mentions(
        &read(&file),
        &[
            "gw] # Ours.\n",
            " # Moved.\n",
            "gw.env]\n# Mine.\nMINE = \"1\"\n",
        ],
    );
    let entry = &servers_in(&file, "mcp_servers")["gw"];
    assert_eq!(
        (&entry["required"], &entry["startup_timeout_sec"]),
        (&json!(true), &json!(60))
    );
    launch_entry(&sandbox, entry).finish();
}

#[test]
fn a_file_that_does_not_parse_is_explained_and_left() {
    let sandbox = Sandbox::new();
    for (text, cause) in [
        (
            "a = 1\nkey = \"C:\\Users\\h0rse\"\n",
            "not valid TOML at line 2",
        ),
        ("key = “h0rse”\n", "U+201C"),
        ("key\u{a0}= 'h0rse'\n", "U+00A0"),
        ("a = 1\rkey = 'h0rse'\r", "carriage return alone"),
        ("```toml\nkey = 'h0rse'\n```\n", "code fence"),
        ("[[mcp_servers]]\ncommand = 'h0rse'\n", "is not a table"),
    ] {
        let file = sandbox.write(CODEX, text);
        let said = sandbox.run(&["install", "codex", "--yes"]).exits(1).stderr;
        assert!(said.contains(cause) && !said.contains("h0rse"), "{said}");
        assert_eq!(read(file), text);
    }
}

#[test]
fn the_comments_inside_an_array_move_and_come_back() {
    let sandbox = Sandbox::new();
    let a =
        launch_lines(&sandbox, "a").replace(",\n]", ", # It's why.\n  # '--old',\n  \"#no\",\n]");
    let file = sandbox.write(CODEX, format!("[mcp_servers.a]\n{a}\n"));
    import_from(&sandbox, "codex");
    assert_mentions(
        &read(sandbox.config_file()),
        &["// It's why.\n    // '--old',\n    \"a\""],
    );
    sandbox.run(&["uninstall", "codex", "--yes"]).exits(0);
    assert_mentions(&read(file), &["# It's why.\n# '--old',\n[mcp_servers.a]"]);
}
