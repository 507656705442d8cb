//! The requests that wait for the start-up or for one server. Each change routes them again.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;

use super::calls::{MAX_CALLS_PER_SERVER, too_many_calls};
use crate::catalog::ServerKey;
use crate::gateway::events::{Event, Scheduled, Scheduler};
use crate::gateway::servers::ServerRegistry;
use crate::gateway::session::Answer;
use crate::protocol::ids::RequestKey;
use crate::wire::MAX_MESSAGE_BYTES;

const RESTART_WAIT: Duration = Duration::from_secs(15);
const SETTLE_WAIT: Duration = Duration::from_secs(2);

/// `failed_starts` is the server's count when the wait began. One more ends the wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Startup,
    /// It has no limit here: a first start has its own timeout, and may include an install.
    FirstStart {
        server: ServerKey,
        failed_starts: u32,
    },
    Restart {
        server: ServerKey,
        failed_starts: u32,
    },
    /// The old server must stop before the new one can start. At `until` it takes calls again.
    HandOver {
        server: ServerKey,
        until: Option<Instant>,
    },
    /// A running server is about to have new lists or roots.
    Settling(ServerKey),
}

impl Wait {
    fn server(self) -> Option<ServerKey> {
        match self {
            Self::Startup => None,
            Self::FirstStart { server, .. }
            | Self::Restart { server, .. }
            | Self::HandOver { server, .. }
            | Self::Settling(server) => Some(server),
        }
    }

    fn limit(self) -> Option<Duration> {
        match self {
            Self::Startup | Self::FirstStart { .. } => None,
            Self::Restart { .. } => Some(RESTART_WAIT),
            Self::HandOver { until, .. } => until.map(|until| until - Instant::now()),
            Self::Settling(_) => Some(SETTLE_WAIT),
        }
    }
}

/// The wait that a request comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waited {
    Woken(Wait),
    TimedOut(Wait),
}

impl Waited {
    pub fn wait(self) -> Wait {
        let (Self::Woken(wait) | Self::TimedOut(wait)) = self;
        wait
    }
}

/// For this server, or for the start-up.
#[derive(Debug, PartialEq, Eq)]
pub struct QueueFull(Option<ServerKey>);

impl QueueFull {
    pub fn answer(self, servers: &ServerRegistry) -> Answer {
        match self.0 {
            Some(server) => Answer::server_failed(servers.slot(server).id(), &too_many_calls()),
            None => Answer::failure(
                "Too many requests are waiting for the servers to start. Try again shortly.",
            ),
        }
    }
}

pub struct WaitQueue {
    requests: BTreeMap<RequestKey, Waiter>,
    /// The count and bytes of those that wait for each server, or for the start-up.
    backlogs: HashMap<Option<ServerKey>, (usize, usize)>,
    scheduler: Scheduler,
}

struct Waiter {
    text: Rc<str>,
    waited: Waited,
    _timer: Option<Scheduled>,
}

impl WaitQueue {
    pub fn new(scheduler: &Scheduler) -> Self {
        Self {
            requests: BTreeMap::new(),
            backlogs: HashMap::default(),
            scheduler: scheduler.clone(),
        }
    }

    /// A request that is in the same wait already keeps its timer.
    pub fn insert(&mut self, key: RequestKey, text: &str, wait: Wait) -> Result<(), QueueFull> {
        if self.waited(key) == Some(Waited::Woken(wait)) {
            return Ok(());
        }
        let (text, earlier) = (
            self.text(key).unwrap_or_else(|| text.into()),
            self.waited(key),
        );
        self.remove(key);
        let (count, bytes) = self.backlogs.entry(wait.server()).or_default();
        let has_place = earlier.is_some_and(|earlier| earlier.wait().server() == wait.server());
        if !has_place && (*count >= MAX_CALLS_PER_SERVER || *bytes > MAX_MESSAGE_BYTES) {
            return Err(QueueFull(wait.server()));
        }
        (*count, *bytes) = (*count + 1, *bytes + text.len());
        let _timer = wait
            .limit()
            .map(|limit| self.scheduler.after(limit, Event::RequestWaitOver(key)));
        self.requests.insert(
            key,
            Waiter {
                text,
                waited: Waited::Woken(wait),
                _timer,
            },
        );
        Ok(())
    }

    #[inline]
    pub fn remove(&mut self, key: RequestKey) {
        if !self.is_empty()
            && let Some(waiter) = self.requests.remove(&key)
        {
            let (count, bytes) = self
                .backlogs
                .entry(waiter.waited.wait().server())
                .or_default();
            (*count, *bytes) = (*count - 1, *bytes - waiter.text.len());
        }
    }

    pub fn time_out(&mut self, key: RequestKey) {
        self.requests
            .entry(key)
            .and_modify(|waiter| waiter.waited = Waited::TimedOut(waiter.waited.wait()));
    }

    #[inline]
    pub fn waited(&self, key: RequestKey) -> Option<Waited> {
        self.requests.get(&key).map(|waiter| waiter.waited)
    }

    pub fn text(&self, key: RequestKey) -> Option<Rc<str>> {
        self.requests
            .get(&key)
            .map(|waiter| Rc::clone(&waiter.text))
    }

    /// Oldest first. A change in one server does not affect those that wait for another.
    pub fn affected_by(&self, changed: Option<ServerKey>) -> Vec<RequestKey> {
        let is_affected = |waiter: &Waiter| {
            waiter
                .waited
                .wait()
                .server()
                .zip(changed)
                .is_none_or(|(awaited, changed)| awaited == changed)
        };
        let affected = self
            .requests
            .iter()
            .filter(|(_, waiter)| is_affected(waiter));
        affected.map(|(key, _)| *key).collect()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }
}
