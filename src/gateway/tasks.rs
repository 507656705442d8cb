//! Tasks, routed by their id within an era. An id that two servers use is qualified for the second.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::{Instant, timeout};

use super::Gateway;
use super::calls::Call;
use super::requests::{Method, Stage};
use crate::catalog::ServerKey;
use crate::downstream::{Connection, Server};
use crate::protocol::capabilities::TASKS_EXTENSION;
use crate::protocol::{Era, code, meta, translate};
use crate::transcript::Note;
use crate::wire::{Id, Json, Message, Splice, quote};

/// Past this, the oldest task is forgotten.
const MAX_TASKS: usize = 10_000;
const LIST_TIMEOUT: Duration = Duration::from_secs(10);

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
struct Running {
    server: Rc<Server>,
    connection: Rc<Connection>,
    progress_token: Option<Id>,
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
    fn expose(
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
    fn expose_described(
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

    fn finish(&mut self, exposed: &str) {
        if let Some(known) = self.known.get_mut(exposed) {
            known.running = None;
        }
    }
}

impl Gateway {
    pub(super) fn route_task(&mut self, number: u64, era: Era, request: &Message<'_>) {
        let Some((written, id)) = request
            .param("taskId")
            .and_then(|id| Some((id, id.as_str()?)))
        else {
            return self.refuse(number, code::INVALID_PARAMS, "params.taskId is missing");
        };
        if !self.tasks.known.contains_key(&*id) && self.startup.is_running() {
            return self.wait_for_startup(number, request);
        }
        // A task may be older than this run. Then only one server that has tasks is no guess.
        let only_candidate = || match &self.servers_with_tasks(era)[..] {
            [(key, _)] => Some((*key, id.to_string())),
            _ => None,
        };
        let Some((key, original)) = self.tasks.owner_of(&id).or_else(only_candidate) else {
            return self.refuse(
                number,
                code::INVALID_PARAMS,
                "no server is known to have this task",
            );
        };
        let mut edits = Splice::new(request.text);
        if original != id {
            edits.replace(written, quote(&original));
        }
        self.forward(number, key, request, edits);
    }

    fn servers_with_tasks(&self, era: Era) -> Vec<(ServerKey, Rc<Connection>)> {
        let path: &[&str] = match era {
            Era::Legacy => &["tasks"],
            Era::Modern => &["extensions", TASKS_EXTENSION],
        };
        let connections = self
            .roster
            .servers()
            .filter_map(|server| server.connection());
        let able = connections
            .filter(|connection| connection.era() == era && connection.greeting().declares(path));
        able.filter_map(|connection| Some((self.roster.key_of(&connection)?, connection)))
            .collect()
    }

    pub(super) fn list_tasks(&mut self, number: u64) {
        let servers = self.servers_with_tasks(Era::Legacy).into_iter();
        let reads = servers
            .filter(|(_, connection)| connection.greeting().declares(&["tasks", "list"]))
            .map(async |(key, connection)| {
                let list =
                    timeout(LIST_TIMEOUT, connection.read_pages("tasks/list", "tasks")).await;
                (
                    key,
                    list.ok().and_then(Result::ok).unwrap_or_default().items,
                )
            });
        let work = self.when(join_all(reads), move |gateway, lists| {
            let mut tasks = Vec::new();
            for (key, items) in &lists {
                for task in items.iter().filter_map(|item| Json::parse(item)) {
                    let mut edits = Splice::new(task.raw());
                    if gateway
                        .tasks
                        .expose_described(*key, task, &mut edits)
                        .is_some()
                    {
                        tasks.push(edits.finish());
                    }
                }
            }
            gateway.answer(number, &format!(r#"{{"tasks":[{}]}}"#, tasks.join(",")));
        });
        self.requests.set_stage(number, Stage::Working(work));
    }

    #[inline]
    pub(super) fn expose_tasks_in_reply(
        &mut self,
        call: &Call,
        reply: &Message<'_>,
        edits: &mut Splice<'_>,
    ) {
        let created = match reply.result_type {
            Some(kind) => reply.result.filter(|_| kind.raw() == "\"task\""),
            None => reply.task,
        };
        if let Some((exposed, false)) =
            created.and_then(|task| self.tasks.expose_described(call.key, task, edits))
            && let Some(known) = self.tasks.known.get_mut(&exposed)
        {
            call.server.begin_task();
            let (server, connection) = (Rc::clone(&call.server), Rc::clone(&call.connection));
            let progress_token = call
                .progress_token
                .clone()
                .filter(|_| connection.era() == Era::Legacy);
            known.running = Some(Running {
                server,
                connection,
                progress_token,
            });
        }
        if let Some(result) = reply.result.filter(|_| call.method == Method::OtherTask) {
            self.tasks.expose_described(call.key, result, edits);
            if let Some(outcome) = result.get("result") {
                self.catalog.expose_uris(call.key, outcome, edits);
            }
        }
        if let Some(exposed) =
            related_task(reply).and_then(|id| self.tasks.expose(call.key, id, edits))
            && call.method == Method::TaskResult
        {
            self.tasks.finish(&exposed);
        }
    }

    pub(super) fn expose_related_task(
        &mut self,
        from: &Connection,
        message: &Message<'_>,
        edits: &mut Splice<'_>,
    ) {
        if let (Some(key), Some(id)) = (self.roster.key_of(from), related_task(message)) {
            self.tasks.expose(key, id, edits);
        }
    }

    pub(super) fn restore_related_task(&self, answer: &Message<'_>, edits: &mut Splice<'_>) {
        if let Some(written) = related_task(answer)
            && let Some((_, original)) = written.as_str().and_then(|id| self.tasks.owner_of(&id))
        {
            edits.replace(written, quote(&original));
        }
    }

    pub(super) fn relay_task_status(
        &mut self,
        from: &Rc<Connection>,
        notification: &Message<'_>,
    ) -> bool {
        let (Some(key), Some(task)) = (self.roster.key_of(from), notification.params) else {
            return false;
        };
        let mut edits = translate::relayed(notification);
        match (
            self.tasks.expose_described(key, task, &mut edits),
            task.get("taskId"),
            from.era(),
        ) {
            (Some((exposed, _)), Some(written), Era::Modern) => {
                self.notify_task_listeners(notification, written, &exposed)
            }
            (Some(_), _, Era::Legacy) if self.host.takes_notifications() => {
                self.host.send(&edits, Note::default());
                true
            }
            _ => false,
        }
    }
}

#[inline]
fn related_task<'a>(message: &Message<'a>) -> Option<Json<'a>> {
    message.meta?.at(&[meta::RELATED_TASK, "taskId"])
}
