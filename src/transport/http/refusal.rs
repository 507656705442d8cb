//! What it means when a server answers with anything but MCP.

use reqwest::header::RETRY_AFTER;
use reqwest::{Response, StatusCode};
use url::Url;

use super::body;
use super::endpoint::{Endpoint, redirect_target};
use super::network::{Failure, shown};
use crate::auth::Challenge;
use crate::diagnose::{Diagnosis, Retry};
use crate::protocol::code;
use crate::wire::{Json, Message, Splice};

const MAX_EVIDENCE_CHARS: usize = 200;

pub struct Refusal {
    pub status: StatusCode,
    body: String,
    is_page: bool,
    redirect: Option<Url>,
    retry_after: Option<u64>,
    challenge: Challenge,
}

impl Refusal {
    pub async fn read(endpoint: &Endpoint, response: Response) -> Self {
        let mut refusal = Self::of(endpoint, &response);
        refusal.set_body(body::start(response).await);
        if refusal.wants_login()
            && let Some(bearer) = &endpoint.bearer
        {
            bearer.note(&refusal.challenge).await;
        }
        refusal
    }

    /// From the head of a response whose body is yet to be read.
    pub fn of(endpoint: &Endpoint, response: &Response) -> Self {
        let retry_after = response.headers().get(RETRY_AFTER);
        Self {
            status: response.status(),
            body: String::new(),
            is_page: false,
            redirect: redirect_target(response),
            retry_after: retry_after.and_then(|value| value.to_str().ok()?.parse().ok()),
            challenge: endpoint.challenge(response),
        }
    }

    /// The body decides what is a page, since Express calls any text `text/html`.
    pub fn set_body(&mut self, body: String) {
        self.is_page = body.trim_ascii_start().starts_with('<');
        self.body = body;
    }

    pub fn wants_login(&self) -> bool {
        self.status == 401 || (self.status == 403 && self.challenge.wants_more_scope())
    }

    pub fn is_temporary(&self) -> bool {
        self.status.is_server_error() || matches!(self.status.as_u16(), 408 | 409 | 429)
    }

    /// Whether a request that named a session was refused for that. The specification says 404,
    /// and servers that follow the TypeScript SDK's examples say 400.
    pub fn is_expiry(&self) -> bool {
        let is_about_the_request = matches!(
            self.error_code(),
            Some(
                code::METHOD_NOT_FOUND
                    | code::INVALID_PARAMS
                    | code::INTERNAL_ERROR
                    | code::RESOURCE_NOT_FOUND
            )
        );
        let said = self.body.to_ascii_lowercase();
        let blames_session = ["session", "not initialized"].map(|words| said.contains(words));
        match self.status.as_u16() {
            404 => !is_about_the_request,
            400 => !is_about_the_request && (said.is_empty() || blames_session.contains(&true)),
            _ => false,
        }
    }

    /// Whether `initialize` was refused as an HTTP+SSE server would, and not as a modern one.
    pub fn suggests_sse(&self) -> bool {
        let is_modern = matches!(
            self.error_code(),
            Some(code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::UNSUPPORTED_VERSION)
        );
        matches!(self.status.as_u16(), 400 | 404 | 405) && !is_modern
    }

    /// The server's own JSON-RPC reply, under the request's id, unless the status says more.
    pub fn as_reply(&self, id: u64) -> Option<String> {
        let message = Message::parse(&self.body).ok()?;
        let is_addressed = message.id.and_then(Json::as_u64) == Some(id);
        message.error.or(message.result.filter(|_| is_addressed))?;
        let passes = match self.status.as_u16() {
            _ if self.wants_login() => false,
            200..=299 | 400 | 404 | 405 | 406 | 415 | 422 => true,
            429 | 501.. => false,
            _ => is_addressed,
        };
        let mut reply = Splice::new(message.text);
        reply.set(message.root(), "id", id.to_string());
        passes.then(|| reply.finish())
    }

    pub fn failure(&self, endpoint: &Endpoint) -> Failure {
        let why = self.diagnosis(endpoint);
        let was_turned_away =
            self.status.is_client_error() || matches!(self.status.as_u16(), 301 | 307 | 308);
        Failure {
            why: why.with_evidence(self.evidence(endpoint)),
            may_have_run: !was_turned_away,
        }
    }

