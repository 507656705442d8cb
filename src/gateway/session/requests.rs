//! The table of the host's open requests. Replying means removing the entry, so each is answered
//! at most once.

use foldhash::HashMap;
use tokio::time::Instant;

use super::method::Method;
use super::streams::Clients;
use crate::gateway::events::Scheduled;
use crate::protocol::capabilities::ClientCapabilities;
use crate::protocol::ids::{BatchId, CallId, RequestKey, ServerRequestId};
use crate::protocol::{Era, IdMap, LogLevel};
use crate::wire::{Id, Json};

pub struct Request {
    pub id: Id,
    pub era: Era,
    pub method: Method,
    pub batch: Option<BatchId>,
    pub began: Instant,
    pub progress_token: Option<Id>,
    pub had_progress: bool,
    pub has_protocol_fields: bool,
    /// A legacy call that asks for a task, and so cannot take a tool's result.
    pub is_task_call: bool,
    /// A modern request's own.
    pub log_level: Option<LogLevel>,
    pub capabilities: ClientCapabilities,
    pub stage: Stage,
}

pub enum Stage {
    /// It arrived in this step.
    Received,
    /// In the `WaitQueue`.
    Waiting,
    /// The user is being asked whether it may be sent.
    Confirming,
    Forwarded(CallId),
    /// The gateway is fetching the answer itself.
    Working(#[expect(dead_code, reason = "dropping it aborts the work")] Scheduled),
    /// Its server has answered, with a result that is over its cap.
    Cutting(#[expect(dead_code, reason = "dropping it aborts the work")] Scheduled),
    /// An open `subscriptions/listen`.
    Listening,
    /// Answered, but the host must first handle its progress.
    Held {
        reply: String,
        ping: Option<ServerRequestId>,
        _timer: Scheduled,
    },
}

#[derive(Debug)]
pub struct IdInUse;

#[derive(Default)]
pub struct Requests {
    open: IdMap<RequestKey, Request>,
    by_number: IdMap<u64, RequestKey>,
    by_other_id: HashMap<Id, RequestKey>,
    last_key: RequestKey,
}

impl Requests {
    #[inline]
    pub fn next_key(&mut self) -> RequestKey {
        self.last_key.advance()
    }

    /// Many clients may use equal ids, so theirs are not looked up.
    #[inline(always)]
    pub fn insert(
        &mut self,
        key: RequestKey,
        request: Request,
        of: Clients,
    ) -> Result<(), IdInUse> {
        match request.id.as_u64() {
            _ if of == Clients::Many => {}
            _ if self.find(&request.id).is_some() => return Err(IdInUse),
            Some(number) => self.by_number.insert(number, key),
            None => drop(self.by_other_id.insert(request.id.clone(), key)),
        }
        self.open.insert(key, request);
        Ok(())
    }

    #[inline(always)]
    pub fn remove(&mut self, key: RequestKey) {
        let Some(Request { id, .. }) = self.open.get(key) else {
            return;
        };
        match id.as_u64() {
            Some(number) => self.by_number.remove(number),
            None => self.by_other_id.remove(id),
        };
        self.open.discard(key);
    }

    #[inline(always)]
    pub fn get(&self, key: RequestKey) -> Option<&Request> {
        self.open.get(key)
    }

    #[inline(always)]
    pub fn get_mut(&mut self, key: RequestKey) -> Option<&mut Request> {
        self.open.get_mut(key)
    }

    pub fn key_of(&self, id: Json<'_>) -> Option<RequestKey> {
        self.find(&Id::new(id))
    }

    /// Oldest first.
    pub fn keys(&self) -> Vec<RequestKey> {
        self.open.ids()
    }

    #[inline(always)]
    fn find(&self, id: &Id) -> Option<RequestKey> {
        match id.as_u64() {
            Some(number) => self.by_number.get(number).copied(),
            None => self.by_other_id.get(id).copied(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }
}
