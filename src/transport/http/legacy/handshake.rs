//! Opens a legacy session, over whichever transport the server turns out to speak.

use std::rc::Rc;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderValue};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::listen;
use crate::config::RemoteKind;
use crate::diagnose::{Diagnosis, Retry};
use crate::transport::http::client::{
    Cursor, Endpoint, ErrorResponse, Event, EventStream, ExchangeError, Failure, Payload, body,
    failure,
};
use crate::transport::http::session_state::SharedState;
use crate::transport::http::{exchange, inbound::Inbound, outgoing::Outgoing, session::Session};
use crate::wire::Json;

const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(10);
/// What the server says about the first calls is lost if the GET stream opens after them. But
/// some servers never answer the GET, so the wait for it is short.
const GET_STREAM_WAIT: Duration = Duration::from_millis(250);

/// Holds the current session, and the task that listens on it.
pub struct Handshake {
    inbound: Rc<Inbound>,
    state: SharedState,
    session: Rc<Session>,
    listener: JoinSet<()>,
}

impl Handshake {
    pub fn new(endpoint: &Rc<Endpoint>, inbound: &Rc<Inbound>, state: &SharedState) -> Self {
        Self {
            inbound: Rc::clone(inbound),
            state: state.clone(),
            session: Session::new(endpoint, None),
            listener: JoinSet::new(),
        }
    }

    pub fn session(&self) -> Rc<Session> {
        Rc::clone(&self.session)
    }

    /// Stops listening, and starts again with a session that the server does not know yet.
    pub fn reset(&mut self) {
        *self = Self::new(self.session.endpoint(), &self.inbound, &self.state);
    }

    /// Sends `initialize`. If the reply is a result, the session `is_legacy` from then on.
    pub async fn initialize(
        &mut self,
        request: &Outgoing,
        kind: Option<RemoteKind>,
    ) -> Result<Payload, ExchangeError> {
        let mut post_error = None;
        if kind != Some(RemoteKind::Sse) {
            match self.post_initialize(request).await {
                Err(error) if error.suggests_sse() => post_error = Some(error),
                outcome => return outcome,
            }
        }
        let forbids_sse = kind == Some(RemoteKind::StreamableHttp);
        let (session, events) = match (open_sse(self.session.endpoint()).await, post_error) {
            (Ok(Some(_)), _) if forbids_sse => Err(ExchangeError::SseServer),
            (Ok(Some(stream)), _) => Ok(stream),
            (Err(error @ ExchangeError::Failed(_)), _) => Err(error),
            (Err(ExchangeError::Refused(refusal)), post_error)
                if refusal.needs_login()
                    || matches!(refusal.status(), 200..=299)
                    || (post_error.is_none() && !matches!(refusal.status(), 400 | 405 | 406)) =>
            {
                Err(refusal.failure().into())
            }
            // The response to the POST says more than that to a GET which was only a guess.
            (_, post_error) => Err(post_error.unwrap_or_else(|| not_sse().into())),
        }?;
        self.session = session;
        let listening = listen::sse(Rc::clone(&self.inbound), self.session(), events);
        self.listener.spawn_local(self.state.guard(listening));
        self.post_initialize(request).await
    }

    /// Sends `notifications/initialized` and starts to listen.
    pub async fn finish(&mut self, initialized: &Outgoing) -> Result<(), Failure> {
        match exchange::notify(&self.session, initialized).await {
            Err(error) if self.session.is_expiry(&error) => {
                return Err(failure::session_lost(Failure::from(error).why.evidence));
            }
            // Home-made servers answer any notification with an error, and serve all the same.
            Ok(()) | Err(ExchangeError::Refused(_)) => {}
            Err(error) => return Err(error.into()),
        }
        if !self.session.is_sse() {
            let (tried, first_attempt) = oneshot::channel();
            let listening = listen::streamable(Rc::clone(&self.inbound), self.session(), tried);
            self.listener.spawn_local(self.state.guard(listening));
            let _ = timeout(GET_STREAM_WAIT, first_attempt).await;
        }
        Ok(())
    }

    async fn post_initialize(&self, request: &Outgoing) -> Result<Payload, ExchangeError> {
        let reply = exchange::request(&self.inbound, &self.session, request).await?;
        if let Some(result) = Json::parse(&reply.text).and_then(|reply| reply.get("result")) {
            // A server that names no version is taken for the oldest with this transport.
            let version = result.text("protocolVersion");
            let version = version.and_then(|version| HeaderValue::from_str(&version).ok());
            let version = version.unwrap_or(HeaderValue::from_static("2025-03-26"));
            self.session.set_version(version);
        }
        Ok(reply)
    }
}

type SseStream = (Rc<Session>, EventStream);

/// Opens the stream of the HTTP+SSE transport, whose first event says where to post.
/// None if no such event comes.
async fn open_sse(endpoint: &Rc<Endpoint>) -> Result<Option<SseStream>, ExchangeError> {
    let opening = async {
        let response = endpoint.get(HeaderMap::new()).await?;
        if !body::is_event_stream(&response) {
            let refusal = ErrorResponse::read(endpoint, response).await;
            return Err(ExchangeError::Refused(refusal));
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
    };
    timeout(ENDPOINT_TIMEOUT, opening).await.unwrap_or(Ok(None))
}

fn not_sse() -> Failure {
    Failure::before_running(Diagnosis::new(
        "wrong-transport",
        "the entry's `type` is `sse`, but the server does not open an HTTP+SSE stream",
        "remove `type` from the entry, so that the transport is detected",
    ))
}
