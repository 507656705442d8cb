//! Requests that wait for the start-up, or for one server. Each change routes them again.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;

use super::Gateway;
use super::calls::{Call, MAX_CALLS_PER_SERVER, too_many_calls};
use crate::catalog::ServerKey;
use crate::diagnose::Diagnosis;
use crate::downstream::{Connection, Server, State, Task};
use crate::wire::{MAX_MESSAGE_BYTES, Message};

/// How long a call waits for a server that is coming back.
const BRIEF_WAIT: Duration = Duration::from_secs(15);
const MOMENT: Duration = Duration::from_secs(2);
/// A call that has been open this long may well hang, so others do not wait for its end.
const LONG_CALL: Duration = Duration::from_secs(5);
const HAND_OVER_LOOK: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Waiting {
    requests: BTreeMap<u64, Waiter>,
    /// The count and bytes of those that wait for each server, or for the start-up.
    backlogs: HashMap<Option<ServerKey>, (usize, usize)>,
}

struct Waiter {
    text: Rc<str>,
    server: Option<ServerKey>,
    /// The server's count of failed starts when the wait began. One more ends the wait.
    failed_starts: u32,
    timer: Option<Task>,
    has_lingered: bool,
}

impl Waiting {
    pub fn forget(&mut self, number: u64) {
        if let Some(waiter) = self.requests.remove(&number) {
            let (count, bytes) = self.backlogs.entry(waiter.server).or_default();
            (*count, *bytes) = (*count - 1, *bytes - waiter.text.len());
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }

    /// Returns `None` when the queue is full. A request that waits already keeps its place.
    fn admit(
        &mut self,
        number: u64,
        server: Option<ServerKey>,
        text: &str,
        failed_starts: u32,
    ) -> Option<&mut Waiter> {
        if self
            .requests
            .get(&number)
            .is_none_or(|waiter| waiter.server != server)
        {
            self.forget(number);
            let (count, bytes) = self.backlogs.entry(server).or_default();
            if *count >= MAX_CALLS_PER_SERVER || *bytes > MAX_MESSAGE_BYTES {
                return None;
            }
            (*count, *bytes) = (*count + 1, *bytes + text.len());
            self.requests.insert(
                number,
                Waiter {
                    text: text.into(),
                    server,
                    failed_starts,
                    timer: None,
                    has_lingered: false,
                },
            );
        }
        let waiter = self.requests.get_mut(&number)?;
        waiter.failed_starts = waiter.failed_starts.min(failed_starts);
        Some(waiter)
    }
}

impl Gateway {
    pub(super) fn retry_waiting(&mut self) {
        self.retry_those(|_| true);
    }

    /// After a change in one server, those that wait for other servers need no second look.
    pub(super) fn retry_waiting_for(&mut self, key: ServerKey) {
        self.retry_those(|server| server.is_none_or(|server| server == key));
    }

    fn retry_one(&mut self, number: u64) {
        let Some(waiter) = self.waiting.requests.get_mut(&number) else {
            return;
        };
        waiter.timer = None;
        if let Ok(request) = Message::parse(&Rc::clone(&waiter.text)) {
            self.route(number, &request);
        }
    }

    fn retry_those(&mut self, is_concerned: impl Fn(Option<ServerKey>) -> bool) {
        let concerned = self
            .waiting
            .requests
            .iter()
            .filter(|(_, waiter)| is_concerned(waiter.server));
        let concerned: Vec<(u64, Rc<str>)> = concerned
            .map(|(number, waiter)| (*number, Rc::clone(&waiter.text)))
            .collect();
        for (number, text) in concerned {
            if let Ok(request) = Message::parse(&text) {
                self.route(number, &request);
            }
        }
    }

    pub(super) fn wait_for_startup(&mut self, number: u64, request: &Message<'_>) {
        if self.waiting.admit(number, None, request.text, 0).is_none() {
            self.fail_with_text(
                number,
                "Too many requests are waiting for the servers to start. Try again shortly.",
            );
        }
    }

