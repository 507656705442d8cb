//! A save succeeds while another program has the file open.

use std::fs;

use serde_json::json;

use crate::remote::mock::{AuthorizationServer, Mock, Style};
use crate::support::*;

const MEMO: &str = "trunkline/memo/memo.md";

fn start_append(host: &mut Host, entry: &str) -> u64 {
    let call = json!({"name": "geek-memo_append_memo", "arguments": {"entry": entry}});
    host.send("tools/call", call)
}

#[test]
fn all_appends_from_two_gateways_land() {
    let sandbox = Sandbox::new();
    let memo = sandbox.write(MEMO, "");
    let mut hosts = [sandbox.host(), sandbox.host()];
    let calls = Vec::from_iter((0..200).map(|n| start_append(&mut hosts[n % 2], &n.to_string())));
    let replies = calls
        .iter()
        .enumerate()
        .map(|(n, id)| hosts[n % 2].reply(id));
    assert_eq!(replies.filter(|reply| reply.is_tool_error()).count(), 0);
    assert_eq!(fs::read_to_string(memo).unwrap().lines().count(), 200);
}

#[test]
fn a_memo_that_stays_open_is_made_shorter_in_place() {
    let sandbox = Sandbox::new();
    let memo = sandbox.write(MEMO, "a long old text\n");
    let _viewer = hold_open(&memo, Sharing::ReadAndWrite);
    sandbox
        .run(&["call", "geek-memo_rewrite_memo", "new_content=new"])
        .exits(0);
    assert_eq!(fs::read_to_string(&memo).unwrap(), "new");
    assert_eq!(
        sandbox.files("trunkline/memo").len(),
        2,
        "no temporary file"
    );
}

#[test]
fn an_append_waits_for_a_program_that_shares_nothing_and_fails_cleanly_if_it_stays() {
    let sandbox = Sandbox::new();
    let memo = sandbox.write(MEMO, "");
    let mut host = sandbox.host();
    host.wait_for_tool("geek-memo_append_memo");
    let scanner = hold_open(&memo, Sharing::Nothing);
    let refused = start_append(&mut host, "refused");
    assert_mentions(&host.reply(refused).failure(), &["memo.md", "os error 32"]);

    let waiting = start_append(&mut host, "waited");
    allow_time_for_unwanted_events();
    drop(scanner);
    host.reply(waiting).text();
    assert_eq!(fs::read_to_string(memo).unwrap(), "- waited\n");
}

#[test]
fn a_config_that_stays_open_is_edited_and_reloaded() {
    let sandbox = Sandbox::new();
    sandbox.add_with("a", Spec::default(), json!({"disabled": true}));
    let mut host = sandbox.host();
    let _viewer = hold_open(&sandbox.config_file(), Sharing::ReadAndWrite);
    sandbox.run(&["enable", "a"]).exits(0);
    host.wait_for_tool("a_echo");
}

#[test]
fn a_config_is_read_once_a_program_that_shares_nothing_lets_go() {
    let sandbox = Sandbox::new();
    sandbox.add("a", Spec::default());
    let scanner = hold_open(&sandbox.config_file(), Sharing::Nothing);
    std::thread::scope(|scope| {
        let list = scope.spawn(|| sandbox.run(&["list"]));
        // Long enough for the command to start.
        (0..3).for_each(|_| allow_time_for_unwanted_events());
        drop(scanner);
        assert_mentions(&list.join().unwrap().exits(0).stdout, &["a_echo"]);
    });
}

/// Servers retire a refresh token once it is used, so losing the new one would end the login.
#[test]
fn a_refreshed_login_is_saved_to_a_file_that_stays_open() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(Style::Json));
    let authority = AuthorizationServer::guard(&mock);
    sandbox.set_entry("remote", json!({"url": mock.url()}));
    let file = crate::released::expired_login(&sandbox, &mock, &authority);
    let _viewer = hold_open(&file, Sharing::ReadAndWrite);
    assert_eq!(sandbox.host().echo("remote_echo", "hi").text(), "hi");
    let newest = authority.grants().refresh.clone().unwrap();
    assert_eq!(authority.grants().refreshes, 1);
    assert_mentions(&fs::read_to_string(file).unwrap(), &[&newest]);
}
