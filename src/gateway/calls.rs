//! The table of calls that servers are working on, and the way into it.

use std::rc::Rc;

use compact_str::CompactString;
use foldhash::HashMap;
use tokio::time::Instant;

use super::Gateway;
use super::input::Retrying;
use super::requests::{Method, Stage};
use crate::catalog::ServerKey;
use crate::diagnose::Diagnosis;
use crate::downstream::{Connection, Server, Task};
use crate::protocol::{Era, OUR_INFO, translate};
use crate::wire::{Id, Message, Splice};

pub const MAX_CALLS_PER_SERVER: usize = 4096;

/// A call has the number of the request that began it. It outlives that request while a
/// stateless host is away fetching an answer.
pub struct Call {
    pub request: Option<u64>,
    pub method: Method,
    /// What the host asked for, for the status.
    pub name: CompactString,
    pub key: ServerKey,
    pub server: Rc<Server>,
    pub connection: Rc<Connection>,
    /// Its id toward the server.
    pub id: u64,
    pub began: Instant,
    /// The token that the server knows.
    pub progress_token: Option<Id>,
    pub timer: Option<Task>,
    /// Set when a legacy host calls a modern server, which may ask for a retry.
    pub retrying: Option<Box<Retrying>>,
}

#[derive(Default)]
pub struct Calls {
    pub open: HashMap<u64, Call>,
    pub by_progress_token: HashMap<Id, u64>,
    /// What a legacy host's calls to modern servers carry in `_meta`, and the log level in it.
    protocol_fields: Option<(Option<crate::protocol::LogLevel>, Rc<str>)>,
}

impl Calls {
    /// The numbers of the calls on one connection, oldest first.
    pub fn on(&self, connection: &Rc<Connection>) -> Vec<u64> {
        let own = self
            .open
            .iter()
            .filter(|(_, call)| Rc::ptr_eq(&call.connection, connection));
        let mut numbers: Vec<u64> = own.map(|(number, _)| *number).collect();
        numbers.sort_unstable();
        numbers
    }
}

