//! Tokens: kept private, and refreshed once however many gateways share them.

use serde_json::json;

use super::login::behind_oauth;
use super::mock::{LoginProcess, Mock, Style, assert_not_written};
use crate::support::*;

#[test]
fn gateways_that_share_a_login_refresh_it_once() {
    let (sandbox, _mock, authority) = behind_oauth(Style::Modern, json!({}));
    LoginProcess::complete(&sandbox, "r");
    let mut hosts = [(); 3].map(|()| sandbox.host());
    for host in &mut hosts {
        host.echo("r_echo", "first").text();
    }
    for round in 1..=3 {
        authority.grants().access = None;
        let call = json!({"name": "r_echo", "arguments": {"text": "hi"}});
        let sent = hosts
            .each_mut()
            .map(|host| [(); 3].map(|()| host.send("tools/call", call.clone())));
        for (host, ids) in hosts.iter_mut().zip(sent) {
            assert_eq!(ids.map(|id| host.reply(id).text()), ["hi"; 3]);
        }
        assert_eq!(authority.grants().refreshes, round);
    }
}

#[test]
fn a_token_is_refreshed_before_it_expires_for_the_resource_as_the_server_spelled_it() {
    let (sandbox, mock, authority) = behind_oauth(Style::Json, json!({}));
    authority.grants().resource = mock.origin();
    authority.grants().expires_in = json!(0);
    LoginProcess::complete(&sandbox, "r");
    authority.grants().expires_in = json!(3600);
    let expired = format!("Bearer {}", authority.grants().access.clone().unwrap());
    assert_eq!(sandbox.host().echo("r_echo", "hi").text(), "hi");
    assert_eq!(authority.grants().refreshes, 1);
    assert!(
        mock.requests()
            .iter()
            .all(|request| request.header("authorization") != Some(&expired))
    );
}

#[test]
fn an_outage_of_the_authorization_server_keeps_the_login_and_a_revocation_ends_it() {
    let (sandbox, mock, authority) = behind_oauth(Style::Json, json!({}));
    LoginProcess::complete(&sandbox, "r");
    let mut host = sandbox.host();
    host.echo("r_echo", "first").text();

    authority.grants().access = None;
    mock.once("POST", |_, response| response.send(503, &[], ""));
    assert_mentions(
        &host.echo("r_echo", "").failure(),
        &["did not renew", "did not run"],
    );
    assert_eq!(host.echo("r_echo", "renewed").text(), "renewed");

    authority.grants().access = None;
    authority.grants().refresh = None;
    for _ in 0..2 {
        assert_mentions(&host.echo("r_echo", "").failure(), &["trunkline login r"]);
    }
    assert_eq!(authority.grants().refreshes, 2);
}

#[test]
fn tokens_are_owner_only_and_masked_where_a_server_repeats_them() {
    let (sandbox, mock, authority) = behind_oauth(Style::Json, json!({}));
    LoginProcess::complete(&sandbox, "r");
    #[cfg(unix)]
    for path in [
        sandbox.path("trunkline/tokens"),
        sandbox.files("trunkline/tokens").remove(0),
    ] {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(
            path.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{path:?}"
        );
    }
    authority.grants().access = None;
    mock.on("tools/call", |request, response| {
        let token = request
            .header("authorization")
            .unwrap()
            .replace("Bearer", "it is");
        response.json(200, Mock::text_reply(request, &token));
    });
    let mut host = sandbox.host();
    assert_eq!(
        host.echo("r_echo", "").text(),
        "it is opaque-access-2-kqzvx"
    );
    host.finish();
    assert_not_written(&sandbox, "kqzvx");
}

#[test]
fn a_damaged_token_file_is_replaced_by_the_next_login() {
    let (sandbox, _mock, _authority) = behind_oauth(Style::Json, json!({}));
    LoginProcess::complete(&sandbox, "r");
    std::fs::write(&sandbox.files("trunkline/tokens")[0], "{\"version\":1,").unwrap();
    assert_mentions(
        &sandbox.run(&["doctor", "r"]).exits(1).stdout,
        &["trunkline login r"],
    );
    LoginProcess::complete(&sandbox, "r");
    sandbox.run(&["doctor", "r"]).exits(0);
}
