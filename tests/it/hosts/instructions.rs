//! Servers' instructions, which a host takes once.

use super::*;

#[test]
fn discover_has_the_cached_instructions_and_launches_nothing() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", Spec::default().with_instructions("Be brief."));
    sandbox.run(&["list"]).exits(0);
    let mut host = serve_in(&sandbox, "new", Era::Modern);
    let id = introduce(&mut host, "any");
    assert_mentions(&instructions_in(&host.reply(id)), &["## a", "Be brief."]);
    host.finish();
    assert_eq!(server.launches().len(), 1);
}

#[test]
fn with_nothing_cached_discover_waits_only_for_a_host_that_lists_once() {
    let sandbox = Sandbox::new();
    let server = sandbox.add("a", gated(Spec::default().with_instructions("Be brief.")));
    let mut other = sandbox.serve(Era::Modern);
    let id = introduce(&mut other, "any");
    assert_eq!(instructions_in(&other.reply(id)), "");
    assert!(server.launches().is_empty());

    let mut codex = sandbox.serve(Era::Modern);
    let id = introduce(&mut codex, CODEX);
    server.pid();
    sandbox.open_gate("start");
    assert_mentions(&instructions_in(&codex.reply(id)), &["Be brief."]);
    assert_eq!(codex.names("tools"), ["a_echo", "a_run"]);
}

#[test]
fn each_server_has_a_share_of_the_hosts_budget_and_the_status_has_the_rest() {
    let sandbox = Sandbox::new();
    for id in ["a", "b", "c"] {
        let text = format!("BEGIN-{id} {}token=END-{id}", "word ".repeat(900));
        sandbox.add(id, Spec::default().with_instructions(&text));
    }
    sandbox.run(&["list"]).exits(0);
    let ends = ["END-a", "END-b", "END-c"];

    let (mut host, cut) = host_named(&sandbox, "claude-code");
    assert!(cut.chars().count() <= 2048 && !cut.contains("END"));
    assert_mentions(&cut, &["BEGIN-a", "BEGIN-b", "BEGIN-c", "trunkline_status"]);
    assert_mentions(&host.status().text(), &ends);

    let (mut host, whole) = host_named(&sandbox, "any");
    assert_mentions(&whole, &ends);
    assert!(!host.status().text().contains("END"));
}