    fn diagnosis(&self, endpoint: &Endpoint) -> Diagnosis {
        let (status, url) = (self.status, shown(&endpoint.url));
        let reason = status.canonical_reason().unwrap_or("error");
        let http = format!("HTTP {} {reason}", status.as_u16());
        let later = match self.retry_after {
            Some(seconds) => format!("try again in {seconds} s"),
            None => "wait a little and try again".to_owned(),
        };
        let check_url = "check `url` against the server's documentation; it often ends in /mcp \
                         or /sse";
        if self.wants_login() {
            return self.login_diagnosis(endpoint, &http);
        }
        if let Some(target) = &self.redirect {
            let cause = format!("{url} redirects to {} ({http})", shown(target));
            let hint = "if that is the server's new address, put it in `url`; if it is a sign-in \
                        page, the entry needs a token in `headers`";
            return Diagnosis::new("redirect", cause, hint);
        }
        let (code, cause, hint) = match status.as_u16() {
            429 => ("rate-limited", "the server is limiting requests", &*later),
            407 => (
                "proxy",
                "the proxy wants a password",
                "put it in the proxy variable, like http://user:password@proxy:8080",
            ),
            413 => (
                "too-large",
                "the request is too large for the server",
                "send less at a time",
            ),
            200..=299 | 403 | 511 if self.is_page => (
                "web-page",
                "the server sent a web page (HTML) instead of MCP, perhaps a login page",
                "check `url`; if a company network or Wi-Fi portal wants you to sign in, do that \
                 in a browser, or put the token it needs in `headers`",
            ),
            403 => (
                "forbidden",
                "the server does not allow this",
                "check what your token or account is allowed to do",
            ),
            500.. => ("server-error", "the server failed", &*later),
            404 | 405 => {
                let cause = format!("there is no MCP server at {url} ({http})");
                return Diagnosis::new("wrong-url", cause, check_url);
            }
            200..=299 => (
                "bad-response",
                "the server's answer is not an MCP reply",
                check_url,
            ),
            _ => ("http-error", "the server refused the request", check_url),
        };
        Diagnosis::new(code, format!("{cause} ({http})"), hint)
    }

    fn login_diagnosis(&self, endpoint: &Endpoint, http: &str) -> Diagnosis {
        if endpoint.has_own_authorization() {
            let cause = format!("the server refused the entry's `Authorization` header ({http})");
            let hint = "check that the token is right and current, and that `Bearer ` comes first";
            return Diagnosis::new("unauthorized", cause, hint).with_retry(Retry::Never);
        }
        let login = format!("run `trunkline login {}`", shell_words::quote(&endpoint.id));
        let (cause, hint) = if self.status == 401 {
            let other = "if the server takes an API key instead, check that in the entry";
            ("a login is needed".to_owned(), format!("{login}; {other}"))
        } else {
            let scopes = self.challenge.scopes().collect::<Vec<_>>().join(" ");
            let cause = format!("the login lacks a permission: {}", cut(endpoint, &scopes));
            (cause, format!("{login} to grant it"))
        };
        Diagnosis::new("login-needed", format!("{cause} ({http})"), hint)
            .with_retry(Retry::AfterLogin)
    }

    /// The server's own words: its error's message, a page's title, or how the body starts.
    fn evidence(&self, endpoint: &Endpoint) -> Option<String> {
        let message = self.error().and_then(|error| error.text("message"));
        let title = || Some(self.body.split_once("<title>")?.1.split_once("</title>")?.0);
        let said = match &message {
            Some(message) => message,
            None if self.redirect.is_some() => return None,
            None if self.is_page => title()?,
            None => &self.body,
        };
        Some(cut(endpoint, said)).filter(|said| !said.is_empty())
    }

    fn error(&self) -> Option<Json<'_>> {
        Json::parse(&self.body)?.get("error")
    }

    fn error_code(&self) -> Option<i64> {
        self.error()?.get("code")?.as_i64()
    }
}

/// One short line of a server's text. Error pages like to repeat the URL and the headers, so it
/// is masked, and before it is cut.
fn cut(endpoint: &Endpoint, text: &str) -> String {
    let text = match endpoint.url.query().filter(|query| !query.is_empty()) {
        Some(query) => text.replace(query, "..."),
        None => text.to_owned(),
    };
    let masked = endpoint.redactor.text(text.trim());
    let line = masked.chars().map(|c| if c.is_control() { ' ' } else { c });
    line.take(MAX_EVIDENCE_CHARS).collect()
}
