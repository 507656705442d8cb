//! Puts a mock behind OAuth, with an authorization server that rotates its refresh tokens.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::{Mock, Request, Response, browse};
use crate::support::{Running, Sandbox, wait_for_some};

#[derive(Default)]
pub struct Grants {
    pub resource: String,
    pub expires_in: Value,
    /// A scope that `tools/call` needs beyond `read`.
    pub call_scope: Option<&'static str>,
    /// The only access token that is accepted.
    pub access: Option<String>,
    pub refresh: Option<String>,
    pub refreshes: u32,
    /// The access and refresh token to issue next, in place of numbered ones.
    pub next_tokens: Option<[String; 2]>,
    issued: u32,
    authorization: Option<Request>,
}

pub struct AuthorizationServer(Arc<Mutex<Grants>>);

impl AuthorizationServer {
    pub fn guard(mock: &Mock) -> Self {
        Self::guard_at(mock, mock.origin())
    }

    /// For a mock that is reached under another name.
    pub fn guard_at(mock: &Mock, origin: String) -> Self {
        let grants = Arc::new(Mutex::new(Grants {
            resource: format!("{origin}/mcp"),
            expires_in: json!(3600),
            ..Grants::default()
        }));
        let shared = Arc::clone(&grants);
        mock.hook(move |request, response| {
            shared.lock().unwrap().serve(&origin, request, response)
        });
        Self(grants)
    }

    pub fn grants(&self) -> MutexGuard<'_, Grants> {
        self.0.lock().unwrap()
    }

    /// The last request to the sign-in page.
    pub fn authorization(&self) -> Request {
        self.grants().authorization.clone().unwrap()
    }
}

impl Grants {
    fn serve(&mut self, origin: &str, request: &Request, response: &Response) -> bool {
        match request.url.path() {
            "/about" => response.json(
                200,
                json!({"resource": self.resource, "authorization_servers": [origin]}),
            ),
            "/.well-known/oauth-authorization-server" => response.json(
                200,
                json!({
                    "issuer": origin,
                    "authorization_endpoint": format!("{origin}/authorize"),
                    "token_endpoint": format!("{origin}/token"),
                    "registration_endpoint": format!("{origin}/register"),
                    "code_challenge_methods_supported": ["S256"],
                }),
            ),
            "/register" => response.json(
                201,
                json!({
                    "client_id": "registered",
                    "redirect_uris": request.json["redirect_uris"],
                }),
            ),
            "/authorize" => {
                self.authorization = Some(request.clone());
                let mut back = Url::parse(&request.parameter("redirect_uri").unwrap()).unwrap();
                let state = request.parameter("state").unwrap();
                let answer = [("code", "the-code"), ("state", &state), ("iss", origin)];
                back.query_pairs_mut().extend_pairs(answer);
                response.send(302, &[("Location", back.as_str())], "");
            }
            "/token" => self.issue(request, response),
            _ => return self.reject(origin, request, response),
        }
        true
    }

    fn authorization_parameter(&self, name: &str) -> Option<String> {
        self.authorization.as_ref()?.parameter(name)
    }

    fn issue(&mut self, request: &Request, response: &Response) {
        let is_valid = match request.parameter("code_verifier") {
            Some(verifier) => {
                let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier));
                self.authorization_parameter("code_challenge") == Some(challenge)
            }
            None => {
                self.refreshes += 1;
                // As real providers do, a spent token revokes its successor too.
                self.refresh.take() == request.parameter("refresh_token")
            }
        };
        if !is_valid || request.parameter("resource").as_ref() != Some(&self.resource) {
            return response.json(400, json!({"error": "invalid_grant"}));
        }
        self.issued += 1;
        let numbered =
            ["access", "renewal"].map(|kind| format!("opaque-{kind}-{}-kqzvx", self.issued));
        [self.access, self.refresh] = self.next_tokens.take().unwrap_or(numbered).map(Some);
        response.json(
            200,
            json!({
                "token_type": "Bearer",
                "access_token": self.access,
                "refresh_token": self.refresh,
                "expires_in": self.expires_in,
            }),
        );
    }

    fn reject(&self, origin: &str, request: &Request, response: &Response) -> bool {
        let token = request
            .header("authorization")
            .and_then(|value| value.strip_prefix("Bearer "));
        let granted = self.authorization_parameter("scope").unwrap_or_default();
        let missing = self
            .call_scope
            .filter(|scope| request.is("tools/call") && !granted.contains(scope));
        let (status, parameters) = match missing {
            _ if token.is_none() || token != self.access.as_deref() => {
                (401, r#"scope="read""#.to_owned())
            }
            Some(scope) => (
                403,
                format!(r#"error="insufficient_scope", scope="{scope}""#),
            ),
            None => return false,
        };
        let challenge = format!(r#"Bearer resource_metadata="{origin}/about", {parameters}"#);
        response.send(status, &[("WWW-Authenticate", &challenge)], "");
        true
    }
}

/// A `trunkline login` that waits for the browser.
pub struct LoginProcess {
    pub url: String,
    process: Running,
}

impl LoginProcess {
    pub fn start(sandbox: &Sandbox, server: &str) -> Self {
        Self::spawn(sandbox.trunkline(&["login", server, "--no-browser"]))
    }

    pub fn spawn(mut command: Command) -> Self {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut process = Running(command.spawn().unwrap());
        let mut url = String::new();
        BufReader::new(process.0.stdout.as_mut().unwrap())
            .read_line(&mut url)
            .unwrap();
        let signing_in = Self { url, process };
        if signing_in.url.is_empty() {
            panic!("no address to visit: {}", signing_in.exits(0));
        }
        signing_in
    }

    /// The whole sign-in, as a user who approves would make it.
    pub fn complete(sandbox: &Sandbox, server: &str) {
        Self::start(sandbox, server).finish();
    }

    pub fn finish(self) {
        let page = browse(&self.approve());
        assert!(page.contains("signed in"), "{}", self.exits(0));
        self.exits(0);
    }

    /// Where the browser is sent back to.
    pub fn approve(&self) -> String {
        browse(&self.url)
    }

    pub fn paste(&mut self, line: &str) {
        writeln!(self.process.0.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    /// Asserts the exit code, and returns stderr.
    #[track_caller]
    pub fn exits(mut self, code: i32) -> String {
        let status = wait_for_some("the end of login", || self.process.0.try_wait().unwrap());
        let mut stderr = String::new();
        self.process
            .0
            .stderr
            .take()
            .unwrap()
            .read_to_string(&mut stderr)
            .unwrap();
        assert_eq!(status.code(), Some(code), "{stderr}");
        stderr
    }
}
