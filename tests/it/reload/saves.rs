//! However an editor saves, and whatever it leaves in the file.

use serde_json::json;

use super::running;
use crate::support::*;

const CONFIG: &str = "trunkline/config.json";

fn config_of(sandbox: &Sandbox, ids: &[&str]) -> String {
    let mut config = json!({"mcpServers": {}});
    for id in ids {
        config["mcpServers"][id] = sandbox.server(id, Spec::default()).entry();
    }
    config.to_string()
}

#[test]
fn a_save_in_place_by_rename_or_after_moving_the_old_file_away_is_noticed() {
    let (sandbox, a, mut host) = running(Spec::default());
    let file = sandbox.config_file();
    sandbox.write(CONFIG, config_of(&sandbox, &["a", "in-place"]));
    host.wait_for_tool("in-place_echo");
    save_by_rename(&file, config_of(&sandbox, &["a", "renamed"]));
    host.wait_for_tool("renamed_echo");
    std::fs::rename(&file, file.with_extension("json~")).unwrap();
    sandbox.write(CONFIG, config_of(&sandbox, &["a", "vim"]));
    host.wait_for_tool("vim_echo");
    assert_eq!(a.launches().len(), 1);
}

#[test]
#[cfg(unix)]
fn a_save_of_a_symlinks_target_is_noticed() {
    let sandbox = Sandbox::new();
    let target = sandbox.write("home/dotfiles/mcp.json", config_of(&sandbox, &["a"]));
    std::os::unix::fs::symlink(&target, sandbox.config_file()).unwrap();
    let mut host = sandbox.host();
    host.wait_for_tool("a_echo");
    save_by_rename(&target, config_of(&sandbox, &["a", "b"]));
    host.wait_for_tool("b_echo");
}

#[test]
#[cfg(unix)]
fn a_link_anywhere_on_the_way_may_be_repointed() {
    let sandbox = Sandbox::new();
    let link = |name: &str, target: &str| {
        std::os::unix::fs::symlink(sandbox.path(target), sandbox.path("new link")).unwrap();
        std::fs::rename(sandbox.path("new link"), sandbox.path(name)).unwrap();
    };
    for id in ["a", "b", "c"] {
        sandbox.write(&format!("home/{id}/mcp.json"), config_of(&sandbox, &[id]));
    }
    link("home/current", "home/a");
    link("work/middle.json", "home/current/mcp.json");
    link(CONFIG, "work/middle.json");
    let mut host = sandbox.host();
    host.wait_for_tool("a_echo");
    link("home/current", "home/b");
    host.wait_for_tool("b_echo");
    link("work/middle.json", "home/c/mcp.json");
    host.wait_for_tool("c_echo");
    sandbox.write("home/c/mcp.json", config_of(&sandbox, &["d"]));
    host.wait_for_tool("d_echo");
}

#[test]
fn a_config_that_is_made_later_is_noticed() {
    let sandbox = Sandbox::new();
    let mut host = sandbox.host();
    assert!(host.names("tools").is_empty());
    sandbox.add("a", Spec::default());
    host.wait_for_tool("a_echo");
}

#[test]
fn each_of_several_config_files_is_watched() {
    let sandbox = Sandbox::new();
    let user = sandbox.write("home/user.json", config_of(&sandbox, &["a"]));
    let project = sandbox.write("work/project.json", config_of(&sandbox, &["b"]));
    let mut command = sandbox.trunkline(&["serve"]);
    command
        .arg("--config")
        .arg(&user)
        .args(["--config", "project.json"]);
    let mut host = Host::spawn(&mut command, Era::Legacy).initialized();
    host.wait_for_tool("b_echo");
    save_by_rename(&project, config_of(&sandbox, &["b", "c"]));
    host.wait_for_tool("c_echo");
    save_by_rename(&user, config_of(&sandbox, &["d"]));
    host.wait_for_tool("d_echo");
    assert!(!host.names("tools").contains(&"a_echo".to_owned()));
}

#[test]
fn a_file_that_is_broken_empty_or_missing_leaves_servers_alone_and_is_reported() {
    for contents in [Some("{\"mcpServers\": {\n oops"), Some(""), None] {
        let (sandbox, server, mut host) = running(Spec::default());
        match contents {
            Some(contents) => save_by_rename(&sandbox.config_file(), contents),
            None => std::fs::remove_file(sandbox.config_file()).unwrap(),
        }
        host.wait_for_stderr("config.json");
        assert_mentions(
            &host.status().structured()["problems"].to_string(),
            &["config.json"],
        );
        assert_eq!(host.echo("a_echo", "alone").text(), "alone");

        sandbox.write(CONFIG, config_of(&sandbox, &["a", "b"]));
        host.wait_for_tool("b_echo");
        assert_eq!(host.status().structured()["problems"], json!([]));
        assert_eq!(server.launches().len(), 1);
    }
}

#[test]
fn an_entry_that_has_become_invalid_leaves_its_server_alone_and_is_reported() {
    let (sandbox, server, mut host) = running(Spec::default());
    sandbox.set_entry(
        "a",
        server.entry_with(json!({"env": {"KEY": "${NO_SUCH_VARIABLE}"}})),
    );
    sandbox.add("b", Spec::default());
    host.wait_for_tool("b_echo");
    host.wait_for_stderr("NO_SUCH_VARIABLE");
    assert_mentions(&host.status().text(), &["NO_SUCH_VARIABLE"]);
    assert_eq!(host.echo("a_echo", "alone").text(), "alone");
    assert_eq!(server.launches().len(), 1);
}
