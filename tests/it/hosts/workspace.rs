//! A host that starts the gateway in the home folder, and names the project through its roots.

use std::path::Path;

use super::*;

fn answer_roots(host: &mut Host, folders: &[&Path]) {
    let root = |folder| json!({"uri": url::Url::from_file_path(folder).unwrap().as_str()});
    let request = host.expect("roots/list");
    let roots = Vec::from_iter(folders.iter().map(root));
    host.answer(&request, json!({"roots": roots}));
}

fn with_folder(sandbox: &Sandbox, id: &str, value: &str) -> TestServer {
    sandbox.add_with(id, Spec::default(), json!({"env": {"FOLDER": value}}))
}

fn folders(server: &TestServer) -> Vec<std::path::PathBuf> {
    let launches = server.launches().into_iter();
    launches.map(|it| it.env["FOLDER"].clone().into()).collect()
}

#[test]
fn what_depends_on_the_workspace_waits_for_the_roots_and_follows_them() {
    let sandbox = Sandbox::new();
    let [first, second] = ["我的 project", "other"].map(|name| sandbox.path(name));
    for folder in [&first, &second] {
        std::fs::create_dir(folder).unwrap();
    }
    let needs = with_folder(&sandbox, "needs", "${workspaceFolder}");
    let prefers = with_folder(&sandbox, "prefers", "${workspaceFolder:-none}");
    let mut host = serve_in(&sandbox, "home", Era::Legacy).initialized();
    let (list, call) = (
        host.send("tools/list", json!({})),
        host.start("needs_run", []),
    );
    answer_roots(&mut host, &[&sandbox.path("gone"), &first, &second]);
    assert_mentions(&host.reply(list).raw, &["needs_echo", "prefers_echo"]);
    assert_eq!(host.reply(call).text(), "done");
    assert_eq!([folders(&needs), folders(&prefers)], [[&*first], [&*first]]);
    assert_eq!(host.status().structured()["workspace"], json!(first));
    assert!(
        !host.stderr().contains("workspaceFolder"),
        "{}",
        host.stderr()
    );

    host.notify("notifications/roots/list_changed", json!({}));
    answer_roots(&mut host, &[&second]);
    wait_for("a new launch", || folders(&needs) == [&*first, &*second]);
    host.finish();
    let runs = sandbox.run(&["transcript", "list", "--json"]).json();
    assert_mentions(&runs.to_string(), &[&json!(first).to_string()]);
}

#[test]
fn a_host_that_is_silent_holds_them_up_only_briefly_and_a_late_answer_counts() {
    let sandbox = Sandbox::new();
    with_folder(&sandbox, "needs", "${workspaceFolder}");
    sandbox.add("free", Spec::default());
    let mut host = serve_in(&sandbox, "home", Era::Legacy).initialized();
    assert_eq!(host.names("tools"), ["free_echo", "free_run"]);
    assert_mentions(&host.echo("needs_echo", "hi").failure(), &["no project"]);
    answer_roots(&mut host, &[&sandbox.path("work")]);
    host.wait_for_tool("needs_echo");
}

#[test]
fn the_host_is_not_asked_if_it_has_no_roots_or_the_workspace_is_known() {
    let sandbox = Sandbox::new();
    with_folder(&sandbox, "a", "${workspaceFolder:-none}");
    for (folder, capabilities) in [("home", json!({})), ("work", json!({"roots": {}}))] {
        let mut host = serve_in(&sandbox, folder, Era::Legacy);
        host.capabilities = capabilities;
        let mut host = host.initialized();
        assert_eq!(host.echo("a_echo", "hi").text(), "hi");
        assert!(host.take("roots/list").is_empty());
    }
}
