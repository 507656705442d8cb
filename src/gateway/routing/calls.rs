//! The table of calls that servers are working on, with their progress tokens and timeouts.

use std::rc::Rc;
use std::time::Duration;

use compact_str::CompactString;
use foldhash::HashMap;
use tokio::time::{Instant, sleep};

use crate::catalog::ServerKey;
use crate::diagnose::Diagnosis;
use crate::downstream::{Connection, HOST_BACKLOG_BYTES, Server};
use crate::gateway::events::{Event, Scheduled, Scheduler};
use crate::gateway::session::{Answer, Method, Request};
use crate::protocol::ids::{CallId, OutgoingId, RequestKey};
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallState {
    Awaited(RequestKey),
    /// A stateless host has been sent `input_required`, and has not retried yet.
    Suspended,
}

pub struct Call {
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

    pub fn is_on(&self, connection: &Connection) -> bool {
        self.to.connection.id() == connection.id()
    }
}

pub struct Calls {
    open: HashMap<CallId, Call>,
    by_progress_token: HashMap<Id, CallId>,
    host: Rc<Outbox>,
    scheduler: Scheduler,
}

impl Calls {
    pub fn new(host: &Rc<Outbox>, scheduler: &Scheduler) -> Self {
        Self {
            open: HashMap::default(),
            by_progress_token: HashMap::default(),
            host: Rc::clone(host),
            scheduler: scheduler.clone(),
        }
    }

    #[inline]
    pub fn get(&self, id: CallId) -> Option<&Call> {
        self.open.get(&id)
    }

    /// Those on one connection, in no order.
    pub fn iter_on(&self, connection: &Connection) -> impl Iterator<Item = (CallId, &Call)> {
        self.iter().filter(|(_, call)| call.is_on(connection))
    }

    pub fn iter(&self) -> impl Iterator<Item = (CallId, &Call)> {
        self.open.iter().map(|(id, call)| (*id, call))
    }

    /// Those on one connection, oldest first.
    pub fn on(&self, connection: &Connection) -> Vec<CallId> {
        let mut ids: Vec<CallId> = self.iter_on(connection).map(|(id, _)| id).collect();
        ids.sort_unstable();
        ids
    }

    pub fn with_progress_token(&self, from: &Connection, token: &Id) -> Option<(CallId, &Call)> {
        let id = *self.by_progress_token.get(token)?;
        Some((id, self.get(id).filter(|call| call.is_on(from))?))
    }

    #[inline]
    pub fn forward(
        &mut self,
        key: RequestKey,
        open: &Request,
        to: Destination,
        request: &Message<'_>,
        edits: &mut Splice<'_>,
    ) -> Result<CallId, Answer> {
        let id = CallId(key.0);
        let sent = match to.server.usage().calls() < MAX_CALLS_PER_SERVER {
            true => to.connection.forward(id, request, edits),
            false => Err(too_many_calls()),
        };
        let outgoing =
            sent.map_err(|why| Answer::server_failed(to.connection.server_id(), &why))?;
        to.server.usage().begin_call();
        if let Some(token) = &open.progress_token {
            self.by_progress_token.insert(token.clone(), id);
        }
        let is_about_task = matches!(open.method, Method::TaskResult | Method::OtherTask);
        let call = Call {
            state: CallState::Awaited(key),
            method: open.method,
            name: name_of(request),
            task: is_about_task
                .then(|| Some(request.param("taskId")?.as_str()?.into()))
                .flatten(),
            timeout: self.timeout(id, &to.server),
            to,
            outgoing,
            began: open.began,
            progress_token: open.progress_token.clone(),
        };
        self.open.insert(id, call);
        Ok(id)
    }

    /// Sends the retry that the server has asked for.
    pub fn resend(
        &mut self,
        id: CallId,
        request: &Message<'_>,
        edits: &mut Splice<'_>,
    ) -> Result<(), Diagnosis> {
        if let Some(call) = self.open.get_mut(&id) {
            call.outgoing = call.to.connection.forward(id, request, edits)?;
            self.note_progress(id);
        }
        Ok(())
    }

    pub fn set_state(&mut self, id: CallId, state: CallState) {
        self.open.entry(id).and_modify(|call| call.state = state);
    }

    #[inline]
    pub fn remove(&mut self, id: CallId, now: Instant) -> Option<Call> {
        let call = self.open.remove(&id)?;
        call.to.server.usage().end_call(now);
        if let Some(token) = &call.progress_token
            && self.by_progress_token.get(token) == Some(&id)
        {
            self.by_progress_token.remove(token);
        }
        Some(call)
    }

    /// Tells the server. The call stays in the table.
    pub fn cancel_on_server(&self, id: CallId, reason: &str) {
        self.get(id)
            .inspect(|call| call.to.connection.cancel(call.outgoing, reason));
    }

    pub fn note_progress(&mut self, id: CallId) {
        self.get(id)
            .inspect(|call| call.to.server.usage().note_progress());
        self.restart_timeout(id);
    }

    /// The host has answered a server request, for which the calls up to `last` may have waited.
    pub fn resume_timeouts(&mut self, connection: &Connection, last: &OutgoingId) {
        for id in self.on(connection) {
            if self.open[&id].outgoing <= *last {
                self.note_progress(id);
            }
        }
    }

    pub fn restart_timeout(&mut self, id: CallId) {
        let timeout = self
            .get(id)
            .and_then(|call| self.timeout(id, &call.to.server));
        self.open
            .entry(id)
            .and_modify(|call| call.timeout = timeout);
    }

    /// Cancels the call on its server, and returns what the host is to be told.
    pub fn time_out(&self, id: CallId) -> Option<Diagnosis> {
        let ms = self.get(id)?.timeout.as_ref()?.0.as_millis();
        self.cancel_on_server(id, "timed out");
        Some(Diagnosis::new(
            "call-timeout",
            format!(
                "it timed out after {ms} ms with no reply or progress; the call may still take effect"
            ),
            "check whether it did before you try again, or raise the server's `callTimeoutMs`",
        ))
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

/// The tool, prompt or resource that a request is for, else its method.
#[inline]
pub fn name_of(request: &Message<'_>) -> CompactString {
    let name = request
        .name
        .or_else(|| request.param("uri"))
        .or(request.method);
    name.and_then(Json::as_str).unwrap_or_default().into()
}

pub fn too_many_calls() -> Diagnosis {
    let cause =
        "it already has 4,096 calls in flight, or 64 MiB of them waiting; this one was not sent";
    Diagnosis::new(
        "too-many-calls",
        cause,
        "wait for some to finish, or cancel them",
    )
}
