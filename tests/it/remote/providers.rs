//! Signing in through networks and providers that differ from the textbook.

use serde_json::{Value, json};

use super::login::behind_oauth;
use super::mock::{AuthorizationServer, LoginProcess, Mock, Style};
use crate::support::*;

fn answer_at(mock: &Mock, path: &'static str, status: u16, body: Value) {
    mock.hook(move |request, response| {
        let is_there = request.url.path() == path;
        is_there.then(|| response.json(status, &body)).is_some()
    });
}

/// Signs in, and makes a call that needs a refresh.
fn sign_in_and_refresh(sandbox: &Sandbox, authority: &AuthorizationServer) {
    LoginProcess::complete(sandbox, "r");
    authority.grants().access = None;
    assert_eq!(sandbox.host().echo("r_echo", "hi").text(), "hi");
    assert_eq!(authority.grants().refreshes, 1);
}

#[test]
fn every_request_has_our_user_agent() {
    let (sandbox, mock, authority) = behind_oauth(Style::Streams, json!({}));
    sign_in_and_refresh(&sandbox, &authority);
    for request in mock.requests() {
        let is_ours = request
            .header("user-agent")
            .is_some_and(|it| it.starts_with("trunkline/"));
        assert_eq!(is_ours, request.url.path() != "/authorize", "{request:?}");
    }
}

#[test]
fn the_client_authenticates_as_registration_says() {
    for (method, expected) in [
        ("client_secret_post", [None, Some("id"), Some("s:1")]),
        (
            "client_secret_basic",
            [Some("Basic aWQ6cyUzQTE="), None, None],
        ),
        ("none", [None, Some("id"), None]),
    ] {
        let (sandbox, mock, authority) = behind_oauth(Style::Json, json!({}));
        let client = json!({"client_id": "id", "client_secret": "s:1", "token_endpoint_auth_method": method});
        answer_at(&mock, "/register", 201, client);
        sign_in_and_refresh(&sandbox, &authority);
        let mut exchanges = mock.requests();
        exchanges.retain(|request| request.url.path() == "/token");
        assert_eq!(exchanges.len(), 2);
        for request in exchanges {
            let [id, secret] = ["client_id", "client_secret"].map(|name| request.parameter(name));
            let sent = [
                request.header("authorization"),
                id.as_deref(),
                secret.as_deref(),
            ];
            assert_eq!(sent, expected, "{method}");
        }
    }
}

#[test]
fn the_users_secret_is_not_sent_for_a_client_that_registered_itself() {
    let (sandbox, mock, authority) = behind_oauth(Style::Json, json!({"clientSecret": "my-own"}));
    sign_in_and_refresh(&sandbox, &authority);
    let mut exchanges = mock.requests();
    exchanges.retain(|request| request.url.path() == "/token");
    assert_eq!(exchanges.len(), 2);
    for request in exchanges {
        assert_eq!(request.header("authorization"), None);
        assert_eq!(request.parameter("client_secret"), None);
        assert_eq!(request.parameter("client_id").unwrap(), "registered");
    }
}

#[test]
fn expires_in_may_be_a_string_or_a_fraction() {
    for (life, refreshes) in [
        (json!("0"), 1),
        (json!(0.5), 1),
        (json!("3600"), 0),
        (json!("never"), 0),
    ] {
        let (sandbox, _mock, authority) = behind_oauth(Style::Json, json!({}));
        authority.grants().expires_in = life.clone();
        LoginProcess::complete(&sandbox, "r");
        authority.grants().expires_in = json!("3600");
        assert_eq!(sandbox.host().echo("r_echo", "hi").text(), "hi");
        assert_eq!(authority.grants().refreshes, refreshes, "{life}");
    }
}

#[test]
fn a_refresh_token_that_is_not_rotated_is_kept() {
    let (sandbox, mock, authority) = behind_oauth(Style::Json, json!({}));
    LoginProcess::complete(&sandbox, "r");
    let original = authority.grants().refresh.clone();
    for token in ["second", "third"] {
        answer_at(&mock, "/token", 200, json!({"access_token": token}));
        authority.grants().access = Some(token.into());
        assert_eq!(sandbox.host().echo("r_echo", "hi").text(), "hi");
        let last = mock.received("POST").pop().unwrap();
        assert_eq!(last.parameter("refresh_token"), original);
    }
}

