use super::*;

#[test]
fn working_servers_move_with_their_comments_and_the_others_stay() {
    let sandbox = Sandbox::new();
    let good = sandbox.server("good", Spec::default());
    let entry = good.entry_with(json!({"excludeTools": ["run"], "env": {"KEY": "c0rrect-h0rse"}}));
    let text = format!(
        r#"{{ "theme": "dark",
  "mcpServers": {{
    // The good one.
    "good": {entry}, // Really.
    "gone": {{"command": "C:\\tools\\server.exe", "env": {{}}}},
    "asks": {{"command": "x", "args": ["${{input:key}}"]}},
    "off": {{"command": "x", "disabled": true}},
    "clash": {entry}
  }}
}}"#
    );
    let file = sandbox.write(CURSOR, text);
    sandbox.add("clash", Spec::default());
    let said = sandbox.run(&IMPORT).exits(0).stderr;
    assert_mentions(
        &said,
        &[
            "good works",
            "gone stays",
            "asks stays",
            "off stays",
            "clash stays",
            "approvals",
        ],
    );
    assert!(!said.contains("h0rse"), "{said}");
    assert_eq!(ids(&file), ["gone", "asks", "off", "clash", "mux"]);
    assert_mentions(
        &read(sandbox.config_file()),
        &[&format!(
            "// The good one.\n    \"good\": {entry} // Really."
        )],
    );
    let tools = launch(&sandbox, &file).names("tools");
    assert!(tools.contains(&"good_echo".to_owned()) && !tools.contains(&"good_run".to_owned()));

    let state = || {
        (
            read(&file),
            read(sandbox.config_file()),
            sandbox.files("trunkline/backups"),
        )
    };
    let before = state();
    sandbox.run(&IMPORT).exits(0);
    assert_eq!(state(), before);
}

#[test]
fn nothing_is_launched_or_written_without_consent() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let file = write_servers(&sandbox, CURSOR, json!({"a": server.entry()}));
    let (text, files) = (read(&file), sandbox.files(""));
    let answer = |input| run_to_end(&mut sandbox.trunkline(&["install", "--import"]), input);
    assert_mentions(
        &answer("n\n").exits(1).stderr,
        &["-     \"a\": {", "+     \"mux\": {"],
    );
    assert_mentions(&answer("").exits(2).stderr, &["--yes"]);
    sandbox.run(&["install", "--import", "--dry-run"]).exits(0);
    assert!(server.launches().is_empty());
    assert_eq!((read(&file), sandbox.files("")), (text, files));
    answer("y\n").exits(0);
    assert_eq!(ids(&file), ["mux"]);
}

#[test]
fn relative_paths_keep_pointing_where_the_host_had_them() {
    let sandbox = Sandbox::new();
    let (a, b) = (
        sandbox.server("a", Spec::default()),
        sandbox.server("b", Spec::default()),
    );
    sandbox.write("home/code/.env", "K=v");
    let entries = json!({
        "a": a.entry_with(json!({"cwd": "code", "envFile": "code/.env"})),
        "b": b.entry_with(json!({"env": {"DATA": "./data.json"}})),
    });
    write_servers(&sandbox, CURSOR, entries);
    sandbox.run(&IMPORT).exits(0);
    let mut host = sandbox.host();
    for (tool, server, folder) in [("a_echo", &a, "home/code"), ("b_echo", &b, "home")] {
        host.echo(tool, "hi");
        assert!(
            server
                .launches()
                .iter()
                .all(|launch| launch.cwd == sandbox.path(folder))
        );
    }
    assert_eq!(a.launches()[0].env["K"], "v");
}

#[test]
fn text_that_claude_desktop_never_expanded_stays_text() {
    let sandbox = Sandbox::new();
    let server = sandbox.server("a", Spec::default());
    let entries = json!({"a": server.entry_with(json!({"env": {"A": "${HOME}"}}))});
    let file = write_servers(&sandbox, &claude_desktop(), entries.clone());
    sandbox
        .run(&[&IMPORT[..], &["claude-desktop"]].concat())
        .exits(0);
    assert_eq!(server.launches()[0].env["A"], "${HOME}");
    sandbox
        .run(&["uninstall", "claude-desktop", "--yes"])
        .exits(0);
    assert_eq!(servers(&file), entries);
}

#[test]
fn the_node_geek_memo_becomes_the_built_in_on_the_same_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("home/geek-memo/memo.md", "- my old note\n");
    let script = sandbox.write("home/geek-memo/index.js", "");
    let entries = json!({"geek-memo": {"command": "node", "args": [script]}});
    let file = write_servers(&sandbox, CURSOR, entries.clone());
    let ran = run_to_end(&mut sandbox.trunkline(&["install", "--import"]), "y\ny\n").exits(0);
    assert_mentions(&ran.stderr, &["is built in"]);
    assert_mentions(
        &launch(&sandbox, &file)
            .call("geek-memo_read_memo", json!({}))
            .text(),
        &["my old note"],
    );
    sandbox.run(&["uninstall", "--yes"]).exits(0);
    assert_eq!(servers(&file), entries);
}
