//! `--all`, and several hosts' servers in one config.

use super::*;

#[test]
fn all_finds_the_hosts_that_are_there_and_goes_on_past_a_broken_one() {
    let sandbox = Sandbox::new();
    assert_mentions(
        &sandbox.run(&["install", "--all", "--yes"]).exits(1).stderr,
        &["no host was found"],
    );
    let broken = sandbox.write(CURSOR, "{ oops");
    let others = [sandbox.write("home/.codex/auth.json", "{}"), broken];
    let claude = sandbox.write("home/.claude.json", "{}");
    assert_mentions(
        &sandbox.run(&["install", "--all", "--yes"]).exits(1).stderr,
        &["not valid JSON"],
    );
    let named = sandbox.path("home/other.json");
    sandbox
        .run(&["install", "--file", "~/other.json", "--yes"])
        .exits(0);
    let installed = [claude, sandbox.path(CODEX), named];
    let mut expected = [&others[..], &installed].concat();
    expected.sort();
    assert_eq!(sandbox.files("home"), expected);
    assert!(installed.iter().all(|file| read(file).contains("mux")));

    sandbox.run(&["uninstall", "--all", "--yes"]).exits(0);
    assert!(installed.iter().all(|file| !read(file).contains("mux")));
}

#[test]
fn the_same_server_is_kept_once_and_a_different_one_of_its_name_stays() {
    let sandbox = Sandbox::new();
    let (a, b) = (
        sandbox.server("a", Spec::default()),
        sandbox.server("b", Spec::default()),
    );
    let cursors = json!({"a": a.entry(), "b": b.entry()});
    let codexs = json!({"a": a.entry_with(json!({"env_vars": ["PASSED"]}))});
    let opencodes = json!({
        "a": {"type": "local", "command": a.command_line(), "enabled": true},
        "b": {"type": "local", "command": b.command_line(), "environment": {"MODE": "other"}},
        "c": {"type": "local", "command": b.command_line(), "environment": {"KEY": "{env:LATE_KEY}"}},
    });
    let files = [
        ("cursor", &cursors),
        ("codex", &codexs),
        ("opencode", &opencodes),
    ]
    .map(|(host, entries)| write_host(&sandbox, host, entries.clone(), json!({})));
    let now = || {
        files
            .each_ref()
            .map(|(file, section)| servers_in(file, section))
    };
    let said = run_with(
        &sandbox,
        &[&IMPORT[..], &["--all"]].concat(),
        &[("LATE_KEY", "1")],
    )
    .exits(0)
    .stderr;
    assert_mentions(&said, &["already has the same a", "b stays in opencode"]);
    assert_eq!(ids(sandbox.config_file()), ["a", "b", "c"]);
    assert_eq!(servers(sandbox.config_file())["a"], a.entry());
    let left = now().map(|servers| Vec::from_iter(servers.as_object().unwrap().keys().cloned()));
    assert_eq!(left, [vec!["mux"], vec!["mux"], vec!["b", "mux"]]);
    assert_eq!(now()[1]["mux"]["env_vars"], json!(["PASSED", "LATE_KEY"]));

    sandbox.run(&["uninstall", "--all", "--yes"]).exits(0);
    let [cursor, codex, opencode] = now();
    assert_eq!(
        (&cursor["a"], &codex["a"], opencode),
        (&cursors["a"], &codexs["a"], opencodes)
    );
}

#[test]
fn uninstalling_all_gives_each_host_its_own_servers_and_the_added_ones() {
    let sandbox = Sandbox::new();
    let entry = sandbox.server("a", Spec::default()).entry();
    let cursor = write_servers(&sandbox, CURSOR, json!({"a": entry}));
    let gemini = write_servers(&sandbox, GEMINI, json!({"b": entry}));
    import_from(&sandbox, "--all");
    sandbox.set_entry("added", entry);
    sandbox.run(&["uninstall", "--all", "--yes"]).exits(0);
    assert_eq!([ids(cursor), ids(gemini)], [["a", "added"], ["b", "added"]]);
    assert_eq!(ids(sandbox.config_file()), ["added"]);
    assert!(sandbox.files("trunkline/installs").is_empty());
}

#[test]
fn the_last_host_to_leave_takes_every_imported_server_out() {
    let sandbox = Sandbox::new();
    let entry = sandbox.server("a", Spec::default()).entry();
    write_servers(&sandbox, CURSOR, json!({"a": entry}));
    write_servers(&sandbox, GEMINI, json!({}));
    import_from(&sandbox, "--all");
    for host in ["cursor", "gemini"] {
        assert_eq!(ids(sandbox.config_file()), ["a"]);
        sandbox.run(&["uninstall", host, "--yes"]).exits(0);
    }
    assert!(ids(sandbox.config_file()).is_empty());
}