impl Gateway {
    /// Sends a request to a server, with `edits` and whatever its era needs, or sets it to wait.
    #[inline]
    pub(super) fn forward<'a>(
        &mut self,
        number: u64,
        key: ServerKey,
        request: &Message<'a>,
        mut edits: Splice<'a>,
    ) {
        let Some((server, connection)) = self.taker_of(key) else {
            return self.wait_for_server(number, key, request);
        };
        if self.startup.is_running() && self.may_lose_names(key) {
            return self.wait_for_startup(number, request);
        }
        if !self.roots.is_settled() && self.fetch_roots_first(number, key, &connection, request) {
            return;
        }
        if !self.waiting.is_empty() {
            self.waiting.forget(number);
        }
        if server.uses() >= MAX_CALLS_PER_SERVER {
            return self.fail(number, connection.server_id(), &too_many_calls());
        }
        let fields = (connection.era() == Era::Modern).then(|| self.protocol_fields());
        let Some(open) = self.requests.get_mut(number) else {
            return;
        };
        let mut retrying = None;
        match (open.era, &fields) {
            (Era::Modern, Some(_)) => {}
            // A legacy server issues no state, so sending this on would run the call again.
            (Era::Modern, None) if request.request_state.is_some_and(|state| !state.is_null()) => {
                return self.refuse_state(number);
            }
            (Era::Legacy, None) if !open.has_protocol_fields => {}
            (era, None) => {
                translate::request_to_legacy(request, era, &mut edits);
                if let Some(level) = open
                    .log_level
                    .filter(|level| server.log_level().is_none_or(|set| *level < set))
                {
                    server.set_log_level(level);
                }
            }
            (Era::Legacy, Some(fields)) => {
                translate::request_to_modern(request, String::from(&**fields), &mut edits);
                retrying = open
                    .method
                    .takes_input()
                    .then(|| Retrying::new(edits.to_text()));
            }
        }
        let id = match connection.forward(number, request, edits) {
            Ok(id) => id,
            Err(why) => return self.fail(number, connection.server_id(), &why),
        };
        open.stage = Stage::Forwarded(number);
        if let Some(token) = &open.progress_token {
            self.calls.by_progress_token.insert(token.clone(), number);
        }
        server.begin_use();
        let has_timeout = server.call_timeout().is_some();
        let call = Call {
            request: Some(number),
            method: open.method,
            name: name_of(request),
            key,
            server,
            connection,
            id,
            began: open.began,
            progress_token: open.progress_token.clone(),
            timer: None,
            retrying,
        };
        self.calls.open.insert(number, call);
        if has_timeout {
            self.restart_timeout(number);
        }
        self.status_changed();
    }

    /// Whether a server that is still starting has the first claim to one of this server's names.
    fn may_lose_names(&self, key: ServerKey) -> bool {
        let is_awaited = |rival: ServerKey| {
            self.roster
                .slot(rival)
                .server
                .as_ref()
                .is_some_and(|server| server.is_awaited())
        };
        self.catalog.rivals(key).any(is_awaited)
    }

    fn protocol_fields(&mut self) -> Rc<str> {
        let level = self.host.log_level;
        self.calls
            .protocol_fields
            .take_if(|(known, _)| *known != level);
        let (_, fields) = self.calls.protocol_fields.get_or_insert_with(|| {
            let offered = self
                .offer
                .as_ref()
                .map(|offer| offer.capabilities_for(Era::Modern));
            (
                level,
                translate::protocol_fields(offered.as_deref().unwrap_or("{}"), OUR_INFO, level)
                    .into(),
            )
        });
        Rc::clone(fields)
    }

    /// Progress and answered questions start a call's time afresh.
    pub(super) fn restart_timeout(&mut self, number: u64) {
        if let Some(limit) = self
            .calls
            .open
            .get(&number)
            .and_then(|call| call.server.call_timeout())
        {
            let timer = self.after(limit, move |gateway| gateway.time_out(number, limit));
            self.calls
                .open
                .entry(number)
                .and_modify(|call| call.timer = Some(timer));
        }
    }

    fn time_out(&mut self, number: u64, limit: std::time::Duration) {
        let Some(call) = self.calls.open.get(&number) else {
            return;
        };
        if self.questions.any_from(&call.connection) || self.parking.any_from(&call.connection) {
            return self.restart_timeout(number);
        }
        let why = Diagnosis::new(
            "call-timeout",
            format!(
                "it timed out after {} ms with no reply or progress; the call may still take effect",
                limit.as_millis()
            ),
            "check whether it did before you try again, or raise the server's `callTimeoutMs`",
        );
        call.connection.cancel(call.id, "timed out");
        self.answered(number, Err(&why));
    }

    /// Ends a call whose reply nobody wants any more.
    pub(super) fn abandon_call(&mut self, number: u64, reason: &str) {
        if let Some(call) = self.end_call(number, Instant::now()) {
            call.connection.cancel(call.id, reason);
        }
    }

    #[inline]
    pub(super) fn end_call(&mut self, number: u64, now: Instant) -> Option<Call> {
        let call = self.calls.open.remove(&number)?;
        call.server.end_use(now);
        if let Some(token) = &call.progress_token
            && self.calls.by_progress_token.get(token) == Some(&number)
        {
            self.calls.by_progress_token.remove(token);
        }
        if let Some(retrying) = &call.retrying {
            retrying
                .questions()
                .for_each(|question| self.withdraw_question(question, "its call has ended"));
        }
        if !self.parking.is_empty() {
            self.release_parked(number);
        }
        self.status_changed();
        Some(call)
    }

    /// The connection's own table is empty by now. What is left was between two requests.
    pub(super) fn connection_ended(&mut self, connection: &Rc<Connection>, why: &Diagnosis) {
        for number in self.calls.on(connection) {
            self.answered(number, Err(why));
        }
        self.withdraw_questions_from(connection);
        self.roots.forget(connection);
        self.tasks.end_those_on(connection);
    }
}

/// The tool, prompt or resource that a request is for, else its method.
#[inline]
pub fn name_of(request: &Message<'_>) -> CompactString {
    let name = request
        .name
        .or_else(|| request.param("uri"))
        .or(request.method);
    name.and_then(crate::wire::Json::as_str)
        .unwrap_or_default()
        .into()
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
