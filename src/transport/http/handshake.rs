//! Opens a legacy session, over whichever transport the server turns out to speak.

use std::rc::Rc;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderValue};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::body::{self, Cursor, EVENT_STREAM, Event, Events};
use super::budget::Held;
use super::driver::Driver;
use super::exchange::{self, Miss};
use super::listen;
use super::network::{Failure, shown};
use super::outgoing::Outgoing;
use super::refusal::Refusal;
use super::session::Session;
use crate::config::RemoteKind;
use crate::diagnose::{Diagnosis, Retry};
use crate::wire::Json;

const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(10);
/// What the server says about the first calls is lost if the GET stream opens after them. But
/// some servers never answer the GET, so the wait for it is short.
const GET_STREAM_WAIT: Duration = Duration::from_millis(250);

/// A session, and the task that listens on it until this is dropped.
#[derive(Default)]
pub struct Opened {
    pub session: Rc<Session>,
    listener: JoinSet<()>,
}

/// Sends `initialize`. The session is usable if the reply is a result, which `is_legacy` tells.
pub async fn open(
    driver: &Rc<Driver>,
    initialize: &Outgoing,
    kind: Option<RemoteKind>,
) -> Result<(Opened, Held), Miss> {
    let mut opened = Opened::default();
    let mut posted = None;
    if kind != Some(RemoteKind::Sse) {
        match exchange::ask(driver, &opened.session, initialize).await {
            Ok(reply) => return Ok(greeted(opened, reply)),
            Err(Miss::Refused(refusal)) if !refusal.suggests_sse() => {
                return Err(Miss::Refused(refusal));
            }
            Err(Miss::Failed(failure)) => return Err(failure.into()),
            Err(miss) => posted = Some(miss),
        }
    }
    let (session, events) = match (open_sse(driver).await, posted) {
        (Ok(_), _) if kind == Some(RemoteKind::StreamableHttp) => return Err(Miss::SpeaksSse),
        (Ok(stream), _) => stream,
        (Err(NoSse::Failed(failure)), _) => return Err(failure.into()),
        (Err(NoSse::Refused(refusal)), posted)
            if refusal.wants_login()
                || refusal.status.is_success()
                || (posted.is_none() && !matches!(refusal.status.as_u16(), 400 | 405 | 406)) =>
        {
            return Err(refusal.failure(&driver.endpoint).into());
        }
        // The answer to the POST says more than that to a GET which was only a guess.
        (Err(_), Some(posted)) => return Err(posted),
        (Err(_), None) => return Err(not_sse().into()),
    };
    opened.session = Rc::new(session);
    let listening = listen::sse(Rc::clone(driver), Rc::clone(&opened.session), events);
    opened.listener.spawn_local(listening);
    let reply = exchange::ask(driver, &opened.session, initialize).await?;
    Ok(greeted(opened, reply))
}

/// Sends `notifications/initialized` and starts to listen.
pub async fn finish(
    driver: &Rc<Driver>,
    opened: &mut Opened,
    initialized: &Outgoing,
) -> Result<(), Failure> {
    let session = &opened.session;
    match exchange::tell(driver, session, initialized).await {
        // Home-made servers answer any notification with an error, and serve all the same.
        Err(miss @ Miss::Refused(_)) if !miss.is_expiry(session) => {}
        Err(miss @ Miss::Refused(_)) => {
            let evidence = miss.failure(driver).why.evidence;
            return Err(Failure::before_running(forgetful().with_evidence(evidence)));
        }
        Err(miss) => return Err(miss.failure(driver)),
        Ok(()) => {}
    }
    if session.sse_endpoint.is_none() {
        let (tried, first_attempt) = oneshot::channel();
        let listening = listen::streamable(Rc::clone(driver), Rc::clone(session), tried);
        opened.listener.spawn_local(listening);
        let _ = timeout(GET_STREAM_WAIT, first_attempt).await;
    }
    Ok(())
}

pub fn forgetful() -> Diagnosis {
    Diagnosis::new(
        "session-lost",
        "the server keeps forgetting its sessions",
        "tell its operator; behind a load balancer, it needs sticky sessions",
    )
}

fn greeted(opened: Opened, reply: Held) -> (Opened, Held) {
    if let Some(result) = Json::parse(&reply.text).and_then(|reply| reply.get("result")) {
        // A server that names no version is taken for the oldest with this transport.
        let version = result.text("protocolVersion");
        let version = version.and_then(|version| HeaderValue::from_str(&version).ok());
        let version = version.unwrap_or(HeaderValue::from_static("2025-03-26"));
        let _ = opened.session.version.set(version);
    }
    (opened, reply)
}

enum NoSse {
    Refused(Box<Refusal>),
    NoEndpoint,
    Failed(Failure),
}

/// Opens the stream of the HTTP+SSE transport, whose first event says where to post.
async fn open_sse(driver: &Driver) -> Result<(Session, Events), NoSse> {
    let endpoint = &driver.endpoint;
    let opening = async {
        let response = endpoint.get(HeaderMap::new()).await;
        let response = response.map_err(NoSse::Failed)?;
        if !response.status().is_success() || !body::has_type(&response, EVENT_STREAM) {
            let refusal = Refusal::read(endpoint, response).await;
            return Err(NoSse::Refused(refusal.into()));
        }
        let base = response.url().clone();
        let mut events = Events::new(response, &driver.budget);
        let Ok(Some(Event::Endpoint(target))) = events.next(&mut Cursor::default()).await else {
            return Err(NoSse::NoEndpoint);
        };
        let target = base.join(target.trim()).map_err(|_| NoSse::NoEndpoint)?;
        if !endpoint.is_same_origin(&target) {
            let why = Diagnosis::new(
                "foreign-endpoint",
                format!(
                    "the server wants messages sent to another origin, {}",
                    shown(&target)
                ),
                "if that is the same server and you trust it, use that origin in `url`",
            );
            let why = why.with_retry(Retry::Never);
            return Err(NoSse::Failed(Failure::before_running(why)));
        }
        Ok((Session::over_sse(target), events))
    };
    let opened = timeout(ENDPOINT_TIMEOUT, opening).await;
    opened.unwrap_or(Err(NoSse::NoEndpoint))
}

fn not_sse() -> Failure {
    Failure::before_running(Diagnosis::new(
        "wrong-transport",
        "the entry's `type` is `sse`, but the server does not open an HTTP+SSE stream",
        "remove `type` from the entry, so that the transport is detected",
    ))
}
