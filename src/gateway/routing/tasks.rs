//! MCP tasks. One keeps its server running until the host has its result, or its TTL is over.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::calls::{Call, Destination};
use super::task_ids::{Owner, TaskIds};
use crate::catalog::ServerKey;
use crate::downstream::{Connection, TaskGuard};
use crate::gateway::events::{Event, Scheduled, Scheduler};
use crate::gateway::session::Method;
use crate::protocol::ids::ConnectionId;
use crate::protocol::{Era, code, meta};
use crate::wire::{Id, Json, Message, Splice, quote};

/// How long a finished task keeps its server for a host that does not fetch the result.
const RESULT_WAIT: Duration = Duration::from_secs(600);

pub struct Tasks {
    ids: TaskIds,
    /// By the id that the host knows.
    running: BTreeMap<String, Running>,
    scheduler: Scheduler,
}

struct Running {
    to: Destination,
    state: TaskState,
    /// When we first saw it, which is no earlier than its `createdAt` and needs no shared clock.
    created: Instant,
    ttl: Option<Duration>,
    _expiry: Option<Scheduled>,
    _guard: TaskGuard,
}

enum TaskState {
    /// A legacy task's progress goes on under the token of the call that created it.
    Working { progress_token: Option<Id> },
    /// It has completed or failed, and the host has yet to fetch the result.
    Finished { at: Instant },
}

impl Tasks {
    pub fn new(scheduler: &Scheduler) -> Self {
        Self {
            ids: TaskIds::default(),
            running: BTreeMap::new(),
            scheduler: scheduler.clone(),
        }
    }

    /// The server, and its own id for the task.
    pub fn owner(&self, exposed: &str) -> Option<(ServerKey, &str)> {
        self.ids
            .owner(exposed)
            .map(|owner| (owner.server, &*owner.original))
    }

    pub fn running_on(&self, exposed: &str) -> Option<&Destination> {
        self.running
            .get(exposed)
            .map(|task| &task.to)
            .filter(|to| to.connection.is_open())
    }

    pub fn knows(&self, server: ServerKey, from: &Connection, task: Json<'_>) -> bool {
        let exposed = task
            .get("taskId")
            .and_then(|id| self.look_up(server, from.id(), id));
        exposed.is_some_and(|(exposed, _)| self.ids.owner(&exposed).is_some())
    }

    pub fn release(&mut self, exposed: &str) {
        self.running.remove(exposed);
    }

    pub fn release_all_on(&mut self, connection: &Connection) {
        self.running
            .retain(|_, task| task.to.connection.id() != connection.id());
    }

    /// A reply may create a task, describe one, or hand over its result.
    #[inline]
    pub fn on_reply(&mut self, call: &Call, reply: &Message<'_>, edits: &mut Splice<'_>) {
        let (server, connection) = (call.to.key, &call.to.connection);
        let created = match reply.result_type {
            Some(kind) => reply.result.filter(|_| kind.raw() == "\"task\""),
            None => reply.task,
        };
        if let Some(task) = created {
            self.begin(call, task, edits);
        }
        self.expose_related(server, connection, reply, edits);
        let Some(exposed) = &call.task else {
            return;
        };
        if let (Method::OtherTask, Some(task)) = (call.method, reply.result) {
            self.on_status(server, connection.id(), task, edits);
        }
        let has_result = match (connection.era(), self.running.get(&**exposed)) {
            (Era::Modern, Some(task)) => {
                call.name == "tasks/get" && matches!(task.state, TaskState::Finished { .. })
            }
            _ => call.method == Method::TaskResult,
        };
        let error = reply.error.and_then(|error| error.get("code")?.as_i64());
        if has_result || call.name == "tasks/get" && error == Some(code::INVALID_PARAMS) {
            self.release(exposed);
        }
    }

    /// Takes in an object that describes a task, and returns the host's id for it.
    pub fn on_status(
        &mut self,
        server: ServerKey,
        from: ConnectionId,
        task: Json<'_>,
        edits: &mut Splice<'_>,
    ) -> Option<String> {
        let exposed = self.expose(server, from, task.get("taskId")?, edits)?;
        self.update(&exposed, task);
        Some(exposed)
    }

    /// Returns the server, if the token is that of a working task.
    pub fn on_progress(&self, from: &Connection, token: &Id) -> Option<ServerKey> {
        let task = self.running.values().find(|task| {
            task.to.connection.id() == from.id()
                && matches!(&task.state, TaskState::Working { progress_token: Some(own) } if own == token)
        })?;
        task.to.server.usage().note_progress();
        Some(task.to.key)
    }

