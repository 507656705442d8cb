//! The MCP tasks of one simulated server process. Every process numbers its own from `t0`.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::ledger::TaskRecord;
use super::world::World;

/// Both are under the drain timeout, so no task may be cut short.
const TTLS: [Duration; 2] = [Duration::from_secs(20), Duration::from_secs(300)];

pub struct Tasks {
    world: Rc<World>,
    server: &'static str,
    generation: u64,
    all: RefCell<Vec<Task>>,
}

struct Task {
    mark: u64,
    ttl: Duration,
    done_at: Instant,
}

impl Tasks {
    pub fn new(world: &Rc<World>, (server, generation): (&'static str, u64)) -> Self {
        Self {
            world: Rc::clone(world),
            server,
            generation,
            all: RefCell::default(),
        }
    }

    pub fn begin(&self, mark: u64) -> Value {
        let (ttl, now) = (TTLS[self.world.below(2)], Instant::now());
        let done_at = now + Duration::from_secs(self.world.below(30) as u64 + 1);
        let record = TaskRecord {
            generation: self.generation,
            expires: now + ttl,
            has_reached_host: false,
        };
        self.world.ledger.borrow_mut().tasks.insert(mark, record);
        self.all.borrow_mut().push(Task { mark, ttl, done_at });
        let index = self.all.borrow().len() - 1;
        self.describe(index)
    }

    /// The description of the task that a request names. The host adds the mark that it expects.
    pub fn poll(&self, params: &Value, hands_over_result: bool) -> Option<Value> {
        let index = index_of(params)?;
        let mark = self.all.borrow().get(index).map(|task| task.mark);
        let (expected, mut ledger) = (
            params["mark"].as_u64().unwrap(),
            self.world.ledger.borrow_mut(),
        );
        // A shared process outlives a restart that has cut one window's tasks short.
        let must_reach = match self.world.is_shared() {
            true => ledger.is_task_needed(self.server, expected),
            false => (ledger.tasks.get(&expected)).is_some_and(|it| it.expires > Instant::now()),
        };
        if must_reach {
            assert_eq!(mark, Some(expected), "a poll has not reached its task");
            if self.world.newest(self.server) != Some(self.generation) {
                ledger.totals.note("poll after an edit");
            }
        }
        let task = mark.map(|_| self.describe(index))?;
        // After a crash, a host may fetch by an old task's id the result of its new one.
        if hands_over_result && (task["status"] == "completed" || mark != Some(expected)) {
            ledger.tasks.remove(&mark?);
        }
        Some(task)
    }

    /// Only a crash or `trunkline restart` may end a process whose tasks the host still relies on.
    pub fn on_exit(&self, was_stopped: bool) {
        let mut ledger = self.world.ledger.borrow_mut();
        for task in self.all.borrow().iter() {
            let is_killed = was_stopped && ledger.is_task_needed(self.server, task.mark);
            assert!(!is_killed, "task {} was killed", task.mark);
            ledger.tasks.remove(&task.mark);
        }
    }

    /// Only a broker cancels one, when its window has left.
    pub fn cancel(&self, params: &Value) {
        let mark = self.all.borrow()[index_of(params).unwrap()].mark;
        let mut ledger = self.world.ledger.borrow_mut();
        assert!(
            !ledger.is_task_needed(self.server, mark),
            "task {mark} was cancelled"
        );
        ledger.totals.note("task of a window that left");
    }

    pub fn list(&self) -> Vec<Value> {
        Vec::from_iter((0..self.all.borrow().len()).map(|index| self.describe(index)))
    }

    pub fn status(&self, task: &Value) -> Value {
        self.describe(index_of(task).unwrap())
    }

    fn describe(&self, index: usize) -> Value {
        let task = &self.all.borrow()[index];
        let status = if task.done_at <= Instant::now() {
            "completed"
        } else {
            "working"
        };
        let ttl = task.ttl.as_millis() as u64;
        let mut described =
            json!({"taskId": format!("t{index}"), "status": status, "ttl": ttl, "ttlMs": ttl});
        if self.world.is_shared() {
            described["statusMessage"] = task.mark.to_string().into();
        }
        described
    }
}

fn index_of(params: &Value) -> Option<usize> {
    params["taskId"].as_str()?.strip_prefix('t')?.parse().ok()
}
