//! An entry's credentials reach its server, and nothing else.

use serde_json::json;

use super::diagnoses::doctor;
use super::login::behind_oauth;
use super::mock::{LoginProcess, Mock, Style, assert_not_written};
use crate::support::*;

#[test]
fn headers_and_the_query_go_to_the_server_and_into_no_record() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(Style::Streams));
    let url = mock.url().replace("//", "//me:p%40ssw0rd-in-url@") + "?key=in-the-query-9f3";
    sandbox.set_entry(
        "r",
        json!({"url": url, "headers": {"X-Key": "in-the-header-7c1"}}),
    );
    mock.on("tools/call", |request, response| {
        response.send(
            500,
            &[],
            format!("{} {:?}", request.url, request.header("x-key")),
        );
    });
    let mut host = sandbox.host();
    host.wait_for_tool("r_echo");
    let failure = host.echo("r_echo", "").failure();
    host.finish();
    for request in mock.requests() {
        assert_eq!(request.url.query(), Some("key=in-the-query-9f3"));
        assert_eq!(request.header("x-key"), Some("in-the-header-7c1"));
        assert_eq!(
            request.header("authorization"),
            Some("Basic bWU6cEBzc3cwcmQtaW4tdXJs")
        );
    }
    for secret in ["in-the-query", "in-the-header", "ssw0rd", "bWU6cEBz"] {
        assert!(!(host.stderr() + &failure).contains(secret), "{failure}");
        assert_not_written(&sandbox, secret);
    }
}

#[test]
fn a_redirect_is_followed_within_the_origin() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(Style::Json));
    mock.hook(|request, response| {
        let has_moved = request.url.path() == "/old";
        has_moved
            .then(|| response.send(307, &[("Location", "/mcp")], ""))
            .is_some()
    });
    sandbox.set_entry(
        "r",
        json!({"url": mock.origin() + "/old", "headers": {"X-Key": "k"}}),
    );
    assert_eq!(sandbox.host().echo("r_echo", "moved").text(), "moved");
    assert_eq!(mock.wait_for("tools/call", 2).header("x-key"), Some("k"));
}

#[test]
fn another_origin_is_never_contacted() {
    let (mock, other) = (Mock::start(Style::Sse), Mock::start(Style::Json));
    let entry = json!({"url": mock.url(), "headers": {"X-Key": "${KEY:-k}"}});

    let target = other.url();
    mock.on("GET", move |_, response| {
        response.begin_stream(&[]);
        response.chunk(format!("event: endpoint\ndata: {target}?session=1\n\n"));
    });
    assert_mentions(&doctor(entry.clone()), &["foreign-endpoint", &other.url()]);

    let target = other.url() + "?token=from-the-redirect";
    mock.hook(move |_, response| {
        response.send(307, &[("Location", &target)], "");
        true
    });
    let output = doctor(entry);
    assert_mentions(&output, &[r#""redirect""#, &other.url()]);
    assert!(!output.contains("from-the-redirect"), "{output}");
    assert!(other.requests().is_empty());
}

#[test]
fn a_header_with_a_line_break_is_refused_by_name() {
    let mock = Mock::start(Style::Json);
    let output = doctor(json!({"url": mock.url(), "headers": {"X-Key": "first-half\nsecond"}}));
    assert_mentions(&output.to_lowercase(), &["invalid-entry", "x-key"]);
    assert!(
        !output.contains("first-half") && mock.requests().is_empty(),
        "{output}"
    );
}

#[test]
fn cookies_go_back_to_their_server_alone_and_into_no_record() {
    let (sandbox, mock, other) = (
        Sandbox::new(),
        Mock::start(Style::Json),
        Mock::start(Style::Json),
    );
    sandbox.set_entry(
        "r",
        json!({"url": mock.url(), "headers": {"Cookie": "own=1; node=old"}}),
    );
    sandbox.set_entry("other", json!({"url": other.url()}));
    mock.once("tools/call", |request, response| {
        let cookies = [
            (
                "Set-Cookie",
                "node=plain-words-in-a-jar; Path=/; Domain=127.0.0.1",
            ),
            ("Set-Cookie", "gone=1; Max-Age=0"),
        ];
        response.send(200, &cookies, Mock::text_reply(request, "set").to_string());
    });
    let mut host = sandbox.host();
    host.echo("r_echo", "").text();
    mock.once("tools/call", |request, response| {
        let cookies = request.header("cookie").unwrap_or_default();
        response.json(200, Mock::text_reply(request, cookies));
    });
    assert_eq!(
        host.echo("r_echo", "").text(),
        "own=1; node=plain-words-in-a-jar"
    );
    host.echo("other_echo", "").text();
    host.finish();
    assert!(
        other
            .requests()
            .iter()
            .all(|request| request.header("cookie").is_none())
    );
    assert_not_written(&sandbox, "plain-words-in-a-jar");
}

#[test]
fn a_quoted_cookie_is_masked_without_its_quotes_too() {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(Style::Json));
    sandbox.set_entry("r", json!({"url": mock.url()}));
    mock.once("tools/call", |request, response| {
        let cookie = ("Set-Cookie", r#"node="plain/words/in/a/jar""#);
        let reply = Mock::text_reply(request, "you are plain/words/in/a/jar");
        response.send(200, &[cookie], reply.to_string());
    });
    let mut host = sandbox.host();
    let text = host.echo("r_echo", "").text();
    assert_eq!(text, "you are plain/words/in/a/jar");
    host.finish();
    assert_not_written(&sandbox, "plain/words/in/a/jar");
}

#[test]
fn a_logout_drops_the_cookies_too() {
    let (sandbox, mock, _authority) = behind_oauth(Style::Json, json!({}));
    LoginProcess::complete(&sandbox, "r");
    mock.on("tools/call", |request, response| {
        let reply = Mock::text_reply(request, request.header("cookie").unwrap_or("none"));
        response.send(200, &[("Set-Cookie", "user=me")], reply.to_string());
    });
    let mut host = sandbox.host();
    assert_eq!(
        [(); 2].map(|()| host.echo("r_echo", "").text()),
        ["none", "user=me"]
    );
    sandbox.run(&["logout", "r"]).exits(0);
    assert_eq!(host.echo("r_echo", "").text(), "none");
}
