//! Serves the gateway's `initialize`, and repeats the handshake whenever the session expires.

use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use super::{handshake, listen};
use crate::config::RemoteKind;
use crate::diagnose::Diagnosis;
use crate::transport::http::client::{Endpoint, ExchangeError, Failure, Payload, failure};
use crate::transport::http::session_state::{SessionState, SharedState};
use crate::transport::http::{exchange, inbound::Inbound, outgoing::Outgoing, session::Session};

/// More renewals than this in a minute end the link, so that the supervisor backs off.
const MAX_RENEWALS: usize = 8;
const RENEWAL_WINDOW: Duration = Duration::from_secs(60);
const CONCURRENT_REPLAYS: usize = 8;
/// What the server says about the first calls is lost if the GET stream opens after them. But
/// some servers never answer the GET, so the wait for it is short.
const GET_STREAM_WAIT: Duration = Duration::from_millis(250);

/// Holds the current session, and the task that listens on it.
pub struct SessionRenewal {
    inbound: Rc<Inbound>,
    state: SharedState,
    session: Rc<Session>,
    listener: JoinSet<()>,
}

impl SessionRenewal {
    pub fn new(endpoint: &Rc<Endpoint>, inbound: &Rc<Inbound>, state: &SharedState) -> Self {
        Self {
            inbound: Rc::clone(inbound),
            state: state.clone(),
            session: Session::new(endpoint, None),
            listener: JoinSet::new(),
        }
    }

    /// `initialized` brings the gateway's `notifications/initialized`.
    pub async fn run(mut self, initialize: Outgoing, initialized: oneshot::Receiver<Outgoing>) {
        let is_sse = self.session.endpoint().kind() == Some(RemoteKind::Sse);
        let mut outcome = self.open(&initialize, is_sse).await;
        if matches!(&outcome, Err(error) if error.is_broken_connection()) {
            self.reset();
            outcome = self.open(&initialize, is_sse).await;
        }
        let outcome = outcome.or_else(|error| error.into_reply(initialize.id()));
        if !self.session.is_legacy() {
            // The gateway may go on without a session, as with a modern server.
            self.reset();
            self.state.set(SessionState::Ready(self.session));
            return self.inbound.complete(&initialize, outcome).await;
        }
        let session = Rc::clone(&self.session);
        self.state.set(SessionState::AwaitingInitialized(session));
        self.inbound.complete(&initialize, outcome).await;
        if let Ok(initialized) = initialized.await {
            let Err(failure) = self.keep_open(&initialize, &initialized).await;
            self.state.set(SessionState::Lost(failure.why));
        }
    }

    /// Stops listening, and starts again with a session that the server does not know yet.
    fn reset(&mut self) {
        *self = Self::new(self.session.endpoint(), &self.inbound, &self.state);
    }

    /// Sends `initialize`: by Streamable HTTP first, unless the server is known to speak HTTP+SSE.
    async fn open(&mut self, request: &Outgoing, is_sse: bool) -> Result<Payload, ExchangeError> {
        let mut post_error = None;
        if !is_sse {
            match handshake::send_initialize(&self.inbound, &self.session, request).await {
                Err(error) if error.suggests_sse() => post_error = Some(error),
                outcome => return outcome,
            }
        }
        let (session, events) = handshake::try_sse(self.session.endpoint(), post_error).await?;
        self.session = Rc::clone(&session);
        let listening = listen::sse(Rc::clone(&self.inbound), session, events);
        self.listener.spawn_local(self.state.guard(listening));
        handshake::send_initialize(&self.inbound, &self.session, request).await
    }

    /// Sends `notifications/initialized` and starts to listen.
    async fn finish_handshake(&mut self, initialized: &Outgoing) -> Result<(), Failure> {
        handshake::send_initialized(&self.session, initialized).await?;
        if !self.session.is_sse() {
            let (tried, first_attempt) = oneshot::channel();
            let listening = listen::streamable(self.inbound.clone(), self.session.clone(), tried);
            self.listener.spawn_local(self.state.guard(listening));
            let _ = timeout(GET_STREAM_WAIT, first_attempt).await;
        }
        Ok(())
    }

    async fn keep_open(
        &mut self,
        initialize: &Outgoing,
        initialized: &Outgoing,
    ) -> Result<Infallible, Failure> {
        self.finish_handshake(initialized).await?;
        let mut renewals: Vec<Instant> = Vec::new();
        loop {
            let old = Rc::clone(&self.session);
            self.state.set(SessionState::Ready(Rc::clone(&old)));
            if !renewals.is_empty() {
                self.inbound.notify_lists_changed().await;
            }
            old.expired().await;
            self.reset();
            self.inbound.cancel_server_requests().await;

            renewals.retain(|when| when.elapsed() < RENEWAL_WINDOW);
            if renewals.len() == MAX_RENEWALS {
                return Err(failure::session_lost(Vec::new()));
            }
            renewals.push(Instant::now());
            let id = old.endpoint().id();
            tracing::debug!("{id}: the session has ended; opening another");
            let renewal = async {
                // `initialize` keeps its id, which the new session has not seen.
                self.open(initialize, old.is_sse()).await?;
                self.restore(&old, initialized).await
            };
            failure::with_timeout(renewal).await?;
        }
    }

    /// Brings a new session to where the `old` one was.
    async fn restore(&mut self, old: &Session, initialized: &Outgoing) -> Result<(), Failure> {
        if self.session.version() != old.version() {
            return Err(Failure::before_running(Diagnosis::new(
                "session-lost",
                "the server has restarted with another version of the protocol",
                "try again in a moment",
            )));
        }
        self.finish_handshake(initialized).await?;
        let (inbound, session) = (&self.inbound, &self.session);
        // A subscription that the server now refuses is no reason to lose the rest.
        futures::stream::iter(inbound.session_renewed().await)
            .for_each_concurrent(CONCURRENT_REPLAYS, |request| async move {
                let _ = exchange::request(inbound, session, &request).await;
            })
            .await;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;
    use crate::protocol::ids::OutgoingId;
    use crate::transport::LinkEvent;
    use crate::transport::http::testing::{Gateway, local_endpoint};

    #[tokio::test]
    async fn initialize_is_tried_twice_on_a_broken_connection_and_then_fails_alone() {
        let ((endpoint, listener), mut gateway) = (local_endpoint().await, Gateway::new());
        let state = SharedState::new(SessionState::Initializing);
        let hang_up = async {
            for _ in 0..2 {
                let (mut stream, _) = listener.accept().await.unwrap();
                assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
            }
        };
        let initialize = Outgoing::request(OutgoingId(1), "initialize", "{}");
        let renewal = SessionRenewal::new(&endpoint, &gateway.inbound, &state);
        let both = async { tokio::join!(renewal.run(initialize, oneshot::channel().1), hang_up) };
        let limit = Duration::from_secs(20);
        tokio::time::timeout(limit, both).await.unwrap();
        let event = gateway.events.try_recv().unwrap();
        assert!(matches!(event, LinkEvent::Failed { why, .. } if why.code == failure::CONNECTION));
        assert!(
            state
                .ready()
                .await
                .is_ok_and(|session| !session.is_legacy())
        );
    }
}
