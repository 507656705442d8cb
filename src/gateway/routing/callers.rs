//! Whose call a server's request or log line is about, when the calls are those of many clients.
//!
//! A legacy server's request names no call, so the broker's rule applies: the asker is blocked
//! while the other calls finish, and the request is held until only one is left.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use super::calls::Call;
use crate::broker::{CANCELLED_LIFE, MAX_HOLD};
use crate::downstream::{Connection, Delivery};
use crate::gateway::events::{Event, Scheduled, Scheduler};
use crate::gateway::session::Clients;
use crate::protocol::ids::{CallId, OutgoingId};
use crate::protocol::{MAX_OPEN_REQUESTS, code, compose};
use crate::wire::{Id, Json, MAX_MESSAGE_BYTES, Message};

pub struct Callers {
    scheduler: Scheduler,
    /// A server may go on with these, so each counts until it is answered or given up.
    cancelled: BTreeMap<CallId, Cancelled>,
    held: Vec<Held>,
    next_look: Option<Scheduled>,
}

struct Cancelled {
    connection: Rc<Connection>,
    outgoing: OutgoingId,
    _expiry: Scheduled,
}

pub struct Held {
    pub from: Rc<Connection>,
    pub text: String,
    id: Id,
    /// The last call that was sent before it came.
    up_to: OutgoingId,
    until: Instant,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Caller {
    /// No call is open, or only cancelled ones.
    Nobody,
    One(CallId),
    Several,
}

impl Callers {
    pub fn new(scheduler: &Scheduler) -> Self {
        Self {
            scheduler: scheduler.clone(),
            cancelled: BTreeMap::new(),
            held: Vec::new(),
            next_look: None,
        }
    }

    /// Among the `open` calls that were sent to this server no later than `up_to`.
    pub fn find<'a>(
        &self,
        from: &Connection,
        up_to: OutgoingId,
        open: impl Iterator<Item = &'a Call>,
    ) -> Caller {
        let mut own = open.filter(|call| call.to.is_on(from) && call.outgoing <= up_to);
        let has_cancelled = || {
            (self.cancelled.values())
                .any(|call| call.connection.id() == from.id() && call.outgoing <= up_to)
        };
        match (own.next(), own.next()) {
            (None, _) => Caller::Nobody,
            (Some(call), None) if !has_cancelled() => Caller::One(call.id),
            _ => Caller::Several,
        }
    }

    /// Tells the server. With many clients, its reply is still expected.
    pub fn cancel(&mut self, call: &Call, reason: &str, clients: Clients) {
        let (connection, outgoing) = (Rc::clone(&call.to.connection), call.outgoing);
        if clients == Clients::One {
            call.cancel(reason);
        } else if connection.awaits_reply(outgoing) {
            connection.send(&compose::cancellation(outgoing, reason));
            let expired = Event::CancellationExpired(call.id);
            let cancelled = Cancelled {
                connection,
                outgoing,
                _expiry: self.scheduler.after(CANCELLED_LIFE, expired),
            };
            self.cancelled.insert(call.id, cancelled);
        }
    }

    /// A cancelled call has been answered or given up.
    pub fn forget(&mut self, id: CallId) {
        if let Some(call) = self.cancelled.remove(&id) {
            call.connection.forget(call.outgoing);
            self.on_call_end();
        }
    }

    #[inline]
    pub fn on_call_end(&mut self) {
        if !self.held.is_empty() {
            self.look_after(Duration::ZERO);
        }
    }

    pub fn on_connection_end(&mut self, connection: &Connection) {
        self.held.retain(|held| held.from.id() != connection.id());
    }

    /// Returns whether there was room for it.
    pub fn hold(&mut self, from: &Rc<Connection>, id: Json<'_>, request: &Message<'_>) -> bool {
        let bytes: usize = self.held.iter().map(|held| held.text.len()).sum();
        let has_room = self.held.len() < MAX_OPEN_REQUESTS && bytes <= MAX_MESSAGE_BYTES;
        self.held.extend(has_room.then(|| Held {
            from: Rc::clone(from),
            text: request.text.to_owned(),
            id: Id::new(id),
            up_to: from.last_sent(),
            until: Instant::now() + MAX_HOLD,
        }));
        has_room
    }

    /// The server no longer wants an answer.
    pub fn withdraw(&mut self, from: &Connection, id: &Id) -> Delivery {
        let is_it = |held: &mut Held| held.from.id() == from.id() && held.id == *id;
        Delivery::accepted_if(self.held.extract_if(.., is_it).count() > 0)
    }

    /// Returns the requests whose call is now known, and refuses those whose call never will be.
    pub fn settle(&mut self, open: &[&Call]) -> Vec<(Held, CallId)> {
        let (mut found, now) = (Vec::new(), Instant::now());
        for held in std::mem::take(&mut self.held) {
            match self.find(&held.from, held.up_to, open.iter().copied()) {
                Caller::One(call) => found.push((held, call)),
                Caller::Several if now < held.until => self.held.push(held),
                Caller::Several | Caller::Nobody => held.refuse(
                    code::INTERNAL_ERROR,
                    "stateless clients share this server, and Trunkline cannot tell which of them to ask; try again when their other calls have ended",
                ),
            }
        }
        if let Some(oldest) = self.held.first() {
            self.look_after(oldest.until - now);
        }
        found
    }

    fn look_after(&mut self, delay: Duration) {
        self.next_look = Some(self.scheduler.after(delay, Event::CallersDue));
    }
}

impl Held {
    pub fn refuse(&self, code: i64, why: &str) {
        self.from.send(&compose::refusal(&self.id, code, why));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::gateway::testing::{TestHost, destination, message};
    use crate::protocol::Era;

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_cancelled_call_keeps_the_caller_in_doubt_until_the_request_is_refused() {
        let mut host = TestHost::operating(Era::Modern).await;
        let (to, mut server) = destination(Era::Legacy).await;
        let mut callers = Callers::new(&host.events.scheduler);
        let (first, second) = (host.call(&to), host.call(&to));
        callers.cancel(host.calls.get(first).unwrap(), "gone", Clients::Many);
        host.calls.remove(first, Instant::now());
        let request = message(json!({"id": "own", "method": "elicitation/create"}));
        callers.hold(&to.connection, request.id.unwrap(), &request);
        let later = host.call(&to);
        let open = [second, later].map(|id| host.calls.get(id).unwrap());

        assert!(callers.settle(&open).is_empty());
        assert_eq!(host.events.within(MAX_HOLD).await, [Event::CallersDue]);
        assert!(callers.settle(&open).is_empty());
        let refusal = server.take().await.pop().unwrap();
        assert_eq!(refusal["error"]["code"], code::INTERNAL_ERROR);

        callers.hold(&to.connection, request.id.unwrap(), &request);
        let expired = host.events.within(CANCELLED_LIFE - MAX_HOLD).await;
        assert_eq!(expired, [Event::CancellationExpired(first)]);
        callers.forget(first);
        assert_eq!(callers.settle(&open[..1])[0].1, second);
    }
}
