//! `trunkline login` and `logout`.

use serde_json::{Value, json};

use super::mock::{AuthorizationServer, LoginProcess, Mock, Style, browse};
use crate::support::*;

/// A mock behind OAuth as the server `r`, with this `auth` block.
pub fn behind_oauth(style: Style, auth: Value) -> (Sandbox, Mock, AuthorizationServer) {
    let (sandbox, mock) = (Sandbox::new(), Mock::start(style));
    let authority = AuthorizationServer::guard(&mock);
    sandbox.set_entry("r", json!({"url": mock.url(), "auth": auth}));
    (sandbox, mock, authority)
}

#[test]
fn a_running_gateway_asks_for_a_login_picks_it_up_and_obeys_a_logout() {
    for style in [Style::Streams, Style::Sse, Style::Modern] {
        let (sandbox, mock, _authority) = behind_oauth(style, json!({}));
        let mut host = sandbox.host();
        assert!(host.names("tools").is_empty());
        assert_mentions(&host.status().text(), &["trunkline login r"]);
        assert!(
            mock.requests()
                .iter()
                .all(|request| request.url.path() == "/mcp")
        );

        LoginProcess::complete(&sandbox, "r");
        host.wait_for_tool("r_echo");
        assert_eq!(host.echo("r_echo", "in").text(), "in");

        assert_mentions(
            &sandbox.run(&["logout", "r"]).exits(0).stderr,
            &["Signed out"],
        );
        assert!(sandbox.files("trunkline/tokens").is_empty());
        assert_mentions(
            &host.echo("r_echo", "").failure(),
            &["trunkline login r", "did not run"],
        );

        LoginProcess::complete(&sandbox, "r");
        assert_eq!(host.echo("r_echo", "again").text(), "again");
    }
}

#[test]
fn cursors_auth_block_is_used_and_its_secret_is_not_copied() {
    let redirect = format!("http://127.0.0.1:{}/back", free_port());
    let auth = json!({
        "CLIENT_ID": "mine", "CLIENT_SECRET": "my-secret", "scopes": ["a", "b"], "redirectUri": redirect,
    });
    let (sandbox, mock, authority) = behind_oauth(Style::Json, auth);
    LoginProcess::complete(&sandbox, "r");
    let asked = ["client_id", "scope", "redirect_uri"]
        .map(|name| authority.authorization().parameter(name).unwrap());
    assert_eq!(asked, ["mine", "a b", &redirect]);

    authority.grants().access = None;
    assert_eq!(sandbox.host().echo("r_echo", "hi").text(), "hi");
    let mut exchanges = mock.requests();
    exchanges.retain(|request| ["/token", "/register"].contains(&request.url.path()));
    let sent: Vec<_> = exchanges
        .iter()
        .map(|request| request.header("authorization"))
        .collect();
    assert_eq!(sent, [Some("Basic bWluZTpteS1zZWNyZXQ="); 2]);
    for file in sandbox.files("trunkline/tokens") {
        assert!(!std::fs::read_to_string(file).unwrap().contains("my-secret"));
    }
}

#[test]
fn a_missing_scope_is_added_by_the_next_login() {
    let (sandbox, _mock, authority) = behind_oauth(Style::Json, json!({}));
    authority.grants().call_scope = Some("write");
    LoginProcess::complete(&sandbox, "r");
    let mut host = sandbox.host();
    assert_mentions(
        &host.echo("r_echo", "").failure(),
        &["permission: write", "trunkline login r"],
    );
    LoginProcess::complete(&sandbox, "r");
    assert_eq!(
        authority.authorization().parameter("scope").unwrap(),
        "read write"
    );
    assert_eq!(host.echo("r_echo", "hi").text(), "hi");
}

#[test]
fn stray_requests_do_not_end_the_wait_and_an_answer_can_be_pasted() {
    let (sandbox, _mock, _authority) = behind_oauth(Style::Json, json!({}));
    let mut signing_in = LoginProcess::start(&sandbox, "r");
    let answer = signing_in.approve();
    let _idle = std::net::TcpStream::connect(url::Url::parse(&answer).unwrap().authority());
    assert_mentions(
        &browse(&answer.replace("state=", "state=x")),
        &["not the sign-in"],
    );
    signing_in.paste("the-code");
    signing_in.paste(&answer);
    assert_mentions(
        &signing_in.exits(0),
        &["paste the whole address", "Signed in to r"],
    );
}

