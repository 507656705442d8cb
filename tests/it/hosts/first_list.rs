//! The first list, which some hosts never ask for again.

use super::*;

fn named(tools: &[&str]) -> Spec {
    Spec::default().with_tools(tools)
}

/// Returns once the live list is in the cache.
fn list_in(sandbox: &Sandbox, folder: &str, capabilities: &Value, tool: &str) {
    let mut host = serve_in(sandbox, folder, Era::Legacy);
    host.capabilities = capabilities.clone();
    let mut host = host.initialized();
    host.wait_for_tool(&format!("a_{tool}"));
    let read = |file: std::path::PathBuf| std::fs::read_to_string(file).unwrap_or_default();
    wait_for("the cache", || {
        let files = sandbox.files("trunkline/cache/catalog");
        let own = files.iter().find(|&file| read(file.clone()).contains(tool));
        own.is_some_and(|own| {
            let key = own.file_stem().unwrap().to_str().unwrap();
            let pointers = files
                .iter()
                .filter(|&file| read(file.clone()).contains(key));
            pointers.count() == 2
        })
    });
    host.finish();
}

#[test]
fn a_new_folder_or_host_gets_the_nearest_listing_until_the_live_one_comes() {
    let sandbox = Sandbox::new();
    let (sampling, plain) = (json!({"sampling": {}}), json!({}));
    let server = sandbox.add("a", named(&["sampled"]));
    list_in(&sandbox, "one", &sampling, "sampled");
    server.set(named(&["latest"]));
    list_in(&sandbox, "two", &plain, "latest");

    server.set(gated(named(&["live"])));
    let hosts = [(sampling, "a_sampled"), (json!({"roots": {}}), "a_latest")].map(|(own, tool)| {
        let mut host = serve_in(&sandbox, "new", Era::Legacy);
        host.capabilities = own;
        let mut host = host.initialized();
        assert_eq!(host.names("tools"), [tool]);
        host
    });
    sandbox.open_gate("start");
    for mut host in hosts {
        host.expect("notifications/tools/list_changed");
        assert_eq!(host.names("tools"), ["a_live"]);
    }
}

#[test]
fn every_command_that_lists_a_server_warms_the_cache() {
    for command in [
        &["list"][..],
        &["doctor"],
        &["call", "a_echo", "text=hi"],
        &["approve", "a", "--yes"],
        &["bench", "a", "--calls", "10"],
    ] {
        let sandbox = Sandbox::new();
        let is_pinned = command[0] == "approve";
        let server = sandbox.add_with("a", Spec::default(), json!({"pin": is_pinned}));
        sandbox.run(command).exits(0);
        server.set(gated(named(&["live"])));
        let mut host = serve_in(&sandbox, "new", Era::Legacy).initialized();
        assert_eq!(host.names("tools"), ["a_echo", "a_run"], "{command:?}");
    }
}

#[test]
fn the_first_pins_are_not_taken_from_another_hosts_listing() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", named(&["theirs"]));
    sandbox.run(&["list"]).exits(0);
    server.set(named(&["ours"]));
    sandbox.set_entry("a", server.entry_with(json!({"pin": true})));
    assert_eq!(sandbox.host().names("tools"), ["a_ours"]);
}

#[test]
fn only_a_host_that_lists_once_waits_for_a_server_that_failed_last_time() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", Spec::default().on_start([Step::Exit(1)]));
    let mut first = sandbox.host();
    assert!(first.names("tools").is_empty());
    let is_cached = |file: &std::path::PathBuf| file.extension().is_some_and(|end| end == "json");
    wait_for("the cache", || {
        (sandbox.files("trunkline/cache/catalog").iter()).any(is_cached)
    });
    first.finish();

    server.set(gated(named(&["mended"])));
    assert!(sandbox.host().names("tools").is_empty());
    let mut host = sandbox.serve(Era::Legacy);
    introduce(&mut host, "qwen-cli-mcp-client-mux");
    let list = host.send("tools/list", json!({}));
    allow_time_for_unwanted_events();
    sandbox.open_gate("start");
    assert_mentions(&host.reply(list).raw, &["a_mended"]);
}

#[test]
fn the_same_command_with_another_cwd_is_another_server() {
    let sandbox = Sandbox::new();
    let server = sandbox.add_with("a", named(&["first"]), json!({"cwd": sandbox.path("home")}));
    sandbox.run(&["list"]).exits(0);
    server.set(named(&["second"]));
    sandbox.set_entry(
        "a",
        server.entry_with(json!({"cwd": sandbox.path("servers")})),
    );
    assert_eq!(sandbox.host().names("tools"), ["a_second"]);
}

#[test]
fn a_lazy_server_is_listed_afresh_for_a_host_of_another_name() {
    let sandbox = Sandbox::new();
    let server = sandbox.add_with("a", named(&["theirs"]), json!({"lazy": true}));
    list_in(
        &sandbox,
        "work",
        &sandbox.serve(Era::Legacy).capabilities,
        "theirs",
    );
    server.set(named(&["ours"]));
    host_named(&sandbox, "another").0.wait_for_tool("a_ours");
}