#[test]
fn narrowing_the_scopes_drops_those_of_the_last_login() {
    let (sandbox, mock, authority) = behind_oauth(Style::Json, json!({}));
    for scopes in ["read write", "read"] {
        sandbox.set_entry("r", json!({"url": mock.url(), "oauth": {"scopes": scopes}}));
        LoginProcess::complete(&sandbox, "r");
        assert_eq!(
            authority.authorization().parameter("scope").unwrap(),
            scopes
        );
    }
}

#[test]
fn callback_port_gives_claude_codes_redirect_address() {
    let port = free_port();
    let (sandbox, _mock, authority) =
        behind_oauth(Style::Json, json!({"clientId": "me", "callbackPort": port}));
    LoginProcess::complete(&sandbox, "r");
    let asked = authority.authorization().parameter("redirect_uri");
    assert_eq!(asked.unwrap(), format!("http://localhost:{port}/callback"));
}

/// A mock as the proxy, which itself answers for the server at `origin`.
fn behind_proxy(origin: &str) -> (Sandbox, Mock, AuthorizationServer) {
    let (sandbox, proxy) = (Sandbox::new(), Mock::start(Style::Json));
    let authority = AuthorizationServer::guard_at(&proxy, origin.to_owned());
    sandbox.set_entry("r", json!({"url": format!("{origin}/mcp")}));
    (sandbox, proxy, authority)
}

#[test]
fn a_login_and_its_refresh_go_through_a_proxy_on_this_machine() {
    let (sandbox, proxy, authority) = behind_proxy("http://far.invalid");
    let address = proxy.origin().replace("//127.0.0.1", "//me:pass@localhost");
    let command = |args: &[&str]| {
        let mut command = sandbox.trunkline(args);
        command.env("HTTP_PROXY", &address);
        command
    };
    let mut signing_in = LoginProcess::spawn(command(&["login", "r", "--no-browser"]));
    signing_in.url = signing_in
        .url
        .replace("http://far.invalid", &proxy.origin());
    signing_in.finish();
    authority.grants().access = None;
    let mut host = Host::spawn(&mut command(&["serve"]), Era::Legacy).initialized();
    assert_eq!(host.echo("r_echo", "hi").text(), "hi");
    assert_eq!(authority.grants().refreshes, 1);
    for request in proxy
        .requests()
        .iter()
        .filter(|it| it.url.path() != "/authorize")
    {
        assert_eq!(
            request.header("proxy-authorization"),
            Some("Basic bWU6cGFzcw==")
        );
    }
}

#[test]
fn a_distant_server_cannot_send_a_login_to_this_machine() {
    let local = Mock::start(Style::Json);
    for host in ["127.0.0.1", "localhost", "app.localhost"] {
        let (sandbox, proxy, _authority) = behind_proxy("http://far.invalid");
        let target = local.url().replace("127.0.0.1", host);
        proxy.hook(move |request, response| {
            let is_registration = request.url.path() == "/register";
            is_registration
                .then(|| response.send(307, &[("Location", &target)], ""))
                .is_some()
        });
        let mut login = sandbox.trunkline(&["login", "r", "--no-browser"]);
        let address = proxy.origin().replace("127.0.0.1", "localhost");
        let ran = run_to_end(login.env("HTTP_PROXY", address), "").exits(1);
        assert_mentions(&ran.stderr, &[host, "not allowed"]);
    }
    assert!(local.requests().is_empty());
}

#[test]
fn names_under_localhost_are_this_machine_and_need_no_https_or_proxy() {
    let [server, provider, proxy] = [Style::Json; 3].map(Mock::start);
    let named = |mock: &Mock, name| mock.origin().replace("127.0.0.1", name);
    let (url, issuer) = (
        named(&server, "app.localhost") + "/mcp",
        named(&provider, "id.localhost"),
    );
    let authority = AuthorizationServer::guard_at(&provider, issuer.clone());
    authority.grants().resource = url.clone();
    let about = json!({"resource": url, "authorization_servers": [issuer]});
    answer_at(
        &server,
        "/.well-known/oauth-protected-resource/mcp",
        200,
        about,
    );
    let sandbox = Sandbox::new();
    sandbox.set_entry("r", json!({"url": url}));
    let mut login = sandbox.trunkline(&["login", "r", "--no-browser"]);
    login.env("ALL_PROXY", proxy.origin());
    let mut signing_in = LoginProcess::spawn(login);
    signing_in.url = signing_in.url.replace(&issuer, &provider.origin());
    signing_in.finish();
    assert!(proxy.requests().is_empty());
}
