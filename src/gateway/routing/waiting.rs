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

/// The number is the server's count of failed starts when the wait began. One more ends the wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Startup,
    /// It has no limit here: a first start has its own timeout, and may include an install.
    FirstStart(ServerKey, u32),
    Restart(ServerKey, u32),
    /// The old server must stop before the new one can start. At that time it takes calls again.
    HandOver(ServerKey, Option<Instant>),
    /// A running server is about to have new lists or roots.
    Settling(ServerKey),
}

impl Wait {
    fn server(self) -> Option<ServerKey> {
        match self {
            Self::Startup => None,
            Self::FirstStart(server, _)
            | Self::Restart(server, _)
            | Self::HandOver(server, _)
            | Self::Settling(server) => Some(server),
        }
    }

    fn limit(self) -> Option<Duration> {
        match self {
            Self::Startup | Self::FirstStart(..) => None,
            Self::Restart(..) => Some(RESTART_WAIT),
            Self::HandOver(_, until) => until.map(|until| until - Instant::now()),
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
        let text = self.text(key).unwrap_or_else(|| text.into());
        let has_place = (self.waited(key)).is_some_and(|old| old.wait().server() == wait.server());
        self.remove(key);
        let (count, bytes) = self.backlogs.entry(wait.server()).or_default();

        if !has_place && (*count >= MAX_CALLS_PER_SERVER || *bytes > MAX_MESSAGE_BYTES) {
            return Err(QueueFull(wait.server()));
        }
        (*count, *bytes) = (*count + 1, *bytes + text.len());
        let start_timer = |limit| self.scheduler.after(limit, Event::RequestWaitOver(key));
        let waiter = Waiter {
            text,
            waited: Waited::Woken(wait),
            _timer: wait.limit().map(start_timer),
        };
        self.requests.insert(key, waiter);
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
        if let Some(waiter) = self.requests.get_mut(&key) {
            waiter.waited = Waited::TimedOut(waiter.waited.wait());
        }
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
        let affected = self.requests.iter().filter(|(_, waiter)| {
            let awaited = waiter.waited.wait().server();
            awaited.is_none() || changed.is_none() || awaited == changed
        });
        affected.map(|(key, _)| *key).collect()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gateway::testing::{Events, SECOND};

    const KEY: RequestKey = RequestKey(1);
    const A: ServerKey = ServerKey(0);

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn the_same_wait_keeps_its_timer_and_another_gets_its_own() {
        let events = Events::new();
        let mut queue = WaitQueue::new(&events.scheduler);
        queue.insert(KEY, "{}", Wait::Restart(A, 0)).unwrap();
        assert_eq!(events.within(10 * SECOND).await, []);
        queue.insert(KEY, "{}", Wait::Restart(A, 0)).unwrap();
        assert_eq!(
            events.within(5 * SECOND).await,
            [Event::RequestWaitOver(KEY)]
        );
        queue.time_out(KEY);
        assert_eq!(
            queue.waited(KEY),
            Some(Waited::TimedOut(Wait::Restart(A, 0)))
        );
        queue.insert(KEY, "{}", Wait::Settling(A)).unwrap();
        queue.insert(KEY, "{}", Wait::FirstStart(A, 0)).unwrap();
        assert_eq!(events.within(3600 * SECOND).await, []);
    }

    #[test]
    fn each_server_has_its_own_limit_and_wakes_its_own_requests() {
        let mut queue = WaitQueue::new(&Events::new().scheduler);
        let mut insert = |key: usize, wait| queue.insert(RequestKey(key as u64), "{}", wait);
        (0..MAX_CALLS_PER_SERVER).for_each(|key| insert(key, Wait::FirstStart(A, 0)).unwrap());
        assert_eq!(
            insert(5000, Wait::FirstStart(A, 0)),
            Err(QueueFull(Some(A)))
        );
        assert_eq!(insert(0, Wait::HandOver(A, None)), Ok(()));
        assert_eq!(insert(5000, Wait::Startup), Ok(()));
        assert_eq!(queue.affected_by(Some(ServerKey(1))), [RequestKey(5000)]);
    }
}
