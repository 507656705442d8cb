//! Serves the gateway's `initialize`, and repeats the handshake whenever the session expires.

use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::handshake::Handshake;
use crate::config::RemoteKind;
use crate::diagnose::Diagnosis;
use crate::transport::http::client::{Endpoint, Failure, failure};
use crate::transport::http::session_state::{SessionState, SharedState};
use crate::transport::http::{exchange, inbound::Inbound, outgoing::Outgoing, session::Session};

/// More renewals than this in a minute end the link, so that the supervisor backs off.
const MAX_RENEWALS: usize = 8;
const RENEWAL_WINDOW: Duration = Duration::from_secs(60);
const CONCURRENT_REPLAYS: usize = 8;

pub struct SessionRenewal {
    inbound: Rc<Inbound>,
    state: SharedState,
    handshake: Handshake,
}

impl SessionRenewal {
    pub fn new(endpoint: &Rc<Endpoint>, inbound: &Rc<Inbound>, state: &SharedState) -> Self {
        Self {
            inbound: Rc::clone(inbound),
            state: state.clone(),
            handshake: Handshake::new(endpoint, inbound, state),
        }
    }

    /// `initialized` brings the gateway's `notifications/initialized`.
    pub async fn run(mut self, initialize: Outgoing, initialized: oneshot::Receiver<Outgoing>) {
        let kind = self.handshake.session().endpoint().kind();
        let mut outcome = self.handshake.initialize(&initialize, kind).await;
        if matches!(&outcome, Err(error) if error.is_broken_connection()) {
            self.handshake.reset();
            outcome = self.handshake.initialize(&initialize, kind).await;
        }
        let outcome = outcome.or_else(|error| error.into_reply(initialize.id()));
        if !self.handshake.session().is_legacy() {
            // The gateway may go on without a session, as with a modern server.
            self.handshake.reset();
            self.state
                .set(SessionState::Ready(self.handshake.session()));
            return self.inbound.complete(&initialize, outcome).await;
        }
        let session = self.handshake.session();
        self.state.set(SessionState::AwaitingInitialized(session));
        self.inbound.complete(&initialize, outcome).await;
        if let Ok(initialized) = initialized.await {
            let Err(failure) = self.keep_open(&initialize, &initialized).await;
            self.state.set(SessionState::Lost(failure.why));
        }
    }

    async fn keep_open(
        &mut self,
        initialize: &Outgoing,
        initialized: &Outgoing,
    ) -> Result<Infallible, Failure> {
        self.handshake.finish(initialized).await?;
        let mut renewals: Vec<Instant> = Vec::new();
        loop {
            let session = self.handshake.session();
            self.state.set(SessionState::Ready(Rc::clone(&session)));
            if !renewals.is_empty() {
                self.inbound.notify_lists_changed().await;
            }
            session.expired().await;
            self.handshake.reset();
            self.inbound.cancel_server_requests().await;

            renewals.retain(|when| when.elapsed() < RENEWAL_WINDOW);
            if renewals.len() == MAX_RENEWALS {
                return Err(failure::session_lost(Vec::new()));
            }
            renewals.push(Instant::now());
            let id = session.endpoint().id();
            tracing::debug!("{id}: the session has ended; opening another");
            failure::with_timeout(self.renew(&session, initialize, initialized)).await?;
        }
    }

    /// `initialize` keeps its id, which the new session has not seen.
    async fn renew(
        &mut self,
        old: &Session,
        initialize: &Outgoing,
        initialized: &Outgoing,
    ) -> Result<(), Failure> {
        let kind = old.is_sse().then_some(RemoteKind::Sse);
        let kind = kind.or(old.endpoint().kind());
        self.handshake.initialize(initialize, kind).await?;
        let (inbound, session) = (&self.inbound, &self.handshake.session());
        if session.version() != old.version() {
            return Err(Failure::before_running(Diagnosis::new(
                "session-lost",
                "the server has restarted with another version of the protocol",
                "try again in a moment",
            )));
        }
        self.handshake.finish(initialized).await?;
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
