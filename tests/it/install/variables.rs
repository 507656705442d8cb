//! Our entry asks a host for the variables that it would keep back.

use super::*;

#[test]
fn codex_is_asked_for_each_variable_that_the_servers_use() {
    let sandbox = Sandbox::new();
    sandbox.write("trunkline/a.env", "FROM_FILE=1");
    let env = json!({"OWN": "${FIRST:-${SECOND}}", "H": "${HOME}"});
    let args = ["${OWN}", "${FROM_FILE}", "${userHome}", "$${TEXT}"];
    sandbox.set_entry(
        "a",
        json!({"command": "x", "args": args, "env": env, "envFile": "a.env"}),
    );
    sandbox.set_entry(
        "far",
        json!({"url": "https://example.com", "bearer_token_env_var": "BEARER"}),
    );
    sandbox.set_entry("off", json!({"command": "${OFF}", "disabled": true}));
    let entry = sandbox
        .server("b", Spec::default())
        .entry_with(json!({"env_vars": ["PASSED"]}));
    let (file, section) = write_host(&sandbox, "codex", json!({"b": entry}), json!({}));
    let variables = [("NO_PROXY", "localhost"), ("BEARER", "c0rrect-h0rse")];
    let said = run_with(&sandbox, &[&IMPORT[..], &["codex"]].concat(), &variables)
        .exits(0)
        .stderr;
    assert!(!said.contains("warning"), "{said}");
    assert_eq!(
        servers_in(&file, section)["mux"]["env_vars"],
        json!(["BEARER", "FIRST", "NO_PROXY", "PASSED", "SECOND"])
    );
    assert!(!read(file).contains("h0rse"));
}

#[test]
fn other_hosts_get_a_reference_for_what_they_keep_back() {
    for (host, forwarded) in [
        (
            "gemini",
            json!({"GITHUB_TOKEN": "${GITHUB_TOKEN:-}", "MY_KEY": "${MY_KEY:-}"}),
        ),
        ("copilot", json!({"GITHUB_TOKEN": "${GITHUB_TOKEN:-}"})),
        ("qwen", json!({})),
    ] {
        let sandbox = Sandbox::new();
        sandbox.set_entry(
            "a",
            json!({"command": "x", "args": ["${GITHUB_TOKEN}", "${env:MY_KEY}"]}),
        );
        let printed = run_with(
            &sandbox,
            &["install", host, "--print"],
            &[("MY_KEY", "c0rrect-h0rse")],
        );
        let env = merged(
            forwarded,
            json!({"TRUNKLINE_HOME": sandbox.path("trunkline")}),
        );
        assert_eq!(printed.exits(0).json()["mcpServers"]["mux"]["env"], env);
    }
}

#[test]
fn doctor_says_when_the_entry_is_out_of_date_and_install_updates_it() {
    let sandbox = Sandbox::new();
    let mine = json!({"command": "trunkline", "args": ["serve"], "env_vars": ["MINE"]});
    let (file, section) = write_host(&sandbox, "codex", json!({"mux": mine}), json!({}));
    let doctor = || run_with(&sandbox, &["doctor"], &[("NEW_KEY", "1")]).stdout;
    sandbox.run(&["install", "codex", "--yes"]).exits(0);
    assert!(!doctor().contains("out of date"));
    sandbox.add_with("a", Spec::default(), json!({"env": {"KEY": "${NEW_KEY}"}}));
    assert_mentions(
        &doctor(),
        &[
            "Codex is out of date",
            "NEW_KEY",
            "`trunkline install codex`",
        ],
    );
    sandbox.run(&["install", "codex", "--yes"]).exits(0);
    assert_eq!(
        servers_in(&file, section)["mux"]["env_vars"],
        json!(["MINE", "NEW_KEY"])
    );
    assert!(!doctor().contains("out of date"));
}

#[test]
fn add_says_when_a_host_will_keep_back_the_new_servers_variable() {
    let sandbox = Sandbox::new();
    sandbox.run(&["install", "codex", "--yes"]).exits(0);
    let [program, spec] = sandbox.server("a", Spec::default()).command_line();
    let args = ["add", "a", "--env", "NEW_KEY", "--", &program, &spec];
    let added = run_with(&sandbox, &args, &[("NEW_KEY", "1")]).exits(0);
    assert_mentions(&added.stderr, &["NEW_KEY", "`trunkline install codex`"]);
}
