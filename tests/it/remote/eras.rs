//! A server is spoken to in the host's era if it can be, and else in its own.

use serde_json::json;

use super::mock::{Mock, Request, Response, Style};
use crate::support::*;

/// The ways in which a server takes the other era's handshake.
const REFUSALS: [fn(&Request, &Response); 5] = [
    |_, response| response.cut(),
    |_, response| response.send(500, &[], "Internal Server Error"),
    |_, response| response.send(400, &[], "Bad Request"),
    |_, response| response.send(202, &[], ""),
    |request, response| response.json(400, Mock::error(&request.json["id"], -32600, "No")),
];

fn assert_works(host: Era, mock: &Mock) {
    let sandbox = Sandbox::new();
    sandbox.set_entry("r", json!({"url": mock.url()}));
    let mut host = sandbox.host_of(host);
    host.wait_for_tool("r_echo");
    assert_eq!(host.echo("r_echo", "hi").text(), "hi");
}

#[test]
fn a_server_of_both_eras_is_spoken_to_in_the_hosts_whatever_is_cached() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(Style::BothEras));
    sandbox.set_entry("r", json!({"url": mock.url()}));
    for era in [Era::Modern, Era::Legacy, Era::Modern, Era::Legacy] {
        let mut host = sandbox.host_of(era);
        assert_eq!(host.echo("r_echo", "hi").text(), "hi");
        host.finish();
    }
    let calls = mock.received("tools/call");
    let versions = calls
        .iter()
        .map(|call| call.header("mcp-protocol-version").unwrap());
    assert_eq!(
        Vec::from_iter(versions),
        ["2026-07-28", "2025-06-18"].repeat(2)
    );
}

#[test]
fn a_legacy_server_is_found_however_it_takes_the_modern_probe() {
    let empty: fn(&Request, &Response) =
        |request, response| response.json(200, Mock::reply(request, json!({})));
    for refusal in REFUSALS.into_iter().chain([empty]) {
        let mock = Mock::start(Style::Json);
        mock.on("server/discover", refusal);
        assert_works(Era::Modern, &mock);
        mock.wait_for("server/discover", 1);
    }
}

#[test]
fn a_modern_server_is_found_however_it_takes_initialize() {
    let silence: fn(&Request, &Response) = |_, response| response.wait_until_closed();
    for refusal in REFUSALS.into_iter().chain([silence]) {
        let mock = Mock::start(Style::Modern);
        mock.on("initialize", refusal);
        assert_works(Era::Legacy, &mock);
        mock.wait_for("initialize", 1);
    }
}

#[test]
fn a_cached_server_that_ignores_the_hosts_handshake_is_not_waited_for_in_full() {
    for (style, eras, ignored) in [
        (Style::Json, [Era::Legacy, Era::Modern], "server/discover"),
        (Style::Modern, [Era::Modern, Era::Legacy], "initialize"),
    ] {
        let (sandbox, mock) = (Sandbox::new(), Mock::start(style));
        mock.on(ignored, |_, response| response.wait_until_closed());
        // The whole wait would use up this limit.
        sandbox.set_entry("r", json!({"url": mock.url(), "startTimeoutMs": 10_000}));
        for era in eras {
            let mut host = sandbox.host_of(era);
            assert_eq!(host.echo("r_echo", "hi").text(), "hi");
            host.finish();
        }
    }
}

#[test]
fn a_modern_server_that_checks_the_version_first_still_asks_for_a_login() {
    let mock = Mock::start(Style::Modern);
    mock.on("server/discover", |_, response| response.send(401, &[], ""));
    let output = super::diagnoses::doctor(json!({"url": mock.url()}));
    assert_mentions(&output, &["trunkline login r"]);
}

#[test]
fn a_refused_handshake_is_no_error_in_the_transcript() {
    for (era, style, probe) in [
        (Era::Modern, Style::Sse, "server/discover"),
        (Era::Legacy, Style::Modern, "initialize"),
    ] {
        let (sandbox, mock) = (Sandbox::new(), Mock::start(style));
        sandbox.set_entry("r", json!({"url": mock.url()}));
        let mut host = sandbox.host_of(era);
        host.echo("r_echo", "fine").text();
        host.finish();
        let show = |more: &[&str]| {
            let ran = sandbox.run(&[&["transcript", "show"], more].concat());
            ran.exits(0).stdout
        };
        assert!(show(&[]).contains(probe));
        assert!(!show(&["--errors"]).contains(probe));
    }
}
