//! What it means when a server answers with anything but MCP.

use std::rc::Rc;

use reqwest::header::{CONTENT_ENCODING, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use url::Url;

use super::body;
use super::budget::Payload;
use super::endpoint::{Endpoint, redirect_target};
use super::failure::{Failure, safe_url};
use crate::auth::Challenge;
use crate::diagnose::{Diagnosis, Retry};
use crate::protocol::{code, ids::OutgoingId};
use crate::wire::{Json, Message, Splice};

/// A longer message is not searched for a complaint about the session.
const MAX_SESSION_ERROR_BYTES: usize = 4096;

/// Why a request brought no reply, or opened no stream.
pub enum ExchangeError {
    /// The caller may know how to recover from this response.
    Refused(Box<ErrorResponse>),
    /// The server opened an HTTP+SSE stream instead of answering.
    SseServer,
    Failed(Failure),
}

impl From<Failure> for ExchangeError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<ExchangeError> for Failure {
    fn from(error: ExchangeError) -> Self {
        match error {
            ExchangeError::Refused(refusal) => refusal.failure(),
            ExchangeError::SseServer => Self::before_running(Diagnosis::new(
                "wrong-transport",
                "the server speaks the older HTTP+SSE transport, not Streamable HTTP",
                "set `\"type\": \"sse\"` in the entry, or remove `type` and `protocol`",
            )),
            ExchangeError::Failed(failure) => failure,
        }
    }
}

impl ExchangeError {
    /// Reads a response that is not what the request asked for.
    pub async fn read(endpoint: &Rc<Endpoint>, mut response: Response) -> Self {
        let body = body::read_start(&mut response).await;
        let refusal = ErrorResponse::new(endpoint, &response, body);
        if let Some(bearer) = endpoint.bearer().filter(|_| refusal.needs_login()) {
            bearer.save_challenge(&refusal.challenge).await;
        }
        Self::Refused(refusal)
    }

    /// For a message that came with status 200, if it is an error that blames the session.
    pub fn session_error(endpoint: &Rc<Endpoint>, message: &str) -> Option<Self> {
        is_session_error(message).then(|| {
            Self::Refused(Box::new(ErrorResponse {
                endpoint: Rc::clone(endpoint),
                status: StatusCode::OK,
                body: message.to_owned(),
                is_encoded: false,
                redirect: None,
                retry_after: None,
                challenge: Challenge::parse(String::new(), endpoint.url()),
            }))
        })
    }

    /// Whether the status said that the server had accepted the request.
    pub fn was_accepted(&self) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.status.is_success())
    }

    /// The server's own JSON-RPC reply if it sent one, and else our diagnosis.
    pub fn into_reply(self, id: OutgoingId) -> Result<Payload, Failure> {
        match &self {
            Self::Refused(refusal) => refusal.as_reply(id).ok_or_else(|| refusal.failure()),
            _ => Err(self.into()),
        }
    }

    pub fn is_broken_connection(&self) -> bool {
        matches!(self, Self::Failed(failure) if failure.is_broken_connection())
    }

    /// A 401 counts, since the user may sign in meanwhile.
    pub fn is_temporary(&self) -> bool {
        match self {
            Self::Refused(refusal) => matches!(refusal.status(), 401 | 408 | 409 | 429 | 500..600),
            _ => true,
        }
    }

    /// Whether `initialize` was refused as an HTTP+SSE server would, and not as a modern one.
    pub fn suggests_sse(&self) -> bool {
        let Self::Refused(refusal) = self else {
            return matches!(self, Self::SseServer);
        };
        let is_modern = matches!(
            refusal.error_code(),
            Some(code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::UNSUPPORTED_VERSION)
        );
        matches!(refusal.status(), 400 | 404 | 405) && !is_modern
    }
}

pub struct ErrorResponse {
    endpoint: Rc<Endpoint>,
    status: StatusCode,
    body: String,
    /// The body is in a coding that was not decoded.
    is_encoded: bool,
    redirect: Option<Url>,
    retry_after: Option<u64>,
    challenge: Challenge,
}