#[test]
fn a_refusal_is_shown_only_if_it_comes_from_the_right_issuer() {
    let (sandbox, _mock, _authority) = behind_oauth(Style::Json, json!({}));
    for (issuer, is_shown) in [("iss=", true), ("iss=other", false)] {
        let signing_in = LoginProcess::start(&sandbox, "r");
        let answer = signing_in
            .approve()
            .replace("code=the-code", "error=access_denied");
        assert_mentions(&browse(&answer.replace("iss=", issuer)), &["failed"]);
        assert_eq!(signing_in.exits(1).contains("access_denied"), is_shown);
        assert!(sandbox.files("trunkline/tokens").is_empty());
    }
}

#[test]
fn a_login_belongs_to_the_url_and_the_account() {
    let (sandbox, mock, _authority) = behind_oauth(Style::Json, json!({"account": "work"}));
    let other = Mock::start(Style::Json);
    LoginProcess::complete(&sandbox, &(mock.url() + "?key=private"));
    sandbox.set_entry("new", json!({"url": mock.url() + "?key=private"}));
    sandbox.set_entry(
        "work",
        json!({"url": mock.url() + "?key=private", "auth": {"account": "w"}}),
    );
    sandbox.set_entry("r", json!({"url": other.url()}));
    assert_eq!(sandbox.host().names("tools"), ["r_echo", "new_echo"]);
    assert!(
        other
            .requests()
            .iter()
            .all(|request| request.header("authorization").is_none())
    );
    for request in mock
        .requests()
        .iter()
        .filter(|request| request.url.path() != "/mcp")
    {
        assert!(!format!("{request:?}").contains("private"), "{request:?}");
    }
}

#[test]
fn what_cannot_be_signed_in_to_is_explained() {
    let (sandbox, open) = (Sandbox::new(), Mock::start(Style::Json));
    sandbox.set_entry("open", json!({"url": open.url()}));
    sandbox.set_entry(
        "own",
        json!({"url": open.url(), "headers": {"Authorization": "Bearer x"}}),
    );
    sandbox.set_entry("off", json!({"url": open.url(), "disabled": true}));
    for (id, code, expected) in [
        ("open", 1, "does not ask for a login"),
        ("own", 1, "its own `Authorization` header"),
        ("off", 2, "trunkline enable off"),
        ("geek-memo", 2, "local server"),
        ("nobody", 2, "no server nobody"),
    ] {
        assert_mentions(
            &sandbox
                .run(&["login", id, "--no-browser"])
                .exits(code)
                .stderr,
            &[expected],
        );
    }
    assert_mentions(
        &sandbox.run(&["logout", "open"]).exits(0).stderr,
        &["no login"],
    );
}

#[test]
fn only_a_web_address_is_offered_for_signing_in() {
    let (sandbox, mock, _authority) = behind_oauth(Style::Json, json!({}));
    let origin = mock.origin();
    mock.hook(move |request, response| {
        let metadata = json!({
            "issuer": origin,
            "authorization_endpoint": "some-program://run",
            "token_endpoint": format!("{origin}/token"),
        });
        request
            .url
            .path()
            .ends_with("authorization-server")
            .then(|| response.json(200, metadata))
            .is_some()
    });
    let ran = sandbox.run(&["login", "r", "--no-browser"]).exits(1);
    assert_mentions(&ran.stderr, &["does not use https"]);
    assert_eq!(ran.stdout, "");
}

#[cfg(target_os = "linux")]
#[test]
fn the_browser_is_opened_at_the_sign_in_page() {
    use std::os::unix::fs::PermissionsExt;

    let (sandbox, _mock, _authority) = behind_oauth(Style::Json, json!({}));
    let browser = sandbox.write(
        "browser",
        "#!/bin/sh\necho \"$1\" > draft && mv draft opened\n",
    );
    std::fs::set_permissions(&browser, PermissionsExt::from_mode(0o755)).unwrap();
    let opened = sandbox.path("work/opened");
    let user = std::thread::spawn(move || {
        browse(&browse(&wait_for_some("the browser", || {
            std::fs::read_to_string(&opened).ok()
        })))
    });
    run_to_end(
        sandbox.trunkline(&["login", "r"]).env("BROWSER", browser),
        "",
    )
    .exits(0);
    assert_mentions(&user.join().unwrap(), &["signed in"]);
}
