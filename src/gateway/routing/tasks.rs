//! MCP tasks. One keeps its server running until the host has its result, or its TTL is over.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

use super::calls::{Call, Destination};
use super::task_ids::{Owner, TaskIds};
use crate::catalog::ServerKey;
use crate::downstream::{Connection, TaskGuard, Topic};
use crate::gateway::events::{Event, Scheduled, Scheduler, Source};
use crate::gateway::session::Method;
use crate::protocol::{Era, code, created_task, related_task};
use crate::wire::{Id, Json, Message, Splice, quote};

/// How long a finished task keeps its server for a host that does not fetch the result.
const RESULT_WAIT: Duration = Duration::from_secs(600);
/// The same once a poll has told it of a failure, after which many hosts fetch nothing.
const FAILURE_WAIT: Duration = Duration::from_secs(3);

pub struct Tasks {
    ids: TaskIds,
    /// By the id that the host knows.
    running: BTreeMap<String, Running>,
    scheduler: Scheduler,
}

struct Running {
    to: Destination,
    state: TaskState,
    /// Its TTL counts from its creation or last poll, so it needs no clock shared with the server.
    polled: Instant,
    ttl: Option<Duration>,
    expiry: Option<Scheduled>,
    _guard: TaskGuard,
}

enum TaskState {
    /// A legacy task's progress goes on under the token of the call that created it.
    Working(Option<Id>),
    /// It completed or failed, and the host has until then to fetch the result.
    Finished(Instant),
}

impl Tasks {
    pub fn new(scheduler: &Scheduler) -> Self {
        Self {
            ids: TaskIds::default(),
            running: BTreeMap::new(),
            scheduler: scheduler.clone(),
        }
    }

    pub fn owner(&self, exposed: &str) -> Option<&Owner> {
        self.ids.owner(exposed)
    }

    pub fn topic(&self, exposed: &str) -> Option<(ServerKey, Topic)> {
        let owner = self.owner(exposed)?;
        Some((owner.server, Topic::Task(owner.original.clone())))
    }

    pub fn running_on(&self, exposed: &str) -> Option<&Destination> {
        Some(&self.running.get(exposed)?.to).filter(|to| to.connection.is_open())
    }

    /// The host's id for the task that one generation of a server knows by this id.
    pub fn exposed_id(&self, from: Source, original: &str) -> String {
        let is_running = |id: &str| self.running.contains_key(id);
        self.ids.exposed(from, original, is_running)
    }

    pub fn knows(&self, server: ServerKey, from: &Connection, task: Json<'_>) -> bool {
        let exposed = |id: Cow<'_, str>| self.exposed_id((server, from.id()), &id);
        (task.text("taskId")).is_some_and(|id| self.owner(&exposed(id)).is_some())
    }

    pub fn with_progress_token(&self, from: &Connection, token: &Id) -> Option<&Destination> {
        let mut own = self.running.values().filter(|task| task.to.is_on(from));
        let task =
            own.find(|task| matches!(&task.state, TaskState::Working(Some(own)) if own == token));
        task.map(|task| &task.to)
    }

    pub fn release(&mut self, exposed: &str) {
        self.running.remove(exposed);
    }

    pub fn release_all_on(&mut self, connection: &Connection) {
        self.running.retain(|_, task| !task.to.is_on(connection));
    }