impl ErrorResponse {
    pub fn new(endpoint: &Rc<Endpoint>, response: &Response, body: String) -> Box<Self> {
        let retry_after = response.headers().get(RETRY_AFTER);
        let coding = response.headers().get(CONTENT_ENCODING);
        Box::new(Self {
            endpoint: Rc::clone(endpoint),
            status: response.status(),
            body,
            is_encoded: coding.is_some_and(|coding| coding != "identity"),
            redirect: redirect_target(response),
            retry_after: retry_after.and_then(|value| value.to_str().ok()?.parse().ok()),
            challenge: endpoint.challenge(response),
        })
    }

    pub fn status(&self) -> u16 {
        self.status.as_u16()
    }

    /// The body decides, since Express labels any text `text/html`.
    fn is_page(&self) -> bool {
        self.body.trim_ascii_start().starts_with('<')
    }

    pub fn needs_login(&self) -> bool {
        self.status == 401 || (self.status == 403 && self.challenge.is_insufficient_scope())
    }

    /// Whether a request that named a session was refused for that. The specification says 404,
    /// and servers that follow the TypeScript SDK's examples say 400. Some say 200.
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
        match self.status() {
            404 => !is_about_the_request,
            400 => !is_about_the_request && (self.body.is_empty() || blames_session(&self.body)),
            200..=299 => is_session_error(&self.body),
            _ => false,
        }
    }

    /// The server's own JSON-RPC reply, under the request's id, unless the status says more.
    fn as_reply(&self, id: OutgoingId) -> Option<Payload> {
        let message = Message::parse(&self.body).ok()?;
        let is_addressed = message.id.and_then(Json::as_u64) == Some(id.0);
        message.error.or(message.result.filter(|_| is_addressed))?;
        let passes = match self.status() {
            _ if self.needs_login() => false,
            200..=299 | 400 | 404 | 405 | 406 | 415 | 422 => true,
            429 | 501.. => false,
            _ => is_addressed,
        };
        let mut reply = Splice::new(message.text);
        reply.set(message.root(), "id", id.to_string());
        passes.then(|| Payload::uncounted(reply.finish()))
    }

    pub fn failure(&self) -> Failure {
        let why = self.diagnosis().with_evidence(self.evidence());
        match self.status() {
            301 | 307 | 308 | 400..500 => Failure::before_running(why),
            _ => Failure::after_sending(why),
        }
    }

    fn diagnosis(&self) -> Diagnosis {
        let (status, url) = (self.status, safe_url(self.endpoint.url()));
        let reason = status.canonical_reason().unwrap_or("error");
        let http = format!("HTTP {} {reason}", status.as_u16());
        let retry_hint = match self.retry_after {
            Some(seconds) => format!("try again in {seconds} s"),
            None => "wait a little and try again".to_owned(),
        };
        let check_url = "check `url` against the server's documentation; it often ends in /mcp \
                         or /sse";
        if self.needs_login() {
            return self.login_diagnosis(&http);
        }
        if let Some(target) = &self.redirect {
            let cause = format!("{url} redirects to {} ({http})", safe_url(target));
            let hint = "if that is the server's new address, put it in `url`; if it is a sign-in \
                        page, the entry needs a token in `headers`";
            return Diagnosis::new("redirect", cause, hint);
        }
        let (code, cause, hint) = match status.as_u16() {
            429 => (
                "rate-limited",
                "the server is limiting requests",
                &*retry_hint,
            ),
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
            200..=299 | 403 | 511 if self.is_page() => (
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
            500.. => ("server-error", "the server failed", &*retry_hint),
            404 | 405 => {
                let cause = format!("there is no MCP server at {url} ({http})");
                return Diagnosis::new("wrong-url", cause, check_url);
            }
            200..=299 if self.is_encoded => (
                "bad-response",
                "the server's answer is compressed, and not with gzip or deflate",
                "remove any `Accept-Encoding` from `headers`, or tell the server's operator",
            ),
            200..=299 => (
                "bad-response",
                "the server's answer is not an MCP reply",
                check_url,
            ),
            _ => ("http-error", "the server refused the request", check_url),
        };
        Diagnosis::new(code, format!("{cause} ({http})"), hint)
    }

    fn login_diagnosis(&self, http: &str) -> Diagnosis {
        if self.endpoint.has_own_authorization() {
            let cause = format!("the server refused the entry's `Authorization` header ({http})");
            let hint = "check that the token is right and current, and that `Bearer ` comes first";
            return Diagnosis::new("unauthorized", cause, hint).with_retry(Retry::Never);
        }
        let id = shell_words::quote(self.endpoint.id());
        let login = format!("run `trunkline login {id}`");
        let (cause, hint) = if self.status == 401 {
            let other = "if the server takes an API key instead, check that in the entry";
            ("a login is needed".to_owned(), format!("{login}; {other}"))
        } else {
            let scopes = self.challenge.scopes().collect::<Vec<_>>().join(" ");
            let scopes = self.endpoint.excerpt(&scopes);
            let cause = format!("the login lacks a permission: {scopes}");
            (cause, format!("{login} to grant it"))
        };
        Diagnosis::new("login-needed", format!("{cause} ({http})"), hint)
            .with_retry(Retry::AfterLogin)
    }

    /// The JSON-RPC error's message, a page's title, or the start of the body.
    fn evidence(&self) -> Option<String> {
        let message = self.error().and_then(|error| error.text("message"));
        let title = || Some(self.body.split_once("<title>")?.1.split_once("</title>")?.0);
        let text = match &message {
            Some(message) => message,
            None if self.redirect.is_some() || self.is_encoded => return None,
            None if self.is_page() => title()?,
            None => &self.body,
        };
        Some(self.endpoint.excerpt(text)).filter(|text| !text.is_empty())
    }

    fn error(&self) -> Option<Json<'_>> {
        Json::parse(&self.body)?.get("error")
    }

    fn error_code(&self) -> Option<i64> {
        self.error()?.get("code")?.as_i64()
    }
}

