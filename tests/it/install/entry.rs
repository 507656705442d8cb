use super::*;

#[test]
fn each_host_gets_an_entry_that_works_and_a_second_run_changes_nothing() {
    let vscode = claude_desktop().replace("Claude/claude_desktop_config", "Code/User/mcp");
    for (host, file, section) in [
        ("cursor", CURSOR, "\"mcpServers\""),
        ("claude-desktop", &claude_desktop(), "\"mcpServers\""),
        ("vscode", &vscode, "\"servers\""),
        (
            "windsurf",
            "home/.codeium/windsurf/mcp_config.json",
            "\"mcpServers\"",
        ),
    ] {
        let sandbox = Sandbox::new();
        let file = sandbox.path(file);
        sandbox.run(&["install", host, "--yes"]).exits(0);
        let written = read(&file);
        assert_mentions(&written, &[section]);
        assert!(Path::new(servers(&file)["mux"]["command"].as_str().unwrap()).is_absolute());
        let memo = launch(&sandbox, &file).call("geek-memo_read_memo", json!({}));
        assert!(!memo.is_tool_error() && sandbox.path("trunkline/memo/memo.md").exists());
        assert_mentions(
            &sandbox.run(&["install", host]).exits(0).stderr,
            &["nothing to change"],
        );
        assert_eq!(read(&file), written);
    }
}

#[test]
fn print_writes_nothing_and_takes_any_host() {
    let sandbox = Sandbox::new();
    let printed = sandbox.run(&["install", "zed", "--print"]).exits(0).json();
    assert_eq!(printed["mcpServers"]["mux"]["args"][0], "serve");
    assert_mentions(
        &sandbox.run(&["install", "zed"]).exits(2).stderr,
        &["--print"],
    );
    assert!(sandbox.files("").is_empty());
}

#[test]
fn an_entry_whose_binary_moved_is_repaired_and_an_unrelated_one_is_left() {
    let sandbox = Sandbox::new();
    let old = json!({"command": "/gone/trunkline", "args": ["serve"], "env": {"MINE": "1"}});
    let file = write_servers(&sandbox, CURSOR, json!({"mux": old}));
    sandbox.run(&["install", "--yes"]).exits(0);
    assert_eq!(servers(&file)["mux"]["env"]["MINE"], "1");
    launch(&sandbox, &file).finish();

    write_servers(&sandbox, CURSOR, json!({"mux": {"command": "video-api"}}));
    assert_mentions(
        &sandbox.run(&["install", "--yes"]).exits(1).stderr,
        &["another server named"],
    );
    assert_eq!(servers(&file), json!({"mux": {"command": "video-api"}}));
}

#[test]
fn a_projects_servers_override_the_users() {
    let sandbox = Sandbox::new();
    sandbox.add("mine", Spec::default());
    let server = sandbox.server("ours", Spec::default());
    let entry = server.entry_with(json!({"envFile": ".env", "env": {"W": "${workspaceFolder}"}}));
    sandbox.write("work/.env", "K=v");
    let file = write_servers(&sandbox, "work/.cursor/mcp.json", json!({"ours": entry}));
    sandbox
        .run(&[&IMPORT[..], &["--project"]].concat())
        .exits(0);
    assert_eq!(
        (ids(&file), ids(sandbox.config_file())),
        (vec!["mux".into()], vec!["mine".into()])
    );

    let mut host = launch(&sandbox, &file);
    for tool in ["mine_echo", "ours_echo"] {
        assert_eq!(host.echo(tool, "hi").text(), "hi");
    }
    let env = server.launches().pop().unwrap().env;
    assert_eq!(
        (env["K"].as_str(), Path::new(&env["W"])),
        ("v", &*sandbox.path("work"))
    );
    sandbox.run(&["uninstall", "--project", "--yes"]).exits(0);
    assert_eq!(servers(&file), json!({"ours": entry}));
}
