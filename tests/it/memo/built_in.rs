//! geek-memo behind the gateway.

use super::*;

#[test]
fn it_is_there_with_no_config_and_touches_nothing_until_used() {
    for era in [Era::Legacy, Era::Modern] {
        let sandbox = Sandbox::new();
        let mut host = sandbox.host_of(era);
        host.wait_for_tool("geek-memo_append_memo");
        assert!(!sandbox.path("trunkline/memo").exists());
        host.call("geek-memo_append_memo", json!({ "entry": "routed" }))
            .text();
        assert!(resource_text(&mut host, "memo://memo").ends_with("- routed\n"));
        let prompt = host.request("prompts/get", json!({ "name": "geek-memo_daily_review" }));
        assert!(prompt.result().to_string().contains("- routed"));
        host.finish();
        assert_eq!(host.stderr(), "");
    }
}

#[test]
fn two_gateways_share_the_configured_folder() {
    let notes = Notes::with_memo("");
    notes
        .0
        .set_entry("geek-memo", json!({ "dir": "~/my notes 笔记" }));
    let (mut ours, mut theirs) = (notes.0.host(), notes.0.host());
    resource_text(&mut ours, "memo://memo");
    ours.request("resources/subscribe", json!({ "uri": "memo://memo" }))
        .result();
    theirs
        .call("geek-memo_append_memo", json!({ "entry": "theirs" }))
        .text();
    assert_eq!(
        ours.expect("notifications/resources/updated")["params"]["uri"],
        "memo://memo"
    );
    ours.call("geek-memo_rewrite_memo", json!({ "new_content": "stale" }))
        .failure();
    assert_eq!(notes.memo(), "- theirs\n");
}

#[test]
fn an_entry_with_its_own_command_replaces_it() {
    let sandbox = Sandbox::new();
    sandbox.add("geek-memo", Spec::default());
    let mut host = sandbox.host();
    assert_eq!(host.echo("geek-memo_echo", "mine").text(), "mine");
    assert_eq!(
        host.call("geek-memo_read_memo", json!({})).error_code(),
        -32602
    );
}