fn blames_session(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    text.contains("session") || text.contains("not initialized")
}

/// A JSON-RPC error, or a bare `{"error": "Session not found"}`.
fn is_session_error(message: &str) -> bool {
    let is_candidate = message.len() <= MAX_SESSION_ERROR_BYTES && message.contains(r#""error""#);
    let error = is_candidate
        .then(|| Json::parse(message)?.get("error"))
        .flatten();
    error.is_some_and(|error| {
        let code = error.get("code").and_then(Json::as_i64);
        code != Some(code::METHOD_NOT_FOUND) && blames_session(error.raw())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transport::http::testing::idle_session;

    async fn response(status: u16, body: &str) -> ErrorResponse {
        let endpoint = Rc::clone(idle_session().await.endpoint());
        ErrorResponse {
            status: StatusCode::from_u16(status).unwrap(),
            body: body.to_owned(),
            is_encoded: false,
            redirect: None,
            retry_after: None,
            challenge: Challenge::parse(String::new(), endpoint.url()),
            endpoint,
        }
    }

    #[tokio::test]
    async fn an_expiry_is_a_refusal_that_blames_the_session_and_not_the_request() {
        let bad_params = r#"{"error":{"code":-32602,"message":"no session"}}"#;
        for (status, body, expected) in [
            (404, "anything", true),
            (400, "", true),
            (400, "Server not initialized", true),
            (400, "bad input", false),
            (404, bad_params, false),
            (500, "session", false),
            (200, r#"{"error":"Session not found"}"#, true),
            (200, r#"{"result":{"error":"Session not found"}}"#, false),
            (200, r#"{"error":"no","session":1}"#, false),
        ] {
            let is_expiry = response(status, body).await.is_expiry();
            assert_eq!(is_expiry, expected, "{status} {body}");
        }
    }

    #[tokio::test]
    async fn a_json_rpc_error_gets_the_requests_id_unless_the_status_says_more() {
        let body = r#"{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":"no"}}"#;
        let reply = response(400, body).await.as_reply(OutgoingId(7));
        assert_eq!(reply.unwrap().text, body.replace("null", "7"));
        for status in [401, 429, 500, 503] {
            let reply = response(status, body).await.as_reply(OutgoingId(7));
            assert!(reply.is_none(), "{status}");
        }
    }
}
