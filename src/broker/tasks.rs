//! Keeps each task to the gateway that began it.

use std::collections::BTreeMap;
use std::time::Duration;

use indexmap::IndexMap;
use tokio::time::Instant;

use super::calls::{CANCELLED_LIFE, Call, Work};
use super::window::WindowId;
use crate::protocol::ids::CallId;
use crate::transport::ipc::control::GatewayId;
use crate::wire::{Id, Json, Splice};

/// Past this, the older half is forgotten. Each gateway remembers 10,000.
const MAX_TASKS: usize = 100_000;

#[derive(Default)]
pub struct Tasks {
    owners: IndexMap<String, GatewayId>,
    running: BTreeMap<String, Running>,
}

struct Running {
    work: Work,
    /// The call that created it, under whose token its progress goes on.
    call: CallId,
    progress_token: Option<Id>,
    /// From its latest status. `None` for no limit.
    expires: Option<Instant>,
}

impl Tasks {
    pub fn owner(&self, task: &str) -> Option<GatewayId> {
        self.owners.get(task).copied()
    }

    pub fn is_of_another(&self, task: &str, gateway: GatewayId) -> bool {
        self.owner(task).is_some_and(|owner| owner != gateway)
    }

    /// One that the server has kept from an earlier process belongs to whoever knows its id. Only
    /// for one that the server has found, since it may yet give any other id to a new task.
    pub fn claim(&mut self, task: &str, gateway: GatewayId) {
        if self.owner(task).is_none() {
            self.remember(task, gateway);
        }
    }

    pub fn begin(&mut self, task: Json<'_>, id: CallId, call: &Call) -> Option<()> {
        let name = task.text("taskId")?;
        self.remember(&name, call.gateway);
        let running = Running {
            work: Work {
                window: call.window,
                is_cancelled: call.is_cancelled,
            },
            call: id,
            progress_token: call.progress_token.clone(),
            expires: call.is_cancelled.then(|| Instant::now() + CANCELLED_LIFE),
        };
        self.running.insert(name.to_string(), running);
        self.update(&name, task);
        Some(())
    }

    /// Takes in an object that describes the task.
    pub fn update(&mut self, name: &str, task: Json<'_>) {
        let ttl = task.get("ttl").or_else(|| task.get("ttlMs"));
        if let Some("completed" | "failed" | "cancelled") = task.text("status").as_deref() {
            self.finish(name);
        } else if let (Some(running), Some(ttl)) = (self.running.get_mut(name), ttl)
            && !running.work.is_cancelled
        {
            let ttl = ttl.as_u64().map(Duration::from_millis);
            running.expires = ttl.and_then(|ttl| Instant::now().checked_add(ttl));
        }
    }

    pub fn finish(&mut self, name: &str) {
        self.running.remove(name);
    }

    /// Returns the tasks of a window that has left, for the server to cancel.
    pub fn cancel_all_of(&mut self, window: WindowId) -> Vec<String> {
        let own = self
            .running
            .iter_mut()
            .filter(|(_, task)| task.work.window == window);
        let cancel = |(name, task): (&String, &mut Running)| {
            task.work.is_cancelled = true;
            task.expires = Some(Instant::now() + CANCELLED_LIFE);
            name.clone()
        };
        own.map(cancel).collect()
    }

    pub fn progress_of(&self, call: CallId) -> Option<(WindowId, &Id)> {
        let task = self.running.values().find(|task| task.call == call)?;
        Some((task.work.window, task.progress_token.as_ref()?))
    }

    pub fn work(&self, up_to: CallId) -> impl Iterator<Item = Work> {
        let begun = self.running.values().filter(move |task| task.call <= up_to);
        begun.map(|task| task.work)
    }

    /// Takes the other gateways' tasks out of a page of `tasks/list`.
    pub fn filter_list(&self, page: Json<'_>, gateway: GatewayId, edits: &mut Splice<'_>) {
        let owner = |task: &Json<'_>| self.owner(&task.text("taskId")?);
        let own = page
            .items_of("tasks")
            .filter(|task| owner(task) == Some(gateway));
        edits.set(
            page,
            "tasks",
            format!("[{}]", Vec::from_iter(own.map(Json::raw)).join(",")),
        );
    }

    #[inline]
    pub fn can_expire(&self) -> bool {
        !self.running.is_empty()
    }

    pub fn expire(&mut self) {
        let now = Instant::now();
        self.running
            .retain(|_, task| task.expires.is_none_or(|at| at > now));
    }

    fn remember(&mut self, task: &str, gateway: GatewayId) {
        if self.owners.len() >= MAX_TASKS {
            for (forgotten, _) in self.owners.drain(..MAX_TASKS / 2) {
                self.running.remove(&forgotten);
            }
        }
        self.owners.insert(task.to_owned(), gateway);
    }
}