    /// The result of `tasks/list`, from each server's own.
    pub fn merge_lists(&mut self, lists: &[(ServerKey, ConnectionId, Vec<String>)]) -> String {
        let mut merged = Vec::new();
        for (server, from, tasks) in lists {
            for task in tasks.iter().filter_map(|task| Json::parse(task)) {
                let mut edits = Splice::new(task.raw());
                merged.extend(
                    self.on_status(*server, *from, task, &mut edits)
                        .map(|_| edits.finish()),
                );
            }
        }
        format!(r#"{{"tasks":[{}]}}"#, merged.join(","))
    }

    /// Puts the host's id into the related-task metadata of a server's message.
    #[inline]
    pub fn expose_related(
        &mut self,
        server: ServerKey,
        from: &Connection,
        message: &Message<'_>,
        edits: &mut Splice<'_>,
    ) {
        related_task(message).and_then(|id| self.expose(server, from.id(), id, edits));
    }

    /// The reverse, for the host's reply to a server request.
    pub fn restore_related(&self, reply: &Message<'_>, edits: &mut Splice<'_>) {
        if let Some(written) = related_task(reply)
            && let Some((_, original)) = written.as_str().and_then(|id| self.owner(&id))
        {
            edits.replace(written, quote(original));
        }
    }

    fn begin(&mut self, call: &Call, task: Json<'_>, edits: &mut Splice<'_>) {
        let to = &call.to;
        let exposed = task
            .get("taskId")
            .and_then(|id| self.expose(to.key, to.connection.id(), id, edits));
        if let Some(exposed) = exposed.filter(|exposed| self.ids.owner(exposed).is_some()) {
            let progress_token = call
                .progress_token
                .clone()
                .filter(|_| to.connection.era() == Era::Legacy);
            let running = Running {
                to: to.clone(),
                state: TaskState::Working { progress_token },
                created: Instant::now(),
                ttl: None,
                _expiry: None,
                _guard: to.server.usage().begin_task(),
            };
            self.running.insert(exposed.clone(), running);
            self.update(&exposed, task);
        }
    }

    fn update(&mut self, exposed: &str, described: Json<'_>) {
        let Some(task) = self.running.get_mut(exposed) else {
            return;
        };
        task.to.server.usage().note_progress();
        match (described.text("status").as_deref(), &task.state) {
            (Some("cancelled"), _) => return self.release(exposed),
            (Some("completed" | "failed"), TaskState::Working { .. }) => {
                task.state = TaskState::Finished { at: Instant::now() }
            }
            _ => {}
        }
        // The server may change it, and `null` means no limit.
        if let Some(ttl) = described.get("ttl").or_else(|| described.get("ttlMs")) {
            task.ttl = ttl.as_u64().map(Duration::from_millis);
        }
        let result_wait = match task.state {
            TaskState::Working { .. } => None,
            TaskState::Finished { at } => Some(RESULT_WAIT.saturating_sub(at.elapsed())),
        };
        let left = task
            .ttl
            .map(|ttl| ttl.saturating_sub(task.created.elapsed()));
        let left = left.into_iter().chain(result_wait).min();
        task._expiry = left.map(|left| {
            self.scheduler
                .after(left, Event::TaskExpired(exposed.to_owned()))
        });
    }

    fn look_up(
        &self,
        server: ServerKey,
        connection: ConnectionId,
        id: Json<'_>,
    ) -> Option<(String, Owner)> {
        let owner = Owner {
            server,
            connection,
            original: id.as_str()?.into_owned(),
        };
        Some((
            self.ids.exposed(&owner, |id| self.running.contains_key(id)),
            owner,
        ))
    }

    /// Remembers a server's task id, edits it if it must be qualified, and returns the host's.
    fn expose(
        &mut self,
        server: ServerKey,
        from: ConnectionId,
        id: Json<'_>,
        edits: &mut Splice<'_>,
    ) -> Option<String> {
        let (exposed, owner) = self.look_up(server, from, id)?;
        if exposed != owner.original {
            edits.replace(id, quote(&exposed));
        }
        self.ids
            .insert(&exposed, owner)
            .inspect(|forgotten| self.release(forgotten));
        Some(exposed)
    }
}

#[inline]
fn related_task<'a>(message: &Message<'a>) -> Option<Json<'a>> {
    message.meta?.at(&[meta::RELATED_TASK, "taskId"])
}
