//! Which server has which task. An id that two servers use is qualified for the second.

use crate::catalog::ServerKey;
use crate::downstream::{Connection, Server};
use crate::wire::{Id, Json, Splice, quote};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use tokio::time::Instant;

/// Past this, the oldest task is forgotten.
const MAX_TASKS: usize = 10_000;

#[derive(Default)]
pub struct Tasks {
    /// By the id that the host knows.
    known: BTreeMap<String, Known>,
    oldest_first: VecDeque<String>,
}

struct Known {
    key: ServerKey,
    original: String,
    running: Option<Running>,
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
        let mut running = self
            .known
            .values()
            .filter_map(|known| known.running.as_ref());
        running.any(|task| {
            Rc::ptr_eq(&task.connection, from) && task.progress_token.as_ref() == Some(token)
        })
    }

    pub fn end_those_on(&mut self, connection: &Rc<Connection>) {
        for known in self.known.values_mut() {
            known
                .running
                .take_if(|task| Rc::ptr_eq(&task.connection, connection));
        }
    }

    /// Learns of a server's task, edits its id if it must be qualified, and gives the host's id.
    pub fn expose(
        &mut self,
        key: ServerKey,
        written: Json<'_>,
        edits: &mut Splice<'_>,
    ) -> Option<String> {
        let original = written.as_str()?.into_owned();
        let mut exposed = original.clone();
        while self
            .known
            .get(&exposed)
            .is_some_and(|known| known.key != key || known.original != original)
        {
            exposed = format!("{}+{exposed}", key.0);
        }
        if exposed != original {
            edits.replace(written, quote(&exposed));
        }
        if !self.known.contains_key(&exposed) {
            if self.known.len() >= MAX_TASKS
                && let Some(oldest) = self.oldest_first.pop_front()
            {
                self.known.remove(&oldest);
            }
            self.oldest_first.push_back(exposed.clone());
            self.known.insert(
                exposed.clone(),
                Known {
                    key,
                    original,
                    running: None,
                },
            );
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
        if let Some(known) = self.known.get_mut(exposed) {
            known.running = Some(running);
        }
    }

    pub fn finish(&mut self, exposed: &str) {
        if let Some(known) = self.known.get_mut(exposed) {
            known.running = None;
        }
    }
}
