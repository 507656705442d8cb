//! What a server is working on, which decides when it is idle and when it has drained.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

#[derive(Default)]
pub struct Usage {
    calls: Cell<usize>,
    tasks: Cell<usize>,
    last_progress: Cell<Option<Instant>>,
    /// Until it is set, the end of a call wakes nobody.
    is_draining: Cell<bool>,
    released: Notify,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Drain {
    Finished,
    TimedOut,
}

/// Keeps a server running for one MCP task, until it is dropped.
pub struct TaskGuard(Rc<Usage>);

impl Drop for TaskGuard {
    fn drop(&mut self) {
        self.0.release(&self.0.tasks, Instant::now());
    }
}

impl Usage {
    #[inline]
    pub fn calls(&self) -> usize {
        self.calls.get()
    }

    pub fn tasks(&self) -> usize {
        self.tasks.get()
    }

    pub fn is_busy(&self) -> bool {
        self.calls() + self.tasks() > 0
    }

    /// `None` while the server has never been used.
    pub fn last_progress(&self) -> Option<Instant> {
        self.last_progress.get()
    }

    #[inline]
    pub fn begin_call(&self) {
        self.calls.update(|count| count + 1);
    }

    #[inline]
    pub fn end_call(&self, now: Instant) {
        self.release(&self.calls, now);
    }

    pub fn begin_task(self: &Rc<Self>) -> TaskGuard {
        self.tasks.update(|count| count + 1);
        TaskGuard(Rc::clone(self))
    }

    pub fn note_progress(&self) {
        self.last_progress.set(Some(Instant::now()));
    }

    /// Waits until nothing is open, or until `limit` has passed with no progress.
    pub async fn drain(&self, limit: Duration) -> Drain {
        self.is_draining.set(true);
        let began = Instant::now();
        while self.is_busy() {
            let deadline = self.last_progress().map_or(began, |last| last.max(began)) + limit;
            if deadline <= Instant::now() {
                return Drain::TimedOut;
            }
            let _ = timeout_at(deadline, self.released.notified()).await;
        }
        Drain::Finished
    }

    #[inline]
    fn release(&self, count: &Cell<usize>, now: Instant) {
        count.update(|count| count.saturating_sub(1));
        self.last_progress.set(Some(now));
        if self.is_draining.get() {
            self.released.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    const LIMIT: Duration = Duration::from_secs(600);

    #[tokio::test(start_paused = true)]
    async fn a_drain_waits_for_calls_and_tasks() {
        let (usage, began) = (Rc::new(Usage::default()), Instant::now());
        usage.begin_call();
        let task = usage.begin_task();
        let work = async {
            usage.end_call(began);
            sleep(LIMIT / 2).await;
            drop(task);
        };
        assert_eq!(tokio::join!(usage.drain(LIMIT), work).0, Drain::Finished);
        assert_eq!(began.elapsed(), LIMIT / 2);
    }

    #[tokio::test(start_paused = true)]
    async fn a_stuck_drain_ends_a_whole_limit_after_its_last_progress() {
        let usage = Usage::default();
        usage.note_progress();
        sleep(LIMIT * 2).await;
        usage.begin_call();
        let began = Instant::now();
        let progress = async {
            sleep(LIMIT / 2).await;
            usage.note_progress();
        };
        assert_eq!(
            tokio::join!(usage.drain(LIMIT), progress).0,
            Drain::TimedOut
        );
        assert_eq!(began.elapsed(), LIMIT / 2 + LIMIT);
    }
}
