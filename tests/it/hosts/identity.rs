//! Who the host is: for servers, and for our own messages.

use super::*;

#[test]
fn a_server_of_either_era_is_told_the_hosts_name_also_by_later_commands() {
    let sandbox = Sandbox::new();
    let legacy = sandbox.add("old", Spec::default());
    let keys = json!({"protocol": "modern"});
    let modern = sandbox.add_with("new", Spec::of(Era::Modern), keys);
    sandbox.run(&["doctor"]).exits(0);
    let told = |count| legacy.wait_for("initialize", count)["params"]["clientInfo"].clone();
    assert_eq!(told(1)["name"], "trunkline");

    let (mut host, _) = host_named(&sandbox, "cursor-vscode");
    host.echo("new_echo", "hi").text();
    assert_eq!(told(2), info("cursor-vscode"));
    let call = modern.wait_for("tools/call", 1);
    assert_eq!(call["params"]["_meta"][CLIENT_INFO], info("cursor-vscode"));
    let remembered = sandbox.path("trunkline/cache/last-client-info.json");
    wait_for("the host to be remembered", || remembered.exists());
    host.finish();

    sandbox.run(&["doctor"]).exits(0);
    assert_eq!(told(3), info("cursor-vscode"));
}

#[test]
fn a_legacy_server_is_told_a_modern_hosts_name() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", Spec::default());
    let mut host = sandbox.serve(Era::Modern);
    host.request("tools/list", json!({"_meta": {CLIENT_INFO: info("new")}}));
    let told = server.wait_for("initialize", 1);
    assert_eq!(told["params"]["clientInfo"], info("new"));
}

#[test]
fn an_unset_variable_is_put_down_to_a_host_that_strips_them_and_to_no_other() {
    let sandbox = Sandbox::new();
    sandbox.add_with("a", Spec::default(), json!({"env": {"KEY": "${MY_TOKEN}"}}));
    for (name, parts) in [
        (
            "claude-ai",
            &["Claude Desktop passes on", "hint: put NAME"][..],
        ),
        ("opencode", &["MY_TOKEN is not set", "profile"]),
        (
            "gemini-cli-mcp-client",
            &["Gemini CLI removes", "install gemini"],
        ),
        (
            CODEX,
            &["MY_TOKEN", "Codex passes on only", "install codex"],
        ),
    ] {
        let (mut host, _) = host_named(&sandbox, name);
        assert_mentions(&host.echo("a_echo", "hi").failure(), parts);
        host.finish();
    }
    let listed = sandbox.run(&["list"]);
    let text = listed.stdout + &listed.stderr;
    assert!(
        text.contains("MY_TOKEN") && !text.contains("Codex"),
        "{text}"
    );
}