    /// A reply may create a task, describe one, or hand over its result.
    #[inline]
    pub fn on_reply(&mut self, call: &Call, reply: &Message<'_>, edits: &mut Splice<'_>) {
        let (server, connection) = (call.to.key, &call.to.connection);
        if let Some(task) = created_task(reply) {
            self.begin(call, task, edits);
        }
        self.expose_related(server, connection, reply, edits);
        let Some(exposed) = &call.task else {
            return;
        };
        if let (Method::OtherTask, Some(task)) = (call.method, reply.result) {
            if let Some(running) = self.running.get_mut(&**exposed) {
                running.polled = Instant::now();
                if task.get("status").is_some_and(|status| status.is("failed")) {
                    running.state = TaskState::Finished(running.polled + FAILURE_WAIT);
                }
            }
            self.on_status((server, connection.id()), task, edits);
        }
        let has_result = match (connection.era(), self.running.get(&**exposed)) {
            (Era::Modern, Some(task)) => {
                call.name == "tasks/get" && matches!(task.state, TaskState::Finished(_))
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
        from: Source,
        task: Json<'_>,
        edits: &mut Splice<'_>,
    ) -> Option<String> {
        let exposed = self.expose(from, task.get("taskId")?, edits)?;
        self.update(&exposed, task);
        Some(exposed)
    }

    /// The result of `tasks/list`, from each server's own.
    pub fn merge_lists(&mut self, lists: &[(Source, Vec<String>)]) -> String {
        let mut merged = Vec::new();
        for (from, tasks) in lists {
            for task in tasks.iter().filter_map(|task| Json::parse(task)) {
                let mut edits = Splice::new(task.raw());
                // A server that stores its tasks also lists those that its old process still runs.
                let id = task.text("taskId").unwrap_or_default();
                let is_repeat =
                    self.exposed_id(*from, &id) != self.ids.exposed(*from, &id, |_| false);
                if !is_repeat && self.on_status(*from, task, &mut edits).is_some() {
                    merged.push(edits.finish());
                }
            }
        }
        format!(r#"{{"tasks":[{}]}}"#, merged.join(","))
    }

    /// Puts the host's id into the related-task metadata of a server's message, and returns it.
    #[inline]
    pub fn expose_related(
        &mut self,
        server: ServerKey,
        from: &Connection,
        message: &Message<'_>,
        edits: &mut Splice<'_>,
    ) -> Option<String> {
        self.expose((server, from.id()), related_task(message)?, edits)
    }

    /// The reverse, for the host's reply to a server request.
    pub fn restore_related(&self, reply: &Message<'_>, edits: &mut Splice<'_>) {
        if let Some(written) = related_task(reply)
            && let Some(owner) = written.as_str().and_then(|id| self.owner(&id))
        {
            edits.replace(written, quote(&owner.original));
        }
    }

    fn begin(&mut self, call: &Call, task: Json<'_>, edits: &mut Splice<'_>) -> Option<()> {
        let (to, is_legacy) = (&call.to, call.to.connection.era() == Era::Legacy);
        let (from, id) = ((to.key, to.connection.id()), task.get("taskId")?);
        // It is new, so the host's id for an earlier generation's task must not lead to it.
        let exposed = self.ids.exposed(from, &id.as_str()?, |_| true);
        self.expose_as(&exposed, from, id, edits)?;
        // An id that is too long to remember cannot be routed.
        self.owner(&exposed)?;
        let running = Running {
            to: to.clone(),
            state: TaskState::Working(call.progress_token.clone().filter(|_| is_legacy)),
            polled: Instant::now(),
            ttl: None,
            expiry: None,
            _guard: to.server.usage().begin_task(),
        };
        self.running.insert(exposed.clone(), running);
        self.update(&exposed, task);
        Some(())
    }

    fn update(&mut self, exposed: &str, described: Json<'_>) {
        let Some(task) = self.running.get_mut(exposed) else {
            return;
        };
        task.to.server.usage().note_progress();
        match (described.text("status").as_deref(), &task.state) {
            (Some("cancelled"), _) => return self.release(exposed),
            (Some("completed" | "failed"), TaskState::Working(_)) => {
                task.state = TaskState::Finished(Instant::now() + RESULT_WAIT)
            }
            _ => {}
        }
        // The server may change it, and `null` means no limit.
        if let Some(ttl) = described.get("ttl").or_else(|| described.get("ttlMs")) {
            task.ttl = ttl.as_u64().map(Duration::from_millis);
        }
        let result_wait = match task.state {
            TaskState::Working(_) => None,
            TaskState::Finished(until) => Some(until - Instant::now()),
        };
        let age = task.polled.elapsed();
        let left = task.ttl.map(|ttl| ttl.saturating_sub(age));
        let left = left.into_iter().chain(result_wait).min();
        let expired = Event::TaskExpired(exposed.to_owned());
        task.expiry = left.map(|left| self.scheduler.after(left, expired));
    }

    fn expose(&mut self, from: Source, id: Json<'_>, edits: &mut Splice<'_>) -> Option<String> {
        let exposed = self.exposed_id(from, &id.as_str()?);
        self.expose_as(&exposed, from, id, edits).and(Some(exposed))
    }

    /// Remembers a server's task id, and edits it if the host knows it by another.
    fn expose_as(
        &mut self,
        exposed: &str,
        from: Source,
        id: Json<'_>,
        edits: &mut Splice<'_>,
    ) -> Option<()> {
        let original = id.as_str()?;
        if exposed != original {
            edits.replace(id, quote(exposed));
        }
        if let Some(forgotten) = self.ids.insert(exposed, from, &original) {
            self.release(&forgotten);
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::gateway::testing::{SECOND, TestHost, destination, message, value};

    struct Fixture {
        host: TestHost,
        to: Destination,
        tasks: Tasks,
        _open: crate::downstream::testing::Received,
    }

    impl Fixture {
        /// With one working task, `t`.
        async fn new(era: Era, ttl: Option<u64>) -> Self {
            let (host, (to, _open)) = (TestHost::operating(era).await, destination(era).await);
            let tasks = Tasks::new(&host.events.scheduler);
            let mut fixture = Self {
                host,
                to,
                tasks,
                _open,
            };
            let created = match era {
                Era::Legacy => json!({"task": {"taskId": "t", "ttl": ttl}}),
                Era::Modern => json!({"resultType": "task", "taskId": "t", "ttlMs": ttl}),
            };
            fixture.exchange("tools/call", created);
            assert!(fixture.is_held());
            fixture
        }

        fn exchange(&mut self, method: &str, result: serde_json::Value) {
            let id = self.host.forward(&self.to, method, json!({"taskId": "t"}));
            let call = self.host.calls.get(id).unwrap();
            let reply = message(json!({"id": 1, "result": result}));
            self.tasks
                .on_reply(call, &reply, &mut Splice::new(reply.text));
            self.host.calls.remove(id, Instant::now());
        }

        fn is_held(&self) -> bool {
            self.to.server.usage().is_busy()
        }
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_task_that_is_never_polled_expires_with_its_ttl() {
        for era in [Era::Legacy, Era::Modern] {
            let mut fixture = Fixture::new(era, Some(60_000)).await;
            assert_eq!(fixture.host.events.within(59 * SECOND).await, []);
            assert_eq!(
                fixture.host.events.within(SECOND).await,
                [Event::TaskExpired("t".into())]
            );
            fixture.tasks.release("t");
            assert!(!fixture.is_held() && fixture.tasks.owner("t").is_some());
        }
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_finished_task_holds_its_server_until_the_host_has_the_result() {
        let completed = json!({"taskId": "t", "status": "completed"});
        let mut legacy = Fixture::new(Era::Legacy, None).await;
        legacy.exchange("tasks/get", completed.clone());
        assert!(legacy.is_held());
        legacy.exchange("tasks/result", json!({"content": []}));
        assert!(!legacy.is_held());
        let mut modern = Fixture::new(Era::Modern, None).await;
        modern.exchange("tasks/get", completed);
        assert!(!modern.is_held());
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_poll_renews_the_ttl_unless_it_reports_a_failure() {
        let mut fixture = Fixture::new(Era::Legacy, Some(60_000)).await;
        for status in ["working", "failed"] {
            assert_eq!(fixture.host.events.within(50 * SECOND).await, []);
            fixture.exchange("tasks/get", json!({"taskId": "t", "status": status}));
        }
        let expired = Event::TaskExpired("t".into());
        assert_eq!(fixture.host.events.within(FAILURE_WAIT).await, [expired]);
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_stored_task_that_two_processes_list_is_listed_once() {
        let Fixture { to, mut tasks, .. } = Fixture::new(Era::Legacy, None).await;
        let (new, _open) = destination(Era::Legacy).await;
        let task = json!({"taskId": "t"}).to_string();
        let lists = [new, to].map(|to| ((to.key, to.connection.id()), vec![task.clone()]));
        assert_eq!(
            tasks.merge_lists(&lists),
            format!(r#"{{"tasks":[{task}]}}"#)
        );
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn with_no_ttl_only_a_result_that_nobody_fetches_expires() {
        let Fixture {
            host,
            to,
            mut tasks,
            _open,
        } = Fixture::new(Era::Legacy, None).await;
        assert_eq!(host.events.within(RESULT_WAIT * 10).await, []);
        let failed = value(json!({"taskId": "t", "status": "failed"}));
        tasks.on_status(
            (to.key, to.connection.id()),
            failed,
            &mut Splice::new(failed.raw()),
        );
        assert_eq!(
            host.events.within(RESULT_WAIT).await,
            [Event::TaskExpired("t".into())]
        );
    }
}
