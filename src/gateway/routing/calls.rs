//! The table of calls that servers are working on, with their progress tokens and timeouts.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use compact_str::CompactString;
use foldhash::HashMap;
use tokio::time::{Instant, sleep};

use super::routable::Routable;
use crate::catalog::ServerKey;
use crate::diagnose::Diagnosis;
use crate::downstream::{Connection, HOST_BACKLOG_BYTES, Server};
use crate::gateway::events::{Event, Scheduled, Scheduler};
use crate::gateway::session::{Answer, Clients, Method, Request};
use crate::protocol::ids::{CallId, OutgoingId, RequestKey};
use crate::protocol::{IdMap, meta};
use crate::transport::Outbox;
use crate::wire::{Id, Json, Message, Splice};

pub const MAX_CALLS_PER_SERVER: usize = 4096;
/// After a suspended process resumes, its timers fire before its pipes are read. A timeout waits
/// this much longer, so that a reply which is already there wins.
const TIMEOUT_GRACE: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Destination {
    pub key: ServerKey,
    pub server: Rc<Server>,
    pub connection: Rc<Connection>,
}

impl Destination {
    pub fn is_on(&self, connection: &Connection) -> bool {
        self.connection.id() == connection.id()
    }

    pub fn failure(&self, why: &Diagnosis) -> Answer {
        let launch = &self.server.config().launch;
        let hinted = (launch.sandbox()).map(|_| why.clone().with_sandbox_hint(launch));
        Answer::server_failed(self.connection.server_id(), hinted.as_ref().unwrap_or(why))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallState {
    Awaited(RequestKey),
    /// A stateless host has been sent `input_required`, and has not retried yet.
    Suspended,
}

pub struct Call {
    pub id: CallId,
    pub state: CallState,
    pub method: Method,
    /// What the host asked for.
    pub name: CompactString,
    /// The task that a `tasks/…` request is about, as the host knows it.
    pub task: Option<Box<str>>,
    pub to: Destination,
    pub outgoing: OutgoingId,
    pub began: Instant,
    /// The token that the server knows.
    pub progress_token: Option<Id>,
    timeout: Option<(Duration, Scheduled)>,
}

impl Call {
    pub fn request(&self) -> Option<RequestKey> {
        match self.state {
            CallState::Awaited(key) => Some(key),
            CallState::Suspended => None,
        }
    }

    /// Tells the server, unless it has answered.
    pub fn cancel(&self, reason: &str) {
        self.to.connection.cancel(self.outgoing, reason);
    }

    pub fn timeout_failure(&self) -> Option<Diagnosis> {
        let ms = self.timeout.as_ref()?.0.as_millis();
        let cause = format!(
            "it timed out after {ms} ms with no reply or progress; the call may still take effect"
        );
        let hint =
            "check whether it did before you try again, or raise the server's `callTimeoutMs`";
        Some(Diagnosis::new("call-timeout", cause, hint))
    }
}

pub struct Calls {
    open: IdMap<CallId, Call>,
    by_progress_token: HashMap<Id, CallId>,
    host: Rc<Outbox>,
    scheduler: Scheduler,
}

impl Calls {
    pub fn new(host: &Rc<Outbox>, scheduler: &Scheduler) -> Self {
        Self {
            open: IdMap::default(),
            by_progress_token: HashMap::default(),
            host: Rc::clone(host),
            scheduler: scheduler.clone(),
        }
    }

    #[inline]
    pub fn get(&self, id: CallId) -> Option<&Call> {
        self.open.get(id)
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = &Call> {
        self.open.iter().map(|(_, call)| call)
    }

    pub fn on(&self, connection: &Connection) -> impl Iterator<Item = &Call> {
        self.iter().filter(|call| call.to.is_on(connection))
    }

    /// The best guess at what a server's message is about, among one client's requests.
    pub fn latest_request(&self, from: &Connection, task: Option<&str>) -> Option<RequestKey> {
        let own = self.on(from).filter(|call| call.task.as_deref() == task);
        own.filter_map(Call::request).max()
    }

    /// Oldest first.
    pub fn ids(&self, is_wanted: impl Fn(&Call) -> bool) -> BTreeSet<CallId> {
        let wanted = self.iter().filter(|call| is_wanted(call));
        wanted.map(|call| call.id).collect()
    }

    pub fn with_progress_token(&self, from: &Connection, token: &Id) -> Option<&Call> {
        let call = self.get(*self.by_progress_token.get(token)?);
        call.filter(|call| call.to.is_on(from))
    }

    #[inline]
    pub fn forward(
        &mut self,
        open: &Request,
        request: &mut Routable<'_>,
        to: Destination,
        clients: Clients,
    ) -> Result<CallId, Answer> {
        let (id, message) = (CallId(request.key.0), request.message);
        if to.server.usage().calls() >= MAX_CALLS_PER_SERVER {
            return Err(to.failure(&too_many_calls()));
        }
        let progress_token = match (&open.progress_token, clients) {
            (Some(_), Clients::Many) => use_own_token(id, message, &mut request.edits),
            (token, _) => token.clone(),
        };
        let sent = to.connection.forward(id, message, &mut request.edits);
        let outgoing = sent.map_err(|why| to.failure(&why))?;
        to.server.usage().begin_call();
        if let Some(token) = &progress_token {
            self.by_progress_token.insert(token.clone(), id);
        }
        let is_about_task = matches!(open.method, Method::TaskResult | Method::OtherTask);
        let params = message.params.filter(|_| is_about_task);
        let call = Call {
            id,
            state: CallState::Awaited(request.key),
            method: open.method,
            name: name_of(message),
            task: params.and_then(|params| Some(params.text("taskId")?.into())),
            timeout: self.timeout(id, &to.server),
            to,
            outgoing,
            began: open.began,
            progress_token,
        };
        self.open.insert(id, call);
        Ok(id)
    }

    /// Sends the retry that the server has asked for.
    pub fn resend(&mut self, id: CallId, retry: &str) -> Result<(), Diagnosis> {
        if let (Some(call), Ok(retry)) = (self.open.get_mut(id), Message::parse(retry)) {
            let mut edits = Splice::new(retry.text);
            call.outgoing = call.to.connection.forward(id, &retry, &mut edits)?;
            self.note_progress(id);
        }
        Ok(())
    }

    pub fn set_state(&mut self, id: CallId, state: CallState) {
        if let Some(call) = self.open.get_mut(id) {
            call.state = state;
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, id: CallId, now: Instant) {
        let Some(call) = self.open.get(id) else {
            return;
        };
        call.to.server.usage().end_call(now);
        if let Some(token) = &call.progress_token
            && self.by_progress_token.get(token) == Some(&id)
        {
            self.by_progress_token.remove(token);
        }
        self.open.discard(id);
    }

    pub fn note_progress(&mut self, id: CallId) {
        if let Some(call) = self.get(id) {
            call.to.server.usage().note_progress();
            self.restart_timeout(id);
        }
    }

    /// The host has answered a server request, for which these calls may have waited.
    pub fn resume_timeouts(&mut self, was_blocked: impl Fn(&Call) -> bool) {
        for id in self.ids(was_blocked) {
            self.note_progress(id);
        }
    }

    pub fn restart_timeout(&mut self, id: CallId) {
        let timeout = (self.get(id)).and_then(|call| self.timeout(id, &call.to.server));
        if let Some(call) = self.open.get_mut(id) {
            call.timeout = timeout;
        }
    }

    #[inline]
    fn timeout(&self, id: CallId, server: &Server) -> Option<(Duration, Scheduled)> {
        let limit = server.call_timeout()?;
        let host = Rc::clone(&self.host);
        let timer = self.scheduler.when(async move {
            sleep(limit).await;
            // No server is read while the host is behind, so the reply may be in the pipe then too.
            host.below(HOST_BACKLOG_BYTES).await;
            sleep(TIMEOUT_GRACE).await;
            Event::CallTimedOut(id)
        });
        Some((limit, timer))
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.by_progress_token.is_empty()
    }
}

/// Many clients may use equal tokens, so the server gets the call's number.
fn use_own_token(id: CallId, request: &Message<'_>, edits: &mut Splice<'_>) -> Option<Id> {
    edits.replace_with_number(request.meta?.get(meta::PROGRESS_TOKEN)?, id.0);
    Json::parse(&id.to_string()).map(Id::new)
}

/// The tool, prompt or resource that a request is for, else its method.
#[inline]
pub fn name_of(request: &Message<'_>) -> CompactString {
    let name = request.name.or_else(|| request.param("uri"));
    let name = name.or(request.method);
    name.and_then(Json::as_str).unwrap_or_default().into()
}

pub fn too_many_calls() -> Diagnosis {
    let cause =
        "it already has 4,096 calls in flight, or 64 MiB of them waiting; this one was not sent";
    let hint = "wait for some to finish, or cancel them";
    Diagnosis::new("too-many-calls", cause, hint)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::downstream::testing::entry;
    use crate::gateway::testing::{SECOND, TestHost, destination, value};
    use crate::protocol::Era;

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_progress_token_belongs_to_one_connection_and_ends_with_its_call() {
        let mut host = TestHost::operating(Era::Legacy).await;
        let ((to, mut server), (other, _open)) = (
            destination(Era::Legacy).await,
            destination(Era::Legacy).await,
        );
        let (id, token) = (host.call(&to), Id::new(value("t".into())));
        assert_eq!(
            server.take().await[0]["id"],
            host.calls.get(id).unwrap().outgoing.0
        );
        assert!(
            host.calls
                .with_progress_token(&to.connection, &token)
                .is_some()
        );
        assert!(
            host.calls
                .with_progress_token(&other.connection, &token)
                .is_none()
        );
        assert!(to.server.usage().is_busy());
        host.calls.remove(id, Instant::now());
        assert!(host.calls.is_empty() && !to.server.usage().is_busy());
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn progress_restarts_a_timeout_and_a_late_timer_leaves_time_to_read() {
        let mut host = TestHost::operating(Era::Legacy).await;
        let (to, _open) = destination(Era::Legacy).await;
        let mut config = entry("s");
        config.call_timeout = Some(5 * SECOND);
        to.server.reconfigure(config.into());
        let id = host.call(&to);
        assert_eq!(host.events.within(4 * SECOND).await, []);
        host.calls.note_progress(id);
        assert_eq!(host.events.within(4 * SECOND).await, []);
        // The clock jumps, as it does for a process that was suspended.
        tokio::time::advance(60 * SECOND).await;
        assert_eq!(host.events.within(Duration::ZERO).await, []);
        assert_eq!(host.events.within(SECOND).await, [Event::CallTimedOut(id)]);
    }
}
