//! What a user is told when a remote server answers with anything but MCP.

use serde_json::{Value, json};

use super::mock::{Mock, Style, one_remote};
use crate::support::*;

/// What `doctor` says of this entry, which must fail.
#[track_caller]
pub fn doctor(entry: Value) -> String {
    let sandbox = Sandbox::new();
    sandbox.set_entry("r", entry);
    let ran = sandbox.run(&["doctor", "r", "--json"]).exits(1);
    ran.stdout + &ran.stderr
}

#[test]
fn a_failed_call_names_the_status_the_next_step_and_whether_it_ran() {
    let (_sandbox, mock, mut host) = one_remote(Style::Json);
    let page = "<!DOCTYPE html><title>Sign in to Example</title><body>…";
    type Headers = &'static [(&'static str, &'static str)];
    let cases: [(u16, Headers, &str, &[&str]); 7] = [
        (
            429,
            &[("Retry-After", "7")],
            "slow down",
            &["429", "in 7 s", "slow down", "did not run"],
        ),
        (
            502,
            &[],
            "<html><title>Bad Gateway</title>",
            &["502", "try again", "may have run"],
        ),
        (
            200,
            &[],
            page,
            &["web page", "login page", "Sign in to Example"],
        ),
        (403, &[], "no", &["403", "allowed", "did not run"]),
        (413, &[], "", &["too large"]),
        (
            200,
            &[],
            r#"{"ok":true}"#,
            &["not an MCP reply", "may have run"],
        ),
        (
            302,
            &[("Location", "/sso?next=1")],
            "",
            &["redirects to", "/sso (HTTP 302"],
        ),
    ];
    for (status, headers, body, expected) in cases {
        mock.once("tools/call", move |_, response| {
            response.send(status, headers, body)
        });
        assert_mentions(&host.echo("r_echo", "").failure(), expected);
    }
    assert_eq!(mock.received("tools/call").len(), cases.len());
    assert_eq!(host.echo("r_echo", "fine").text(), "fine");
}

#[test]
fn the_servers_own_error_passes_whatever_the_status() {
    let (_sandbox, mock, mut host) = one_remote(Style::Json);
    for status in [200, 400, 500] {
        mock.once("tools/call", move |request, response| {
            response.json(
                status,
                Mock::error(&request.json["id"], -31000, "its own words"),
            );
        });
        let error = json!({"code": -31000, "message": "its own words"});
        assert_eq!(host.echo("r_echo", "")["error"], error);
    }
}

#[test]
fn nothing_listening_is_a_connection_failure() {
    let url = format!("http://127.0.0.1:{}/mcp?key=hunter2hunter2", free_port());
    let output = doctor(json!({"url": url}));
    assert_mentions(
        &output,
        &[r#""connection""#, "cannot connect", "start the server"],
    );
    assert!(!output.contains("hunter2"), "{output}");
}

#[test]
fn https_to_a_plain_server_is_a_tls_failure() {
    let mock = Mock::start(Style::Json);
    let output = doctor(json!({"url": mock.url().replace("http:", "https:")}));
    assert_mentions(&output, &[r#""tls""#, "begin `url` with http://"]);
}

#[test]
fn the_wrong_type_is_told_with_the_right_one() {
    let (sse, streamable) = (Mock::start(Style::Sse), Mock::start(Style::Streams));
    let output = doctor(json!({"url": sse.url(), "type": "streamableHttp"}));
    assert_mentions(&output, &["wrong-transport", "older HTTP+SSE"]);
    let output = doctor(json!({"url": streamable.url(), "type": "sse"}));
    assert_mentions(&output, &["wrong-transport", "remove `type`"]);
}

#[test]
fn a_wrong_path_and_a_web_site_are_told_apart() {
    let mock = Mock::start(Style::Json);
    let entry = json!({"url": mock.origin() + "/docs"});
    assert_mentions(&doctor(entry.clone()), &["wrong-url", "404", "/docs"]);
    mock.on("GET", |_, response| {
        response.send(200, &[], "<html><title>Docs</title>")
    });
    assert_mentions(&doctor(entry), &["web-page", "Docs"]);
}

#[test]
fn a_401_asks_for_a_login_unless_the_entry_has_its_own_token() {
    let mock = Mock::start(Style::Json);
    mock.hook(|_, response| {
        response.send(401, &[], "");
        true
    });
    assert_mentions(
        &doctor(json!({"url": mock.url()})),
        &["login-needed", "trunkline login r"],
    );
    let output =
        doctor(json!({"url": mock.url(), "headers": {"Authorization": "Bearer ${T:-stale}"}}));
    assert_mentions(&output, &[r#""unauthorized""#, "`Authorization` header"]);
}
