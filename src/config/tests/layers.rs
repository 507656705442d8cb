//! Defaults and overlays.

use super::*;

fn layered(folder: &Folder, first: Value, second: Value) -> Config {
    std::fs::create_dir_all(folder.0.path().join("later")).unwrap();
    let files = [("config.json", first), ("later/more.json", second)];
    folder.load(
        files
            .map(|(name, root)| folder.write(name, root.to_string()))
            .into(),
    )
}

fn overlaid(id: &str, entry: Value, overlay: Value) -> Config {
    let root = |entry| json!({"mcpServers": {id: entry}});
    layered(&Folder::new(), root(entry), root(overlay))
}

#[test]
fn an_entry_beats_the_defaults_and_an_overlay_beats_both() {
    let config = layered(
        &Folder::new(),
        json!({
            "mcpServers": {"a": {"command": "x", "lazy": false, "excludeTools": ["own"],
                "environment": {"OWN": "entry", "BOTH": "entry", "GONE": "entry"}}},
            "trunkline": {"defaults": {"lazy": true, "pin": true, "expose": "search",
                "disabledTools": ["first"], "env": {"ALL": "default", "OWN": "default"}}},
        }),
        json!({
            "mcpServers": {"a": {"pin": false, "disabledTools": ["overlay", "own"],
                "env": {"BOTH": "overlay", "GONE": null}}},
            "trunkline": {"defaults": {"lazy": true, "expose": "list", "disabledTools": ["second"]}},
        }),
    );
    let (server, exposure) = (server(&config), &server(&config).exposure);
    assert!(!server.lazy && !exposure.pin && !exposure.search);
    assert_eq!(
        exposure.disabled_tools,
        ["first", "second", "own", "overlay"]
    );
    let env = json!({"ALL": "default", "BOTH": "overlay", "OWN": "entry"});
    assert_eq!(json!(command(&config).env), env);
    assert_eq!(config.warnings, [""; 0]);
}

#[test]
fn a_relative_path_starts_at_the_file_that_has_it() {
    let folder = Folder::new();
    folder.write(".env", "FROM=first");
    let config = layered(
        &folder,
        json!({"trunkline": {"defaults": {"envFile": ".env"}}, "mcpServers": {
            "a": {"command": "x", "cwd": "own"}, "b": {"command": "x", "cwd": "own"}}}),
        json!({"mcpServers": {"a": {"cwd": "${UNSET_HERE:-work}"}, "b": {"lazy": true}, "c": {"command": "x"}}}),
    );
    let seen = |id| match &config.entry(id).unwrap().server().unwrap().launch {
        Launch::Command(command) => (command.cwd.clone(), command.env["FROM"].clone()),
        other => panic!("{other:?}"),
    };
    for (id, cwd) in [("a", Some("later/work")), ("b", Some("own")), ("c", None)] {
        let cwd = cwd.map(|cwd| folder.0.path().join(cwd));
        assert_eq!(seen(id), (cwd, "first".into()));
    }
}

#[test]
fn a_server_takes_only_the_defaults_that_concern_it() {
    let defaults = json!({"expose": "search", "disabledTools": ["write_*"], "cwd": "${UNSET_HERE}",
        "headers": {"x-a": "default", "X-B": "default"}, "prefix": "p", "lazzy": true, "colour": 1});
    let entry = json!({"url": "https://example.com", "headers": {"X-A": "own"}});
    let config =
        read(json!({"mcpServers": {"a": entry}, "trunkline": {"defaults": defaults}}).to_string());
    let Launch::Remote(remote) = &server(&config).launch else {
        panic!()
    };
    assert_eq!(
        json!(remote.headers),
        json!([["X-B", "default"], ["X-A", "own"]])
    );
    let memo = &config.servers().next().unwrap().exposure;
    assert!(!memo.search && memo.disabled_tools == ["write_*"]);
    assert_eq!(
        (&config.entries[0].file, &config.entries[1].prefix),
        (&None, &None)
    );
    assert_eq!(config.warnings.len(), 3, "{:?}", config.warnings);
    for warning in [
        "\"prefix\" is ignored: it belongs",
        "did you mean \"lazy\"",
        "\"colour\" is ignored",
    ] {
        assert_warns(&config, warning);
    }
}

#[test]
fn a_bad_value_stops_the_entries_that_take_it_and_its_place_is_named() {
    let entries = json!({"a": {"command": "x"}, "b": {"command": "x", "lazy": true}});
    let config = read(
        json!({"mcpServers": entries, "trunkline": {"defaults": {"lazy": "often"}}}).to_string(),
    );
    assert!(
        problem(&config)
            .cause
            .starts_with("\"lazy\" must be true or false (see \"defaults\" in ")
    );
    assert_eq!(config.servers().count(), 2);

    for overlay in [
        json!({"expose": "never"}),
        json!({"env": {"K": "${UNSET_HERE}"}}),
    ] {
        let config = overlaid("a", json!({"command": "x"}), overlay);
        assert!(problem(&config).cause.ends_with("more.json)"));
    }
    let config = overlaid(
        "a",
        json!({"command": "x", "disabledTools": "one"}),
        json!({"disabledTools": ["two"]}),
    );
    assert!(problem(&config).cause.contains("must be a list"));
    assert_warns(
        &read(r#"{"trunkline": {"defaults": []}}"#),
        "must be an object",
    );
}

#[test]
fn confirm_adds_up_and_false_takes_back_only_true() {
    for (earlier, later, writes, globs) in [
        (json!(true), json!(["b"]), true, &["b"][..]),
        (json!(["a"]), json!(true), true, &["a"]),
        (json!(["a"]), json!(["b"]), false, &["a", "b"]),
        (json!(true), json!([]), true, &[]),
        (json!(false), json!(["b"]), false, &["b"]),
        (json!(true), json!(false), false, &[]),
        (json!([true, "a"]), json!(false), false, &["a"]),
    ] {
        let entry = json!({"command": "x", "confirm": earlier});
        let config = overlaid("a", entry, json!({"confirm": later}));
        let confirm = &config.servers().last().unwrap().exposure.confirm;
        assert!(
            confirm.writes == writes && confirm.globs == globs,
            "{earlier} {later}"
        );
    }
    for (earlier, later) in [
        (json!("false"), json!(["b"])),
        (json!(["a"]), json!("false")),
    ] {
        let entry = json!({"command": "x", "confirm": earlier});
        let config = overlaid("a", entry, json!({"confirm": later}));
        assert!(
            problem(&config)
                .cause
                .contains("must be true, false or a list")
        );
    }
}

#[test]
fn an_overlay_can_enable_in_either_spelling() {
    for overlay in [json!({"disabled": false}), json!({"enabled": true})] {
        let config = overlaid("a", json!({"command": "x", "enabled": false}), overlay);
        assert_eq!(command(&config).program, "x");
    }
}

#[test]
fn what_replaced_an_entry_in_the_first_release_still_does() {
    let entry = json!({"command": "x", "prefix": "p"});
    let config = overlaid("a", entry.clone(), json!({"disabled": true}));
    assert_eq!(
        (&config.entries[1].state, &config.entries[1].prefix),
        (&EntryState::Disabled, &None)
    );
    let config = overlaid("a", entry, json!({"comand": "y", "args": ["z"]}));
    assert!(problem(&config).hint.contains("\"comand\""));
    for later in [json!({"dir": "notes"}), json!({})] {
        let config = overlaid(
            "geek-memo",
            json!({"command": "node", "disabled": true}),
            later,
        );
        assert!(matches!(
            config.servers().next().unwrap().launch,
            Launch::Memo { .. }
        ));
    }
}
