//! Which server has which task. An id that is in use already is qualified for the second task.

use std::collections::{BTreeMap, VecDeque};

use crate::catalog::ServerKey;
use crate::protocol::ids::ConnectionId;

/// Past this, that server's oldest task is forgotten.
const MAX_TASKS_PER_SERVER: usize = 10_000;
/// A longer id passes as it is, and is not remembered.
const MAX_ID_BYTES: usize = 4096;

#[derive(Default)]
pub struct TaskIds {
    /// By the id that the host knows.
    known: BTreeMap<String, Owner>,
    oldest_first: BTreeMap<ServerKey, VecDeque<String>>,
}

#[derive(PartialEq, Eq)]
pub struct Owner {
    pub server: ServerKey,
    /// Where it was last seen.
    pub connection: ConnectionId,
    pub original: String,
}

impl TaskIds {
    pub fn owner(&self, exposed: &str) -> Option<&Owner> {
        self.known.get(exposed)
    }

    /// The id that the host has, or would get. A server may store its tasks, so an id from its
    /// earlier generation is the same task, unless that one `is_running` there still.
    pub fn exposed(&self, task: &Owner, is_running: impl Fn(&str) -> bool) -> String {
        let (mut exposed, mut stored) = (task.original.clone(), None);
        while let Some(known) = self.known.get(&exposed) {
            if known == task {
                return exposed;
            } else if (known.server, &known.original) == (task.server, &task.original)
                && !is_running(&exposed)
            {
                stored.get_or_insert_with(|| exposed.clone());
            }
            exposed = format!("{}+{exposed}", task.server.0);
        }
        stored.unwrap_or(exposed)
    }

    /// Returns the id of a task that is forgotten to make room.
    pub fn insert(&mut self, exposed: &str, task: Owner) -> Option<String> {
        let own = self.oldest_first.entry(task.server).or_default();
        if task.original.len() > MAX_ID_BYTES
            || self.known.insert(exposed.to_owned(), task).is_some()
        {
            return None;
        }
        own.push_back(exposed.to_owned());
        let forgotten = (own.len() > MAX_TASKS_PER_SERVER).then(|| own.pop_front())?;
        forgotten.inspect(|oldest| drop(self.known.remove(oldest)))
    }
}
