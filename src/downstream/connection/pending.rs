//! The table of our requests that a server has yet to answer.

use tokio::sync::oneshot;

use crate::diagnose::{self, Diagnosis};
use crate::protocol::IdMap;
use crate::protocol::ids::{CallId, OutgoingId};
use crate::wire::{Json, Message};

/// The JSON text of a reply's `result` or `error`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    Result(String),
    Error(String),
}

pub type Outcome = Result<Reply, Diagnosis>;

impl Reply {
    pub(super) fn of(message: &Message<'_>) -> Self {
        match message.error {
            Some(error) => Self::Error(error.to_string()),
            None => Self::Result(message.result.unwrap_or(Json::EMPTY_OBJECT).to_string()),
        }
    }

    /// The result, taking an error as the server's refusal of `method`.
    pub fn into_result(self, method: &str) -> Result<String, Diagnosis> {
        match self {
            Self::Result(result) => Ok(result),
            Self::Error(error) => Err(diagnose::refused(method, &error)),
        }
    }
}

/// Who gets the reply.
pub enum Waiter {
    /// The listener, for a request of the host's.
    Call(CallId),
    Own(oneshot::Sender<Outcome>),
}

#[derive(Default)]
pub struct PendingRequests {
    waiters: IdMap<OutgoingId, Waiter>,
    last_id: OutgoingId,
}

impl PendingRequests {
    #[inline]
    pub fn next_id(&mut self) -> OutgoingId {
        self.last_id.advance()
    }

    pub fn last_id(&self) -> OutgoingId {
        self.last_id
    }

    #[inline]
    pub fn insert(&mut self, waiter: Waiter) -> OutgoingId {
        let id = self.next_id();
        self.waiters.insert(id, waiter);
        id
    }

    #[inline]
    pub fn remove(&mut self, id: OutgoingId) -> Option<Waiter> {
        self.waiters.remove(id)
    }

    pub fn contains(&self, id: OutgoingId) -> bool {
        self.waiters.get(id).is_some()
    }

    /// Oldest first.
    pub fn ids(&self) -> Vec<OutgoingId> {
        self.waiters.ids()
    }
}

/// Servers that keep ids as strings send ours back in quotes.
#[inline]
pub fn parse_id(id: Json<'_>) -> Option<OutgoingId> {
    let quoted = || Json::parse(&id.as_str()?)?.as_u64();
    id.as_u64().or_else(quoted).map(OutgoingId)
}

#[cfg(test)]
mod tests {
    use super::*;

    impl crate::downstream::Connection {
        /// The host's requests that it has yet to answer.
        pub fn open_calls(&self) -> usize {
            let pending = self.pending();
            pending
                .waiters
                .iter()
                .filter(|(_, waiter)| matches!(waiter, Waiter::Call(_)))
                .count()
        }
    }

    #[test]
    fn an_id_is_answered_once_and_never_used_again() {
        let mut pending = PendingRequests::default();
        let first = pending.insert(Waiter::Call(CallId(7)));
        let quoted = parse_id(Json::parse("\"1\"").unwrap()).unwrap();
        assert!(matches!(
            pending.remove(quoted),
            Some(Waiter::Call(CallId(7)))
        ));
        assert!(pending.remove(first).is_none());
        let later = [8, 9].map(|call| pending.insert(Waiter::Call(CallId(call))));
        assert_eq!(pending.ids(), later);
        assert!(later[0] > first);
    }
}
