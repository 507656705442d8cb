//! Tasks, routed by their id within an era.

use std::rc::Rc;
use std::time::Duration;

use futures::future::join_all;
use tokio::time::timeout;

use super::Gateway;
use super::calls::Call;
use super::requests::{Method, Stage};
use super::task_table::Running;
use crate::catalog::ServerKey;
use crate::downstream::Connection;
use crate::protocol::capabilities::TASKS_EXTENSION;
use crate::protocol::{Era, code, meta, translate};
use crate::transcript::Note;
use crate::wire::{Json, Message, Splice, quote};

const LIST_TIMEOUT: Duration = Duration::from_secs(10);

impl Gateway {
    pub(super) fn route_task(&mut self, number: u64, era: Era, request: &Message<'_>) {
        let Some((written, id)) = request
            .param("taskId")
            .and_then(|id| Some((id, id.as_str()?)))
        else {
            return self.refuse(number, code::INVALID_PARAMS, "params.taskId is missing");
        };
        if self.tasks.owner_of(&id).is_none() && self.startup.is_running() {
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
        {
            let (server, connection) = (Rc::clone(&call.server), Rc::clone(&call.connection));
            let progress_token = call
                .progress_token
                .clone()
                .filter(|_| connection.era() == Era::Legacy);
            self.tasks.begin(
                &exposed,
                Running {
                    server,
                    connection,
                    progress_token,
                },
            );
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
        is_mixed: bool,
    ) -> bool {
        let (Some(key), Some(task)) = (self.roster.key_of(from), notification.params) else {
            return false;
        };
        let is_known = || {
            task.text("taskId")
                .is_some_and(|id| self.tasks.knows(key, &id))
        };
        if is_mixed && !is_known() {
            return false;
        }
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
