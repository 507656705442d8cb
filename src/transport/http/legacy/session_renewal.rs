//! Serves the gateway's `initialize`, and repeats the handshake whenever the session expires.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::handshake::Handshake;
use crate::config::RemoteKind;
use crate::diagnose::Diagnosis;
use crate::transport::http::client::endpoint::Endpoint;
use crate::transport::http::client::failure::{self, Failure};
use crate::transport::http::session_state::{SessionState, SharedState};
use crate::transport::http::{exchange, inbound::Inbound, outgoing::Outgoing, session::Session};

/// More renewals than this in a minute end the link, so that the supervisor backs off.
const MAX_RENEWALS: usize = 8;
const RENEWAL_WINDOW: Duration = Duration::from_secs(60);
const CONCURRENT_REPLAYS: usize = 8;

/// Stops when dropped.
pub struct SessionRenewal {
    initialized: mpsc::Sender<Outgoing>,
    _task: AbortOnDropHandle<()>,
}

struct Renewer {
    endpoint: Rc<Endpoint>,
    inbound: Rc<Inbound>,
    state: SharedState,
    initialize: Outgoing,
}

impl SessionRenewal {
    pub fn start(
        endpoint: Rc<Endpoint>,
        inbound: Rc<Inbound>,
        state: SharedState,
        initialize: Outgoing,
    ) -> Self {
        state.set(SessionState::Initializing);
        let (initialized, receiver) = mpsc::channel(1);
        let renewer = Renewer {
            endpoint,
            inbound,
            state: state.clone(),
            initialize,
        };
        let task = tokio::task::spawn_local(state.guard(renewer.run(receiver)));
        let _task = AbortOnDropHandle::new(task);
        Self { initialized, _task }
    }

    /// Takes the gateway's `notifications/initialized`.
    pub fn initialized(&self, notification: Outgoing) {
        let _ = self.initialized.try_send(notification);
    }
}

impl Renewer {
    async fn run(self, mut initialized: mpsc::Receiver<Outgoing>) {
        let (request, kind) = (&self.initialize, self.endpoint.kind());
        let mut handshake = self.handshake();
        let mut outcome = handshake.initialize(request, kind).await;
        if matches!(&outcome, Err(error) if error.is_broken_connection()) {
            handshake = self.handshake();
            outcome = handshake.initialize(request, kind).await;
        }
        let outcome = outcome.or_else(|error| error.into_reply(request.id()));
        let handshake = Some(handshake).filter(|handshake| handshake.session().is_legacy());
        self.state.set(match &handshake {
            Some(handshake) => SessionState::AwaitingInitialized(handshake.session()),
            None => SessionState::Ready(Session::new(&self.endpoint, None)),
        });
        self.inbound.complete(request, outcome).await;
        if let Some(handshake) = handshake
            && let Some(initialized) = initialized.recv().await
        {
            let Err(failure) = self.keep_open(handshake, &initialized).await;
            self.state.set(SessionState::Lost(failure.why));
        }
    }

    async fn keep_open(
        &self,
        mut handshake: Handshake,
        initialized: &Outgoing,
    ) -> Result<Infallible, Failure> {
        handshake.finish(initialized).await?;
        let mut renewals: VecDeque<Instant> = VecDeque::new();
        loop {
            let session = handshake.session();
            self.state.set(SessionState::Ready(Rc::clone(&session)));
            if !renewals.is_empty() {
                self.inbound.notify_lists_changed().await;
            }
            session.expired().await;
            drop(handshake);
            self.inbound.cancel_server_requests().await;

            renewals.retain(|when| when.elapsed() < RENEWAL_WINDOW);
            if renewals.len() == MAX_RENEWALS {
                return Err(failure::session_lost(Vec::new()));
            }
            renewals.push_back(Instant::now());
            let id = self.endpoint.id();
            tracing::debug!("{id}: the session has ended; opening another");
            handshake = failure::with_timeout(self.renew(&session, initialized)).await?;
        }
    }

    /// `initialize` keeps its id, which the new session has not seen.
    async fn renew(&self, old: &Session, initialized: &Outgoing) -> Result<Handshake, Failure> {
        let kind = old.is_sse().then_some(RemoteKind::Sse);
        let kind = kind.or(self.endpoint.kind());
        let mut handshake = self.handshake();
        handshake.initialize(&self.initialize, kind).await?;
        let session = &handshake.session();
        if session.version() != old.version() {
            return Err(Failure::before_running(Diagnosis::new(
                "session-lost",
                "the server has restarted with another version of the protocol",
                "try again in a moment",
            )));
        }
        handshake.finish(initialized).await?;
        // A subscription that the server now refuses is no reason to lose the rest.
        futures::stream::iter(self.inbound.session_renewed().await)
            .for_each_concurrent(CONCURRENT_REPLAYS, |request| async move {
                let _ = exchange::request(&self.inbound, session, &request).await;
            })
            .await;
        Ok(handshake)
    }

    fn handshake(&self) -> Handshake {
        Handshake::new(&self.endpoint, &self.inbound, &self.state)
    }
}
