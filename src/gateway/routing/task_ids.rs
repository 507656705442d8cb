//! Which server has which task. An id that is in use already is qualified for the second task.

use std::collections::{BTreeMap, VecDeque};

use crate::catalog::ServerKey;
use crate::gateway::events::Source;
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

pub struct Owner {
    pub server: ServerKey,
    /// Where it was last seen.
    connection: ConnectionId,
    pub original: String,
}

impl TaskIds {
    pub fn owner(&self, exposed: &str) -> Option<&Owner> {
        self.known.get(exposed)
    }

    /// The id that the host has, or would get. A server may store its tasks, so an id from its
    /// earlier generation is the same task, unless the caller knows that it `is_other`.
    pub fn exposed(&self, from: Source, original: &str, is_other: impl Fn(&str) -> bool) -> String {
        let (mut exposed, (server, connection)) = (original.to_owned(), from);
        while let Some(known) = self.known.get(&exposed) {
            if known.server != server || known.original != original {
                exposed = format!("{}+{exposed}", server.0);
                continue;
            }
            let own = format!("{}.{connection}+{exposed}", server.0);
            let is_stored = !is_other(&exposed) && !self.known.contains_key(&own);
            if known.connection == connection || is_stored {
                break;
            }
            exposed = own;
        }
        exposed
    }

    /// Returns the id of a task that is forgotten to make room.
    pub fn insert(&mut self, exposed: &str, from: Source, original: &str) -> Option<String> {
        let task = Owner {
            server: from.0,
            connection: from.1,
            original: original.to_owned(),
        };
        if original.len() > MAX_ID_BYTES || self.known.insert(exposed.to_owned(), task).is_some() {
            return None;
        }
        let own = self.oldest_first.entry(from.0).or_default();
        own.push_back(exposed.to_owned());
        let forgotten = (own.len() > MAX_TASKS_PER_SERVER).then(|| own.pop_front())?;
        forgotten.inspect(|oldest| drop(self.known.remove(oldest)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from(server: u32, connection: u64) -> Source {
        (ServerKey(server), ConnectionId(connection))
    }

    #[test]
    fn an_id_is_qualified_for_another_server_or_another_task_and_then_stays() {
        let mut ids = TaskIds::default();
        ids.insert("t", from(0, 1), "t");
        assert_eq!(ids.exposed(from(1, 2), "t", |_| false), "1+t");
        assert_eq!(ids.exposed(from(0, 3), "t", |_| false), "t");
        assert_eq!(ids.exposed(from(0, 3), "t", |_| true), "0.3+t");
        ids.insert("0.3+t", from(0, 3), "t");
        assert_eq!(ids.exposed(from(0, 3), "t", |_| false), "0.3+t");
    }

    #[test]
    fn past_the_limit_a_servers_oldest_task_is_forgotten() {
        let mut ids = TaskIds::default();
        let mut insert = |id: usize| ids.insert(&id.to_string(), from(0, 1), &id.to_string());
        assert!((0..MAX_TASKS_PER_SERVER).all(|id| insert(id).is_none()));
        assert_eq!(insert(MAX_TASKS_PER_SERVER).as_deref(), Some("0"));
        assert!(ids.owner("0").is_none());
    }
}
