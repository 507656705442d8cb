//! Runs one link: a task for each line that the gateway writes, and the shutdown.

use std::rc::Rc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinSet, spawn_local};
use tokio::time::timeout;
use tokio_util::task::{AbortOnDropHandle, JoinMap};

use super::call::Caller;
use super::client::{Endpoint, Failure, Payload};
use super::exchange;
use super::inbound::Inbound;
use super::legacy::session_renewal::SessionRenewal;
use super::outgoing::{Kind, Outgoing};
use super::session::Session;
use super::session_state::{SessionState, SharedState};
use crate::protocol::ids::OutgoingId;
use crate::transport::{Ending, FarEnd, LinkEvent, Reader, Writer};
use crate::wire::{self, Json};

const QUEUED_LINES: usize = 16;
/// Replies count too. Beyond this many under way, the gateway's lines are left unread.
const MAX_OPEN_NOTIFICATIONS: usize = 128;
/// How long the calls of a lost link have to report their failures.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(200);
/// A host gives us 2 s between closing our input and SIGTERM.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(1500);
const REFRESH_TIMEOUT: Duration = Duration::from_secs(10);

struct Driver {
    endpoint: Rc<Endpoint>,
    inbound: Rc<Inbound>,
    state: SharedState,
    caller: Rc<Caller>,
    calls: JoinMap<OutgoingId, ()>,
    notifications: JoinSet<()>,
    renewal: Option<AbortOnDropHandle<()>>,
    /// Passes `notifications/initialized` to the renewal task, once.
    initialized: Option<oneshot::Sender<Outgoing>>,
}

pub async fn run(endpoint: Rc<Endpoint>, mut far_end: FarEnd) {
    let state = SharedState::new(SessionState::Ready(Session::new(&endpoint, None)));
    let (lines, queued) = mpsc::channel(QUEUED_LINES);
    let writing = spawn_local(state.guard(write_lines(queued, far_end.writer)));
    let writing = AbortOnDropHandle::new(writing);
    let inbound = Rc::new(Inbound::new(lines, far_end.events.clone()));
    let mut driver = Driver {
        caller: Rc::new(Caller::new(&endpoint, &inbound, &state)),
        endpoint: Rc::clone(&endpoint),
        inbound,
        state: state.clone(),
        calls: JoinMap::new(),
        notifications: JoinSet::new(),
        renewal: None,
        initialized: None,
    };
    tokio::select! {
        biased;
        _ = state.lost() => {}
        () = state.guard(driver.read_lines(&mut far_end.reader)) => {}
        _ = far_end.stopped => {}
    }
    match state.get() {
        SessionState::Lost(why) => {
            let drain = async { while driver.calls.join_next().await.is_some() {} };
            let _ = timeout(DRAIN_TIMEOUT, drain).await;
            let ended = LinkEvent::Ended(Ending::Lost(why));
            let _ = far_end.events.send(ended).await;
        }
        SessionState::Ready(session) | SessionState::AwaitingInitialized(session) => {
            let _ = timeout(SHUTDOWN_TIMEOUT, driver.shut_down(&session)).await;
        }
        SessionState::Initializing => {}
    }
    drop((driver, writing));
    if let Some(bearer) = endpoint.bearer() {
        let _ = timeout(REFRESH_TIMEOUT, bearer.finish_refresh()).await;
    }
}

impl Driver {
    async fn read_lines(&mut self, reader: &mut Reader) {
        let mut input = BufReader::new(reader).lines();
        loop {
            let has_room = self.notifications.len() < MAX_OPEN_NOTIFICATIONS;
            tokio::select! {
                biased;
                Some(_) = self.calls.join_next() => {}
                Some(_) = self.notifications.join_next() => {}
                line = input.next_line(), if has_room => match line {
                    Ok(Some(line)) => self.dispatch(line),
                    Ok(None) | Err(_) => return,
                },
            }
        }
    }

    fn dispatch(&mut self, line: String) {
        let Some(message) = Outgoing::parse(line) else {
            return;
        };
        let (inbound, state) = (Rc::clone(&self.inbound), self.state.clone());
        match (&*message.method, message.kind) {
            ("initialize", Kind::Request(_)) => {
                state.set(SessionState::Initializing);
                let (sender, initialized) = oneshot::channel();
                let renewal = SessionRenewal::new(&self.endpoint, &inbound, &state);
                let task = spawn_local(state.guard(renewal.run(message, initialized)));
                self.renewal = Some(AbortOnDropHandle::new(task));
                self.initialized = Some(sender);
            }
            (_, Kind::Request(id)) => {
                let caller = Rc::clone(&self.caller);
                let call = async move { caller.call(message).await };
                self.calls.spawn_local(id, state.guard(call));
            }
            ("notifications/initialized", _) => {
                if let Some(sender) = self.initialized.take() {
                    let _ = sender.send(message);
                }
            }
            (method, _) => {
                if method == "notifications/cancelled"
                    && let Some(id) = message.param("requestId").and_then(Json::as_u64)
                {
                    self.calls.abort(&OutgoingId(id));
                }
                let sending = self.state.guard(notify(inbound, state, message));
                self.notifications.spawn_local(sending);
            }
        }
    }

    async fn shut_down(&mut self, session: &Session) {
        self.calls.abort_all();
        self.renewal = None;
        while self.notifications.join_next().await.is_some() {}
        session.terminate().await;
    }
}

/// Sends a notification, or a reply to one of the server's requests.
async fn notify(inbound: Rc<Inbound>, state: SharedState, message: Outgoing) {
    let session = match message.kind {
        Kind::Reply => inbound.close_server_request(&message),
        _ => state.ready().await.ok(),
    };
    let Some(session) = session else { return };
    let Ok(_reservation) = session.endpoint().budget().reserve(message.body.len()) else {
        return;
    };
    // A modern server takes the closing of the request's stream as its cancellation.
    if message.method == "notifications/cancelled" && !session.is_legacy() {
        return;
    }
    if let Err(error) = exchange::notify(&session, &message).await {
        if session.is_expiry(&error) {
            return session.expire();
        }
        let (id, why) = (session.endpoint().id(), Failure::from(error).why);
        match &*message.method {
            "" => tracing::warn!("{id}: an answer to the server's request was lost: {why}"),
            method => tracing::debug!("{id}: {method} was lost: {why}"),
        }
    }
}

/// The only writer, so that a cancelled task can never leave half a line.
async fn write_lines(mut queued: mpsc::Receiver<Payload>, mut out: Writer) -> std::io::Result<()> {
    while let Some(payload) = queued.recv().await {
        out.write_all(wire::compact(&payload.text).as_bytes())
            .await?;
        out.write_all(b"\n").await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use tokio::task::LocalSet;

    use super::super::testing::idle_session;
    use super::*;
    use crate::transport::Link;
    use crate::transport::testing::PanickingStream;

    #[tokio::test]
    async fn a_panic_while_reading_the_gateways_lines_ends_the_link() {
        let (mut link, mut far_end) = Link::in_process();
        far_end.reader = Box::new(PanickingStream);
        let endpoint = Rc::clone(idle_session().await.endpoint());
        LocalSet::new().run_until(run(endpoint, far_end)).await;
        let event = link.events.recv().await;
        assert!(
            matches!(&event, Some(LinkEvent::Ended(Ending::Lost(why))) if why.code == "internal-error"),
            "{event:?}"
        );
    }
}
