//! The steps that open a legacy session, over whichever transport the server turns out to speak.

use std::rc::Rc;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderValue};
use tokio::time::timeout;

use crate::config::RemoteKind;
use crate::diagnose::{Diagnosis, Retry};
use crate::transport::http::client::{
    Cursor, Endpoint, Event, EventStream, ExchangeError, Failure, Payload, body, failure,
};
use crate::transport::http::{exchange, inbound::Inbound, outgoing::Outgoing, session::Session};
use crate::wire::Json;

const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(10);

type SseStream = (Rc<Session>, EventStream);

/// If the reply is a result, the session `is_legacy` from then on.
pub async fn send_initialize(
    inbound: &Inbound,
    session: &Rc<Session>,
    request: &Outgoing,
) -> Result<Payload, ExchangeError> {
    let reply = exchange::request(inbound, session, request).await?;
    if let Some(result) = Json::parse(&reply.text).and_then(|reply| reply.get("result")) {
        // A server that names no version is taken for the oldest with this transport.
        let version = result.text("protocolVersion");
        let version = version.and_then(|version| HeaderValue::from_str(&version).ok());
        session.set_version(version.unwrap_or(HeaderValue::from_static("2025-03-26")));
    }
    Ok(reply)
}

pub async fn send_initialized(session: &Session, message: &Outgoing) -> Result<(), Failure> {
    match exchange::notify(session, message).await {
        Err(error) if session.is_expiry(&error) => {
            Err(failure::session_lost(Failure::from(error).why.evidence))
        }
        // Home-made servers answer any notification with an error, and serve all the same.
        Ok(()) | Err(ExchangeError::Refused(_)) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Tries HTTP+SSE. `post_error` is how the server refused Streamable HTTP, if that was tried.
pub async fn try_sse(
    endpoint: &Rc<Endpoint>,
    post_error: Option<ExchangeError>,
) -> Result<SseStream, ExchangeError> {
    let forbids_sse = endpoint.kind() == Some(RemoteKind::StreamableHttp);
    let opened = timeout(ENDPOINT_TIMEOUT, open_sse(endpoint)).await;
    match opened.unwrap_or(Ok(None)) {
        Ok(Some(_)) if forbids_sse => Err(ExchangeError::SseServer),
        Ok(Some(stream)) => Ok(stream),
        Err(error @ ExchangeError::Failed(_)) => Err(error),
        Err(ExchangeError::Refused(refusal))
            if refusal.needs_login()
                || matches!(refusal.status(), 200..=299)
                || (post_error.is_none() && !matches!(refusal.status(), 400 | 405 | 406)) =>
        {
            Err(refusal.failure().into())
        }
        // The response to the POST says more than that to a GET which was only a guess.
        _ => Err(post_error.unwrap_or_else(|| not_sse().into())),
    }
}

/// Opens the stream of the HTTP+SSE transport, whose first event says where to post.
/// None if no such event comes.
async fn open_sse(endpoint: &Rc<Endpoint>) -> Result<Option<SseStream>, ExchangeError> {
    let response = endpoint.get(HeaderMap::new()).await?;
    if !body::is_event_stream(&response) {
        return Err(ExchangeError::read(endpoint, response).await);
    }
    let base = response.url().clone();
    let mut events = EventStream::new(response, endpoint.budget());
    let Ok(Some(Event::Endpoint(target))) = events.next(&mut Cursor::default()).await else {
        return Ok(None);
    };
    let Ok(target) = base.join(target.trim()) else {
        return Ok(None);
    };
    if !endpoint.is_same_origin(&target) {
        let target = failure::safe_url(&target);
        let cause = format!("the server wants messages sent to another origin, {target}");
        let hint = "if that is the same server and you trust it, use that origin in `url`";
        let why = Diagnosis::new("foreign-endpoint", cause, hint).with_retry(Retry::Never);
        return Err(Failure::before_running(why).into());
    }
    Ok(Some((Session::new(endpoint, Some(target)), events)))
}

fn not_sse() -> Failure {
    Failure::before_running(Diagnosis::new(
        "wrong-transport",
        "the entry's `type` is `sse`, but the server does not open an HTTP+SSE stream",
        "remove `type` from the entry, so that the transport is detected",
    ))
}
