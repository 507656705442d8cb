//! The table of our requests to a legacy host. No look-up that a server can cause walks it.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;

use crate::downstream::Connection;
use crate::wire::{Id, MAX_MESSAGE_BYTES};

/// A server's further questions are refused while this many are open.
pub const MAX_QUESTIONS_PER_SERVER: usize = 4096;

#[derive(Default)]
pub struct Questions {
    open: BTreeMap<u64, Question>,
    /// Has an entry only while a question keeps that connection, and so its address, alive.
    shares: HashMap<*const Connection, Share>,
    last_number: u64,
}

pub struct Question {
    pub purpose: Purpose,
    /// Its text, until the host has finished its handshake.
    pub unsent: Option<String>,
    bytes: usize,
}

pub enum Purpose {
    /// Toward the host, its progress token is the question's number: two servers may use the same.
    Relayed {
        from: Rc<Connection>,
        id: Id,
        progress_token: Option<Id>,
    },
    /// One entry of a modern server's `inputRequests`.
    Input {
        from: Rc<Connection>,
        call: u64,
    },
    Barrier {
        request: u64,
    },
}

/// One server's open questions.
#[derive(Default)]
struct Share {
    count: usize,
    bytes: usize,
    by_id: HashMap<Id, u64>,
}

impl Purpose {
    pub fn asker(&self) -> Option<&Rc<Connection>> {
        match self {
            Self::Relayed { from, .. } | Self::Input { from, .. } => Some(from),
            Self::Barrier { .. } => None,
        }
    }
}

impl Questions {
    pub fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    pub fn insert(&mut self, number: u64, purpose: Purpose, text: String, is_sent: bool) {
        let mut bytes = text.len();
        if let Some(from) = purpose.asker() {
            let share = self.shares.entry(Rc::as_ptr(from)).or_default();
            if let Purpose::Relayed {
                id, progress_token, ..
            } = &purpose
            {
                bytes += id.raw().len() + progress_token.as_ref().map_or(0, |own| own.raw().len());
                share.by_id.insert(id.clone(), number);
            }
            (share.count, share.bytes) = (share.count + 1, share.bytes + bytes);
        }
        let question = Question {
            purpose,
            unsent: (!is_sent).then_some(text),
            bytes,
        };
        self.open.insert(number, question);
    }

    pub fn remove(&mut self, number: u64) -> Option<Question> {
        let question = self.open.remove(&number)?;
        if let Some(from) = question.purpose.asker().map(Rc::as_ptr)
            && let Some(share) = self.shares.get_mut(&from)
        {
            (share.count, share.bytes) = (share.count - 1, share.bytes - question.bytes);
            if share.count == 0 {
                self.shares.remove(&from);
            } else if let Purpose::Relayed { id, .. } = &question.purpose
                && share.by_id.get(id) == Some(&number)
            {
                share.by_id.remove(id);
            }
        }
        Some(question)
    }

    pub fn purpose_of(&self, number: u64) -> Option<&Purpose> {
        self.open.get(&number).map(|question| &question.purpose)
    }

    /// The question that a server asked under this id.
    pub fn number_of(&self, from: &Rc<Connection>, id: &Id) -> Option<u64> {
        self.shares.get(&Rc::as_ptr(from))?.by_id.get(id).copied()
    }

    pub fn any_from(&self, connection: &Rc<Connection>) -> bool {
        self.shares.contains_key(&Rc::as_ptr(connection))
    }

    pub fn is_full_for(&self, connection: &Rc<Connection>) -> bool {
        let share = self.shares.get(&Rc::as_ptr(connection));
        share.is_some_and(|share| {
            share.count >= MAX_QUESTIONS_PER_SERVER || share.bytes > MAX_MESSAGE_BYTES
        })
    }

    /// The numbers of the questions whose server passes the test.
    pub fn asked_by(&self, test: impl Fn(&Rc<Connection>) -> bool) -> Vec<u64> {
        self.open
            .iter()
            .filter(|(_, question)| question.purpose.asker().is_some_and(&test))
            .map(|(number, _)| *number)
            .collect()
    }

    pub fn take_unsent(&mut self) -> impl Iterator<Item = String> {
        self.open
            .values_mut()
            .filter_map(|question| question.unsent.take())
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.shares.is_empty()
    }
}
