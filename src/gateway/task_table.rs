//! Which server has which task. An id that two servers use is qualified for the second.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use tokio::time::Instant;

use crate::catalog::ServerKey;
use crate::downstream::{Connection, Server};
use crate::wire::{Id, Json, Splice, quote};

/// Past this, that server's oldest task is forgotten.
const MAX_TASKS_PER_SERVER: usize = 10_000;
/// A longer id passes as it is, and is not remembered.
const MAX_ID_BYTES: usize = 4096;

#[derive(Default)]
pub struct Tasks {
    /// By the id that the host knows, as is `running`.
    known: BTreeMap<String, Known>,
    running: BTreeMap<String, Running>,
    oldest_first: BTreeMap<ServerKey, VecDeque<String>>,
}

struct Known {
    key: ServerKey,
    original: String,
}

/// An unfinished task keeps its server from being stopped, and its progress token alive.
pub struct Running {
    pub server: Rc<Server>,
    pub connection: Rc<Connection>,
    pub progress_token: Option<Id>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.server.end_task(Instant::now());
    }
}

impl Tasks {
    pub fn owner_of(&self, exposed: &str) -> Option<(ServerKey, String)> {
        self.known
            .get(exposed)
            .map(|known| (known.key, known.original.clone()))
    }

    pub fn has_progress_token(&self, from: &Rc<Connection>, token: &Id) -> bool {
        self.running.values().any(|task| {
            Rc::ptr_eq(&task.connection, from) && task.progress_token.as_ref() == Some(token)
        })
    }

    pub fn end_those_on(&mut self, connection: &Rc<Connection>) {
        self.running
            .retain(|_, task| !Rc::ptr_eq(&task.connection, connection));
    }

    pub fn knows(&self, key: ServerKey, original: &str) -> bool {
        self.known.contains_key(&self.exposed_id(key, original))
    }

    fn exposed_id(&self, key: ServerKey, original: &str) -> String {
        let mut exposed = original.to_owned();
        while self
            .known
            .get(&exposed)
            .is_some_and(|known| known.key != key || known.original != original)
        {
            exposed = format!("{}+{exposed}", key.0);
        }
        exposed
    }

    /// Learns of a server's task, edits its id if it must be qualified, and gives the host's id.
    pub fn expose(
        &mut self,
        key: ServerKey,
        written: Json<'_>,
        edits: &mut Splice<'_>,
    ) -> Option<String> {
        let original = written.as_str()?.into_owned();
        if original.len() > MAX_ID_BYTES {
            return Some(original);
        }
        let exposed = self.exposed_id(key, &original);
        if exposed != original {
            edits.replace(written, quote(&exposed));
        }
        if !self.known.contains_key(&exposed) {
            let own = self.oldest_first.entry(key).or_default();
            if own.len() >= MAX_TASKS_PER_SERVER
                && let Some(oldest) = own.pop_front()
            {
                self.known.remove(&oldest);
                self.running.remove(&oldest);
            }
            own.push_back(exposed.clone());
            self.known.insert(exposed.clone(), Known { key, original });
        }
        Some(exposed)
    }

    /// The same for an object that describes a task, whose status may say that it is over.
    pub fn expose_described(
        &mut self,
        key: ServerKey,
        task: Json<'_>,
        edits: &mut Splice<'_>,
    ) -> Option<(String, bool)> {
        let exposed = self.expose(key, task.get("taskId")?, edits)?;
        let is_over = matches!(
            task.text("status").as_deref(),
            Some("completed" | "failed" | "cancelled")
        );
        if is_over {
            self.finish(&exposed);
        }
        Some((exposed, is_over))
    }

    pub fn begin(&mut self, exposed: &str, running: Running) {
        running.server.begin_task();
        if self.known.contains_key(exposed) {
            self.running.insert(exposed.to_owned(), running);
        }
    }

    pub fn finish(&mut self, exposed: &str) {
        self.running.remove(exposed);
    }
}
