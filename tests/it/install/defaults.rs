//! Defaults and overlays through `install` and `uninstall`.

use super::*;

#[test]
fn an_import_is_proven_with_the_defaults_and_uninstall_names_what_is_lost() {
    let sandbox = Sandbox::new();
    let defaults = json!({"lazy": true, "disabledTools": ["run"], "maxResultBytes": 5000, "env": {"ALL": "default"}});
    sandbox.set_setting("defaults", defaults);
    let server = sandbox.server("a", Spec::default());
    let file = write_servers(&sandbox, CURSOR, json!({"a": server.entry()}));
    assert_mentions(
        &sandbox.run(&IMPORT).exits(0).stderr,
        &["a gets your defaults"],
    );
    assert_eq!(server.launches()[0].env["ALL"], "default");
    sandbox.run(&["disable", "a", "--project"]).exits(0);

    let ran = sandbox.run(&["uninstall", "--yes"]).exits(0);
    assert_mentions(
        &ran.stderr,
        &[
            "cannot keep the default \"disabledTools\"",
            "cannot keep the default \"maxResultBytes\"",
            "will no longer get what",
        ],
    );
    assert_eq!(
        servers(&file)["a"],
        server.entry_with(json!({"env": {"ALL": "default"}}))
    );
}

#[test]
fn a_host_gets_the_filters_that_it_can_keep_and_is_asked_for_a_projects_variables() {
    let sandbox = Sandbox::new();
    sandbox.set_setting("defaults", json!({"disabledTools": ["run"]}));
    sandbox.add_with("a", Spec::default(), json!({"disabledTools": ["echo"]}));
    sandbox
        .run(&["set", "a", "env.K=${PROJECT_KEY:-}", "--project"])
        .exits(0);
    sandbox.run(&["install", "codex", "--yes"]).exits(0);
    let entries = || servers_in(&sandbox.path(CODEX), "mcp_servers");
    assert_eq!(entries()["mux"]["env_vars"], json!(["PROJECT_KEY"]));
    sandbox.run(&["uninstall", "codex", "--yes"]).exits(0);
    assert_eq!(entries()["a"]["disabled_tools"], json!(["run", "echo"]));
}
