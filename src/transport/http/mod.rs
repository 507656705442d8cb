//! Remote servers: Streamable HTTP of both eras, and the older HTTP+SSE.
//!
//! A driver sits at the far end of an in-process link. It turns each line that the gateway writes
//! into a POST, and each message that comes back into a line, with its bytes unchanged.

mod body;
mod budget;
mod call;
mod driver;
mod endpoint;
mod exchange;
mod handshake;
mod keeper;
mod listen;
mod marks;
mod mirror;
mod network;
mod outgoing;
mod pool;
mod refusal;
mod session;
mod traffic;

use reqwest::StatusCode;

use self::endpoint::Endpoint;
use self::outgoing::Outgoing;
use super::Link;
use crate::auth::{Bearer, Challenge};
use crate::config::Remote;
use crate::diagnose::Diagnosis;
use crate::files::Dirs;
use crate::redact::Redactor;

/// A link to a remote server. Nothing is sent until the first line is written to it.
pub async fn connect(
    id: &str,
    remote: &Remote,
    dirs: &Dirs,
    redactor: &Redactor,
) -> Result<Link, Diagnosis> {
    let mut endpoint = Endpoint::new(id, remote, redactor).await?;
    if !endpoint.has_own_authorization() {
        endpoint.bearer = Some(Bearer::open(dirs, remote, redactor).await?);
    }
    let (link, far_end) = Link::in_process();
    tokio::task::spawn_local(traffic::carry(endpoint, far_end));
    Ok(link)
}

/// What the server demands of a request with no token, for `login` to start from.
pub async fn challenge(
    id: &str,
    remote: &Remote,
    redactor: &Redactor,
) -> Result<Option<Challenge>, Diagnosis> {
    let endpoint = Endpoint::new(id, remote, redactor).await?;
    if endpoint.has_own_authorization() {
        return Err(Diagnosis::new(
            "login-failed",
            "the entry sends its own `Authorization` header, so a login would not be used",
            "remove the header from `headers`, or the password from `url`, then sign in",
        ));
    }
    // This request changes nothing on a server of either era.
    let probe = Outgoing::discover();
    let headers = probe.as_ref().map(mirror::standard).unwrap_or_default();
    let body = probe.map(|probe| probe.body).unwrap_or_default();
    let post = endpoint.post(&endpoint.url, headers, body);
    let response = network::promptly(post).await;
    let response = response.map_err(|failure| failure.why)?;
    let is_demand = response.status() == StatusCode::UNAUTHORIZED;
    Ok(is_demand.then(|| endpoint.challenge(&response)))
}
