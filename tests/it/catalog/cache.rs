use super::*;

fn gated(tools: &[&str]) -> Spec {
    named(tools).on_start([Step::wait_for("start")])
}

#[test]
fn a_warm_cache_lists_at_once_and_the_live_list_takes_over() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", named(&["kept", "gone"]).with_prompt("p"));
    warm_up(&sandbox);
    server.set(gated(&["kept", "new"]));
    let mut host = sandbox.host();
    assert_eq!(host.names("tools"), ["a_kept", "a_gone"]);
    assert_eq!(host.names("prompts"), ["a_p"]);
    let [kept, gone] = ["a_kept", "a_gone"].map(|name| host.start(name, []));
    sandbox.open_gate("start");
    assert_eq!(host.reply(kept).structured()["tool"], "kept");
    assert!(is_refused(&host.reply(gone)));
    host.expect("notifications/tools/list_changed");
    assert_eq!(host.names("tools"), ["a_kept", "a_new"]);
    assert_eq!(server.received("tools/call").len(), 1);
}

#[test]
fn the_entry_the_folder_and_the_hosts_capabilities_each_have_their_own_cache() {
    let sandbox = Sandbox::new();
    let server = sandbox.add_with("a", named(&["first"]), json!({"lazy": true}));
    warm_up(&sandbox);
    server.set(named(&["second"]));
    sandbox.set_entry("a", server.entry_with(json!({"lazy": true, "prefix": "b"})));
    assert_eq!(sandbox.host().names("tools"), ["b_first"]);

    // Even a lazy server is started, to learn its lists for this folder or host.
    let mut elsewhere = sandbox.trunkline(&["serve"]);
    let host = Host::spawn(elsewhere.current_dir(sandbox.path("servers")), Era::Legacy);
    host.initialized().wait_for_tool("b_second");

    server.set(named(&["third"]));
    let mut host = sandbox.serve(Era::Legacy);
    host.capabilities = json!({"sampling": {}});
    host.initialized().wait_for_tool("b_third");
    assert_eq!(sandbox.host().names("tools"), ["b_first"]);

    sandbox.set_entry(
        "a",
        server.entry_with(json!({"lazy": true, "env": {"MODE": "full"}})),
    );
    assert_eq!(sandbox.host().names("tools"), ["a_third"]);
}

#[test]
fn a_damaged_cache_is_ignored() {
    let sandbox = Sandbox::new();
    let server = sandbox.add_with("a", named(&["old"]), json!({"lazy": true}));
    warm_up(&sandbox);
    server.set(named(&["new"]));
    for file in sandbox.files("trunkline/cache") {
        let text = std::fs::read(&file).unwrap();
        std::fs::write(&file, &text[..text.len() / 2]).unwrap();
    }
    assert_eq!(sandbox.host().names("tools"), ["a_new"]);
}

#[test]
fn a_secret_in_a_definition_reaches_neither_the_cache_nor_the_pins() {
    const SECRET: &str = "c0rrect-h0rse-battery";
    let sandbox = Sandbox::new();
    let spec = with_definitions([described("query", &format!("Queries with {SECRET}"))])
        .with_instructions(SECRET);
    let server = sandbox.add_with(
        "a",
        spec,
        json!({"env": {"API_TOKEN": SECRET}, "pin": true, "lazy": true}),
    );
    warm_up(&sandbox);
    let kept = [
        sandbox.files("trunkline/cache"),
        sandbox.files("trunkline/pins"),
    ]
    .concat();
    let texts = Vec::from_iter(
        kept.iter()
            .map(|file| std::fs::read_to_string(file).unwrap()),
    );
    assert_eq!(
        texts
            .iter()
            .filter(|text| text.contains("Queries with"))
            .count(),
        2
    );
    assert!(texts.iter().all(|text| !text.contains(SECRET)));

    let mut host = sandbox.host();
    assert_eq!(host.names("tools"), ["a_query"]);
    assert_eq!(server.launches().len(), 1);
    assert_eq!(reached(&mut host, "a_query"), "a/query");
}
