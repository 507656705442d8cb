use super::*;

#[test]
fn each_host_gets_an_entry_that_works_and_a_second_run_changes_nothing() {
    for (host, file, _, section) in hosts() {
        let sandbox = Sandbox::new();
        let file = sandbox.path(&file);
        let printed = sandbox.run(&["install", host, "--print"]).exits(0).stdout;
        assert!(sandbox.files("").is_empty());
        sandbox.run(&["install", host, "--yes"]).exits(0);
        let written = read(&file);
        assert_eq!(written, printed, "{host}");
        let entry = &servers_in(&file, section)["mux"];
        let program = entry["command"].get(0).unwrap_or(&entry["command"]);
        assert!(Path::new(program.as_str().unwrap()).is_absolute());
        let memo = launch_entry(&sandbox, entry).call("geek-memo_read_memo", json!({}));
        assert!(!memo.is_tool_error() && sandbox.path("trunkline/memo/memo.md").exists());
        assert_mentions(
            &sandbox.run(&["install", host]).exits(0).stderr,
            &["nothing to change"],
        );
        assert_eq!(read(&file), written);
    }
}

#[test]
fn the_entry_has_what_its_host_needs_and_approves_nothing() {
    for (host, section, keys) in [
        (
            "codex",
            "mcp_servers",
            json!({"required": true, "startup_timeout_sec": 60}),
        ),
        ("opencode", "mcp", json!({"type": "local"})),
        (
            "copilot",
            "mcpServers",
            json!({"type": "stdio", "tools": ["*"]}),
        ),
        ("cline", "mcpServers", json!({"timeout": 60})),
        ("gemini-cli", "mcpServers", json!({})),
        ("Claude Code", "mcpServers", json!({"type": "stdio"})),
    ] {
        let sandbox = Sandbox::new();
        let printed = sandbox.run(&["install", host, "--print"]).exits(0).stdout;
        let file = sandbox.write(if host == "codex" { "a.toml" } else { "a.json" }, printed);
        let mut entry = servers_in(&file, section)["mux"].take();
        let is_launch = |key: &str| ["command", "args", "env", "environment"].contains(&key);
        entry
            .as_object_mut()
            .unwrap()
            .retain(|key, _| !is_launch(key));
        assert_eq!(entry, keys, "{host}");
    }
}

#[test]
fn each_hosts_project_file_is_set_up_and_undone() {
    for (host, _, file, section) in hosts() {
        let sandbox = Sandbox::new();
        let ran = sandbox.run(&["install", host, "--project", "--yes"]);
        let Some(file) = file.map(|file| sandbox.path(&format!("work/{file}"))) else {
            assert_mentions(&ran.exits(2).stderr, &["no config file for a project"]);
            continue;
        };
        ran.exits(0);
        assert_mentions(
            &servers_in(&file, section)["mux"].to_string(),
            &["--workspace"],
        );
        sandbox
            .run(&["uninstall", host, "--project", "--yes"])
            .exits(0);
        assert!(!read(&file).contains("mux"), "{host}");
    }
}

#[test]
fn print_takes_any_host() {
    let sandbox = Sandbox::new();
    let printed = sandbox.run(&["install", "kiro", "--print"]).exits(0).json();
    assert_eq!(printed["mcpServers"]["mux"]["args"][0], "serve");
    assert_mentions(
        &sandbox.run(&["install", "kiro"]).exits(2).stderr,
        &["--print", "--file"],
    );
    assert!(sandbox.files("").is_empty());
}

#[test]
fn trae_gets_no_space_in_its_command() {
    let sandbox = Sandbox::new();
    let name = format!("home/My Tools/trunkline{}", std::env::consts::EXE_SUFFIX);
    let program = sandbox.write(&name, "");
    std::fs::remove_file(&program).unwrap();
    // A file that was just written may be open in another thread's child, and then cannot be run.
    std::fs::hard_link(TRUNKLINE, &program)
        .or_else(|_| std::fs::copy(TRUNKLINE, &program).map(drop))
        .unwrap();
    let install = || {
        // A program in a temporary folder is copied to TRUNKLINE_HOME, so that gets a space too.

        run_to_end(
            sandbox
                .command(&program)
                .env("TRUNKLINE_HOME", program.parent().unwrap())
                .args(["install", "trae", "--yes"]),
            "",
        )
        .exits(0)
    };
    install();
    let file = sandbox.path(&in_applications("Trae/User/mcp.json"));
    let entry = &servers(&file)["mux"];
    assert!(!entry["command"].as_str().unwrap().contains(' '));
    assert_mentions(&entry["args"].to_string(), &["My Tools"]);
    assert!(!launch(&sandbox, &file).list("tools").is_empty());
    assert_mentions(&install().stderr, &["nothing to change"]);
}

#[test]
fn an_entry_that_cline_has_rewritten_is_still_ours() {
    let sandbox = Sandbox::new();
    let moved = json!({"type": "stdio", "command": "/gone/trunkline", "args": ["serve"]});
    let entries = json!({"mux": {"transport": moved, "timeout": 90}});
    let (file, _) = write_host(&sandbox, "cline", entries, json!({}));
    sandbox.run(&["install", "cline", "--yes"]).exits(0);
    let entry = &servers(&file)["mux"];
    assert_eq!(
        (&entry["transport"], &entry["timeout"]),
        (&json!(null), &json!(90))
    );
    launch(&sandbox, &file).finish();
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
