//! Why a request got no reply, and whether it may have run.

use std::time::Duration;

use url::Url;

use crate::diagnose::Diagnosis;
use crate::net::{error_chain, is_loopback, proxy_variable};

/// The code of failures that another attempt may get past.
pub const CONNECTION: &str = "connection";
/// For whatever a server should answer at once. Calls have no limit here.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);
/// A longer part of a path is taken for a key, since some providers put one there.
const MAX_SHOWN_SEGMENT_BYTES: usize = 16;
/// What Windows makes of a reply that is not TLS. Its text is in the user's language.
const SEC_E_INVALID_TOKEN: &str = "os error -2146893048";
const SEC_E_ILLEGAL_MESSAGE: &str = "os error -2146893018";

pub struct Failure {
    pub why: Diagnosis,
    pub may_have_run: bool,
}

impl Failure {
    pub fn before_running(why: Diagnosis) -> Self {
        let may_have_run = false;
        Self { why, may_have_run }
    }

    pub fn after_sending(why: Diagnosis) -> Self {
        let may_have_run = true;
        Self { why, may_have_run }
    }

    /// As when the server closes an idle connection just as we use it.
    pub fn is_broken_connection(&self) -> bool {
        self.may_have_run && self.why.code == CONNECTION
    }

    /// Adds whether the call may have run, since its caller must decide whether to repeat it.
    pub fn for_call(mut self) -> Diagnosis {
        self.why.cause += match self.may_have_run {
            true => "; the request may have run, so it was not sent again",
            false => "; the request did not run",
        };
        self.why
    }
}

/// A URL that is safe to print: no password, query or key in the path.
pub fn safe_url(url: &Url) -> String {
    let segments = url.path().split('/').map(|segment| match segment.len() {
        0..=MAX_SHOWN_SEGMENT_BYTES => segment,
        _ => "...",
    });
    let path = segments.collect::<Vec<_>>().join("/");
    url.origin().ascii_serialization() + &path
}

pub async fn with_timeout<T, E: From<Failure>>(
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let outcome = tokio::time::timeout(RESPONSE_TIMEOUT, work).await;
    outcome.unwrap_or_else(|_| {
        let seconds = RESPONSE_TIMEOUT.as_secs();
        let cause = format!("the server did not answer in {seconds} s");
        let hint = "check your network and the server's status, then try again";
        Err(Failure::after_sending(Diagnosis::new(CONNECTION, cause, hint)).into())
    })
}

pub fn request_failed(error: reqwest::Error, url: &Url) -> Failure {
    if !error.is_connect() {
        return Failure::after_sending(broken_connection(error));
    }
    let (is_dns, is_timeout) = (error.is_dns(), error.is_timeout());
    let detail = error_chain(&error.without_url());
    let origin = url.origin().ascii_serialization();
    let why = match tls_problem(&detail).filter(|_| url.scheme() == "https" && !is_dns) {
        Some((problem, hint)) => Diagnosis::new("tls", format!("{origin} {problem}"), hint),
        None => {
            let reason = match (is_dns, is_timeout) {
                (true, _) => "the name was not found",
                (_, true) => "timed out",
                _ => detail.rsplit(": ").next().unwrap_or_default(),
            };
            let cause = format!("cannot connect to {origin}: {reason}");
            Diagnosis::new(CONNECTION, cause, connection_hint(url))
        }
    };
    Failure::before_running(why.with_evidence([detail]))
}

pub fn broken_connection(error: reqwest::Error) -> Diagnosis {
    connection_lost().with_evidence([error_chain(&error.without_url())])
}

pub fn connection_lost() -> Diagnosis {
    Diagnosis::new(
        CONNECTION,
        "the connection was lost before the server answered",
        "check whether the request took effect before you try again",
    )
}

pub fn session_lost(evidence: Vec<String>) -> Failure {
    let cause = "the server keeps forgetting its sessions";
    let hint = "tell its operator; behind a load balancer, it needs sticky sessions";
    Failure::before_running(Diagnosis::new("session-lost", cause, hint).with_evidence(evidence))
}

/// Matches on the error's text, since each platform's TLS library has its own types.
fn tls_problem(detail: &str) -> Option<(&'static str, &'static str)> {
    let detail = detail.to_ascii_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|word| detail.contains(word));
    if mentions(&["tunnel error", "socks error"]) {
        None
    } else if mentions(&["expired", "not valid yet", "validity period"]) {
        let hint = "check this computer's clock; if that is right, tell the server's operator";
        Some(("has a certificate that is out of date", hint))
    } else if mentions(&["not valid for name", "principal name", "host name mismatch"]) {
        let hint = "use the host name that the certificate was made for in `url`";
        Some(("has a certificate for another name", hint))
    } else if mentions(&["certificate", "not trusted"]) {
        let hint = "if a company proxy or a private authority signed it, add that authority to \
                    the system's trust store (on Linux, SSL_CERT_FILE can name it)";
        Some(("has a certificate that this computer does not trust", hint))
    } else if mentions(&["tls", "ssl", "handshake", "corrupt message", "fatal alert"])
        || mentions(&[SEC_E_INVALID_TOKEN, SEC_E_ILLEGAL_MESSAGE])
    {
        let hint = "if the server speaks plain HTTP, begin `url` with http://";
        Some(("did not complete the TLS handshake", hint))
    } else {
        None
    }
}

fn connection_hint(url: &Url) -> String {
    match proxy_variable() {
        _ if is_loopback(url) => "start the server, and check the port in `url`".to_owned(),
        Some(name) => format!("check `url`, your network, and the proxy that {name} names"),
        None => "check `url` and your network; behind a proxy, set HTTPS_PROXY in the host's \
                 entry for Trunkline"
            .to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_safe_url_has_no_password_query_or_long_segment() {
        let url = "https://me:pass@example.com:8443/s/0123456789abcdef0123/mcp?key=k#f";
        let url = Url::parse(url).unwrap();
        assert_eq!(safe_url(&url), "https://example.com:8443/s/.../mcp");
    }
}
