//! Which file is a host's, and sharing it with the host.

use super::*;

#[test]
fn a_hosts_own_variable_moves_its_file() {
    for (host, variable, file) in [
        ("codex", "CODEX_HOME", "config.toml"),
        ("claude-code", "CLAUDE_CONFIG_DIR", ".claude.json"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("qwen", "QWEN_HOME", "settings.json"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/opencode.json"),
        ("copilot", "COPILOT_HOME", "mcp-config.json"),
        (
            "cline",
            "CLINE_DIR",
            "data/settings/cline_mcp_settings.json",
        ),
    ] {
        let sandbox = Sandbox::new();
        let (usual, _) = write_host(&sandbox, host, json!({"a": {"command": "x"}}), json!({}));
        let folder = sandbox.path("other");
        run_with(
            &sandbox,
            &["install", host, "--yes"],
            &[(variable, folder.to_str().unwrap())],
        )
        .exits(0);
        assert!(read(folder.join(file)).contains("mux"), "{host}");
        assert!(!read(usual).contains("mux"), "{host}");
    }
}

#[test]
fn claude_desktops_package_hides_the_usual_file() {
    let sandbox = Sandbox::new();
    let local = sandbox.path("local");
    let run = |verb| {
        let variables = [("LOCALAPPDATA", local.to_str().unwrap())];
        run_with(&sandbox, &[verb, "claude-desktop", "--yes"], &variables).exits(0)
    };
    let usual = write_servers(&sandbox, &claude_desktop(), json!({"a": {"command": "x"}}));
    let packaged =
        "local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude/claude_desktop_config.json";
    let packaged = sandbox.write(packaged, "{}");
    run("install");
    assert_eq!(
        (ids(&packaged), ids(&usual)),
        (vec!["mux".into()], vec!["a".into()])
    );
    run("uninstall");
    assert!(ids(&packaged).is_empty());
}

#[test]
fn windsurfs_old_file_and_the_record_of_release_0_1_0_keep_working() {
    let sandbox = Sandbox::new();
    let entries =
        json!({"a": sandbox.server("a", Spec::default()).entry_with(json!({"cwd": "."}))});
    let old = write_servers(
        &sandbox,
        "home/.codeium/windsurf/mcp_config.json",
        entries.clone(),
    );
    import_from(&sandbox, "windsurf");
    assert_eq!(ids(&old), ["mux"]);
    let record = sandbox.files("trunkline/installs").pop().unwrap();
    let mut released = json_of(&record);
    released.as_object_mut().unwrap().remove("file").unwrap();
    std::fs::write(record, released.to_string()).unwrap();

    let new = write_servers(
        &sandbox,
        &in_config("devin/mcp_config.json"),
        json!({"b": {"command": "x"}}),
    );
    assert_mentions(
        &import_from(&sandbox, "devin"),
        &["nothing to change", "has servers too", "--file"],
    );
    sandbox.run(&["uninstall", "windsurf", "--yes"]).exits(0);
    assert_eq!((servers(&old), ids(&new)), (entries, vec!["b".into()]));
    assert!(ids(sandbox.config_file()).is_empty());
}

#[test]
fn a_hosts_other_settings_are_not_taken_for_servers() {
    let sandbox = Sandbox::new();
    let settings = json!({"server": {"port": 4096}, "enterprise": {"url": "https://example.com"}});
    let file = sandbox.write("home/.config/opencode/opencode.jsonc", settings.to_string());
    let said = import_from(&sandbox, "opencode");
    assert!(!said.contains("stays"), "{said}");
    let mut written = json_of(file);
    assert!(written.as_object_mut().unwrap().remove("mcp").unwrap()["mux"].is_object());
    assert_eq!(written, settings);
}

#[test]
fn claude_codes_large_file_is_changed_under_its_lock_and_loses_no_write() {
    let sandbox = Sandbox::new();
    let projects = json!({"/my/app": {"mcpServers": {"db": {"command": "x"}}}});
    let state = |count: u32| json!({"count": count, "history": "x".repeat(5 << 20), "a": 1, "b": 2, "projects": projects});
    let file = sandbox.write("home/.claude.json", format!("{:#}", state(1)));
    let lock = sandbox.path("home/.claude.json.lock");
    std::fs::create_dir(&lock).unwrap();
    let said = std::thread::scope(|scope| {
        let install = scope.spawn(|| import_from(&sandbox, "claude-code"));
        // Its own lock on the file is the last thing that it takes before the host's.
        let is_on_file = |lock: &PathBuf| lock.to_string_lossy().ends_with(".claude.json.lock");
        wait_for("the locks of the record and of the file", || {
            sandbox
                .files("trunkline/locks")
                .iter()
                .filter(|lock| is_on_file(lock))
                .count()
                == 2
        });
        std::fs::write(&file, format!("{:#}", state(2))).unwrap();
        std::fs::remove_dir(&lock).unwrap();
        install.join().unwrap()
    });
    let written = json_of(&file);
    assert!(written["count"] == 2 && written["mcpServers"]["mux"].is_object() && !lock.exists());
    assert_mentions(&said, &["/my/app alone: db"]);
}

#[test]
fn any_other_file_is_served_by_its_path() {
    let sandbox = Sandbox::new();
    let entries = json!({"a": sandbox.server("a", Spec::default()).entry()});
    let file = write_servers(&sandbox, "work/kiro.json", entries.clone());
    let said = sandbox
        .run(&[&IMPORT[..], &["--file", "kiro.json"]].concat())
        .exits(0)
        .stderr;
    assert_mentions(&said, &["trunkline uninstall --file"]);
    assert_eq!(launch(&sandbox, &file).echo("a_echo", "hi").text(), "hi");

    let mut moved = servers(&file);
    moved["mux"]["command"] = json!(sandbox.path("gone/trunkline"));
    write_servers(&sandbox, "work/kiro.json", moved);
    let found = sandbox.run(&["doctor"]).exits(1).stdout;
    assert_mentions(&found, &["no longer is", "trunkline install --file"]);
    sandbox
        .run(&["uninstall", "--file", "kiro.json", "--yes"])
        .exits(0);
    assert_eq!(servers(&file), entries);
}

#[test]
fn claude_codes_servers_for_one_folder_move_to_that_project_and_back() {
    let sandbox = Sandbox::new();
    let entry = |id| sandbox.server(id, Spec::default()).entry();
    let folder = sandbox.path("work").to_string_lossy().replace('\\', "/");
    let projects = json!({&folder: {"mcpServers": {"db": entry("db")}}, "/other": {"mcpServers": {"db": {"command": "x"}}}});
    let (file, _) = write_host(
        &sandbox,
        "claude-code",
        json!({"a": entry("a")}),
        json!({"projects": projects}),
    );
    import_from(&sandbox, "claude-code");
    let with_users = json_of(&file);
    sandbox
        .run(&[&IMPORT[..], &["claude-code", "--project"]].concat())
        .exits(0);
    let part = &json_of(&file)["projects"][&folder]["mcpServers"];
    assert!(part.get("db").is_none() && sandbox.files("work").is_empty());
    assert_eq!(ids(sandbox.config_file()), ["a"]);
    let mut host = launch_entry(&sandbox, &part["mux"]);
    for tool in ["a_echo", "db_echo"] {
        assert_eq!(host.echo(tool, "hi").text(), "hi");
    }
    host.finish();
    sandbox
        .run(&["uninstall", "--all", "--project", "--yes"])
        .exits(0);
    assert_eq!(json_of(&file), with_users);
    sandbox.run(&["uninstall", "claude-code", "--yes"]).exits(0);
    assert_eq!(
        (servers(&file), ids(sandbox.config_file())),
        (json!({"a": entry("a")}), vec![])
    );
}

#[test]
fn a_file_in_another_format_needs_its_host_named() {
    let sandbox = Sandbox::new();
    for (name, text, host) in [
        (
            "mcp.json",
            r#"{"servers": {"a": {"command": "x"}}}"#,
            "vscode",
        ),
        (
            "other.json",
            r#"{"mcp": {"a": {"command": ["x"]}}}"#,
            "opencode",
        ),
        ("opencode.json", "{}", "opencode"),
        ("config.toml", "", "codex"),
        ("bare-mcp.json", r#"{"a": {"command": "x"}}"#, "HOST"),
        ("amp.json", r#"{"amp.mcpServers": {}}"#, "HOST"),
    ] {
        let file = sandbox.write(&format!("work/{name}"), text);
        let said = sandbox
            .run(&[&IMPORT[..], &["--file", name]].concat())
            .exits(2)
            .stderr;
        assert_mentions(&said, &[&format!("install {host} --file")]);
        assert_eq!(read(file), text);
    }
}

#[test]
fn any_hosts_safeguard_keeps_a_server_in_an_unknown_hosts_file() {
    let sandbox = Sandbox::new();
    let entry = sandbox
        .server("a", Spec::default())
        .entry_with(json!({"headersHelper": "get-token"}));
    let file = write_servers(&sandbox, "work/fork.json", json!({"a": entry}));
    let said = import_from(&sandbox, "--file=fork.json");
    assert_mentions(&said, &["a stays", "headersHelper"]);
    assert_eq!(servers(file)["a"], entry);
}

#[test]
fn windsurfs_older_file_keeps_its_key_for_an_address() {
    let sandbox = Sandbox::new();
    let file = write_servers(
        &sandbox,
        "home/.codeium/windsurf/mcp_config.json",
        json!({}),
    );
    sandbox.run(&["install", "windsurf", "--yes"]).exits(0);
    let url = "https://example.com/mcp";
    sandbox.set_entry("far", json!({"url": url}));
    sandbox.run(&["uninstall", "windsurf", "--yes"]).exits(0);
    assert_eq!(servers(file), json!({"far": {"serverUrl": url}}));
}