    /// The server that can take a request now. One that must stop before its successor can start
    /// takes none, unless a long call keeps it running anyway.
    #[inline]
    pub(super) fn taker_of(&self, key: ServerKey) -> Option<(Rc<Server>, Rc<Connection>)> {
        let server = self.roster.slot(key).server.as_ref()?;
        let connection = server.connection()?;
        let is_long = |call: &Call| {
            Rc::ptr_eq(&call.connection, &connection) && call.began.elapsed() >= LONG_CALL
        };
        let may_take = !server.is_retired() || self.calls.open.values().any(is_long);
        may_take.then(|| (Rc::clone(server), connection))
    }

    /// Waits for a server that has no connection now, or fails if none is to be expected.
    pub(super) fn wait_for_server(&mut self, number: u64, key: ServerKey, request: &Message<'_>) {
        let slot = self.roster.slot(key);
        let Some(server) = slot.server.clone() else {
            return self.give_up_waiting(number, key);
        };
        if server.is_retired() && server.connection().is_some() {
            let look_again = move |gateway: &mut Self| gateway.retry_one(number);
            return self.wait_on(
                number,
                key,
                request,
                u32::MAX,
                Some(HAND_OVER_LOOK),
                look_again,
            );
        }
        let earlier = self
            .waiting
            .requests
            .get(&number)
            .filter(|waiter| waiter.server == Some(key));
        let has_failed_since =
            earlier.is_some_and(|waiter| waiter.failed_starts < server.failed_starts());
        let state = server.state();
        if has_failed_since || matches!(state, State::Paused { until } if until > Instant::now()) {
            return self.give_up_waiting(number, key);
        }
        server.want();
        // A first start has its own timeout, and may include an install.
        let is_first_start =
            matches!(state, State::Starting | State::Asleep) || server.is_retired();
        let limit = (!is_first_start).then_some(BRIEF_WAIT);
        self.wait_on(
            number,
            key,
            request,
            server.failed_starts(),
            limit,
            move |gateway| gateway.give_up_waiting(number, key),
        );
    }

    /// Waits a moment for something that a running server is about to settle. Returns `false`
    /// once that moment is over, and the request must be routed on what is known.
    pub(super) fn linger(&mut self, number: u64, key: ServerKey, request: &Message<'_>) -> bool {
        let waiter = self.waiting.requests.get(&number);
        if waiter.is_some_and(|waiter| waiter.has_lingered) {
            return false;
        }
        self.wait_on(
            number,
            key,
            request,
            u32::MAX,
            Some(MOMENT),
            move |gateway| {
                gateway
                    .waiting
                    .requests
                    .entry(number)
                    .and_modify(|waiter| (waiter.has_lingered, waiter.timer) = (true, None));
                gateway.retry_waiting_for(key);
            },
        );
        true
    }

    fn wait_on(
        &mut self,
        number: u64,
        key: ServerKey,
        request: &Message<'_>,
        failed_starts: u32,
        limit: Option<Duration>,
        at_limit: impl FnOnce(&mut Self) + 'static,
    ) {
        let Some(waiter) = self
            .waiting
            .admit(number, Some(key), request.text, failed_starts)
        else {
            let id = self.roster.slot(key).id.clone();
            return self.fail(number, &id, &too_many_calls());
        };
        if let Some(limit) = limit.filter(|_| waiter.timer.is_none()) {
            let timer = self.after(limit, at_limit);
            self.waiting
                .requests
                .entry(number)
                .and_modify(|waiter| waiter.timer = Some(timer));
        }
    }

    fn give_up_waiting(&mut self, number: u64, key: ServerKey) {
        let slot = self.roster.slot(key);
        let down = slot
            .server
            .as_ref()
            .filter(|server| server.connection().is_none());
        let mut why = down
            .and_then(|server| server.last_failure())
            .or(slot.problem.clone())
            .unwrap_or_else(|| {
                Diagnosis::new(
                    "not-ready",
                    "it is not ready",
                    "try again shortly, or run `trunkline doctor`",
                )
            });
        why.cause += "; this call was not sent";
        let id = slot.id.clone();
        self.fail(number, &id, &why);
    }
}
