//! A disk that is full for a moment does not end a login. A limit on file size stands in for it.

use rustix::process::{Pid, Resource, getrlimit, prlimit};
use serde_json::json;

use super::login::behind_oauth;
use super::mock::{AuthorizationServer, LoginProcess, Mock, Style};
use crate::support::*;

fn signed_in() -> (Sandbox, Mock, AuthorizationServer, Host) {
    let (sandbox, mock, authority) = behind_oauth(Style::Json, json!({}));
    LoginProcess::complete(&sandbox, "r");
    let mut host = Host::spawn(&mut sandbox.serve_after("trap '' XFSZ"), Era::Legacy).initialized();
    host.echo("r_echo", "first").text();
    (sandbox, mock, authority, host)
}

fn set_full(pid: u32, is_full: bool) {
    let mut limit = getrlimit(Resource::Fsize);
    limit.current = is_full.then_some(0).or(limit.current);
    prlimit(Pid::from_raw(pid as i32), Resource::Fsize, limit).unwrap();
}

/// Makes a call whose refresh is answered just after the disk has filled.
fn fill_during_refresh(mock: &Mock, authority: &AuthorizationServer, host: &mut Host) {
    let pid = host.pid();
    mock.hook(move |request, _| {
        if request
            .parameter("refresh_token")
            .is_some_and(|token| token.contains("-1-"))
        {
            set_full(pid, true);
        }
        false
    });
    authority.grants().access = None;
    assert_eq!(host.echo("r_echo", "from memory").text(), "from memory");
    host.wait_for_stderr("kept in memory");
}

fn assert_login_is_stored(sandbox: &Sandbox, authority: &AuthorizationServer) {
    authority.grants().access = None;
    assert_eq!(sandbox.host().echo("r_echo", "later").text(), "later");
    let mut files = sandbox.files("trunkline/tokens");
    files.retain(|file| file.extension().unwrap() != "json");
    assert!(files.is_empty(), "{files:?}");
}

#[test]
fn a_refresh_token_is_not_spent_without_room_for_the_next() {
    let (sandbox, _mock, authority, mut host) = signed_in();
    set_full(host.pid(), true);
    authority.grants().access = None;
    assert_mentions(
        &host.echo("r_echo", "").failure(),
        &["has room", "did not run"],
    );
    host.finish();
    assert_eq!(authority.grants().refreshes, 0);
    assert_login_is_stored(&sandbox, &authority);
}

#[test]
fn tokens_that_cannot_be_stored_are_used_and_reach_other_gateways_later() {
    let (sandbox, mock, authority, mut host) = signed_in();
    let mut other = sandbox.host();
    other.echo("r_echo", "first").text();
    fill_during_refresh(&mock, &authority, &mut host);
    assert_eq!(host.echo("r_echo", "again").text(), "again");

    let calls = mock.received("tools/call").len();
    let waiting = other.send(
        "tools/call",
        json!({"name": "r_echo", "arguments": {"text": "hi"}}),
    );
    mock.wait_for("tools/call", calls + 1);
    wait_for("the other gateway's reservation", || {
        let files = sandbox.files("trunkline/tokens");
        files
            .iter()
            .filter(|it| it.metadata().is_ok_and(|it| it.len() > 16 * 1024))
            .count()
            == 2
    });
    set_full(host.pid(), false);
    assert_eq!(other.reply(waiting).text(), "hi");
    assert_eq!(authority.grants().refreshes, 1);
}

#[test]
fn tokens_in_memory_are_stored_before_the_gateway_ends() {
    let (sandbox, mock, authority, mut host) = signed_in();
    fill_during_refresh(&mock, &authority, &mut host);
    let pid = host.pid();
    mock.once("DELETE", move |_, response| {
        set_full(pid, false);
        response.send(200, &[], "");
    });
    host.finish();
    assert_login_is_stored(&sandbox, &authority);
}

#[test]
fn the_reserved_room_takes_the_tokens_when_no_new_file_can_be_written() {
    let (sandbox, _mock, authority, mut host) = signed_in();
    // This fails the usual write and spares the reserved file, as a full disk does.
    for file in sandbox.files("trunkline/tokens") {
        let mut permissions = file.metadata().unwrap().permissions();
        permissions.set_readonly(true);
        std::fs::set_permissions(file, permissions).unwrap();
    }
    authority.grants().access = None;
    assert_eq!(host.echo("r_echo", "hi").text(), "hi");
    kill(host.pid());
    assert_login_is_stored(&sandbox, &authority);
}
