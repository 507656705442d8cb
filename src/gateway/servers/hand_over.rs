//! The hand-over after an edit or a restart: the new server starts beside the old one, and takes
//! over only when it is ready. If the two need the same port or lock, the old one drains first.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::config;
use crate::diagnose::{Diagnosis, Retry};
use crate::downstream::{Server, State};
use crate::gateway::events::Scheduled;

/// A little more than the two steps of stopping a child.
pub const STOP_TIME: Duration = Duration::from_secs(4);

/// Dropping it calls the hand-over off.
pub struct HandOver {
    config: Arc<config::Server>,
    phase: Phase,
    candidate: Option<Rc<Server>>,
}

enum Phase {
    /// The candidate starts while the old server serves.
    Beside,
    /// New calls wait while the old server finishes its own.
    Draining(Tries),
    /// The old server is gone, and the candidate starts.
    Alone(Tries),
    /// Before the second try.
    Delayed { until: Instant, _timer: Scheduled },
}

#[derive(Clone, Copy)]
enum Tries {
    One,
    /// The candidate of an earlier edit may keep its port while it is being stopped.
    Two,
}

pub enum Outcome {
    Pending,
    TakeOver(Rc<Server>),
    Failed(Diagnosis),
}

impl HandOver {
    /// Nothing happens until `advance`.
    pub fn new(config: Arc<config::Server>, old: &Server) -> Self {
        let phase = if old.is_retired() {
            Phase::Draining(Tries::Two)
        } else {
            Phase::Beside
        };
        Self {
            config,
            phase,
            candidate: None,
        }
    }

    pub fn config(&self) -> &Arc<config::Server> {
        &self.config
    }

    /// Call it after each change in either server. `wake_after` must cause one more call.
    pub fn advance(
        &mut self,
        old: &Server,
        spawn: impl FnOnce(Arc<config::Server>) -> Rc<Server>,
        wake_after: impl FnOnce(Duration) -> Scheduled,
    ) -> Outcome {
        match self.phase {
            Phase::Draining(tries) if matches!(old.state(), State::Stopped) => {
                self.phase = Phase::Alone(tries)
            }
            Phase::Delayed { until, .. } if until <= Instant::now() => {
                self.phase = Phase::Alone(Tries::One)
            }
            Phase::Draining(_) | Phase::Delayed { .. } => return Outcome::Pending,
            Phase::Beside | Phase::Alone(_) => {}
        }
        if let Some(ready) = self
            .candidate
            .take_if(|candidate| candidate.connection().is_some())
        {
            return Outcome::TakeOver(ready);
        }
        let candidate = self
            .candidate
            .get_or_insert_with(|| spawn(Arc::clone(&self.config)));
        let failure = candidate.status().last_failure.clone();
        let Some(why) = failure.filter(|_| !matches!(candidate.state(), State::Starting)) else {
            return Outcome::Pending;
        };
        self.candidate.take().inspect(|candidate| candidate.stop());
        self.phase = match (&self.phase, why.retry) {
            (Phase::Beside, Retry::WhenReleased) if old.connection().is_some() => {
                old.retire();
                Phase::Draining(Tries::One)
            }
            (Phase::Alone(Tries::Two), Retry::WhenReleased) => Phase::Delayed {
                until: Instant::now() + STOP_TIME,
                _timer: wake_after(STOP_TIME),
            },
            _ => return Outcome::Failed(why),
        };
        Outcome::Pending
    }
}

impl Drop for HandOver {
    fn drop(&mut self) {
        self.candidate.take().inspect(|candidate| candidate.stop());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::downstream::testing::{connection, entry, server_in, set};
    use crate::gateway::events::Event;
    use crate::gateway::testing::Events;
    use crate::protocol::Era;

    struct Fixture {
        hand_over: HandOver,
        old: Rc<Server>,
        candidates: Vec<Rc<Server>>,
        events: Events,
    }

    impl Fixture {
        fn new(old: State) -> Self {
            let old = server_in(old);
            let hand_over = HandOver::new(entry("s").into(), &old);
            let mut fixture = Self {
                hand_over,
                old,
                candidates: Vec::new(),
                events: Events::new(),
            };
            fixture.advance();
            fixture
        }

        fn advance(&mut self) -> Outcome {
            let spawn = |_| {
                let candidate = server_in(State::Starting);
                self.candidates.push(Rc::clone(&candidate));
                candidate
            };
            let wake_after = |delay| self.events.scheduler.after(delay, Event::StatusDue);
            self.hand_over.advance(&self.old, spawn, wake_after)
        }

        fn fail_candidate(&mut self, retry: Retry) -> Outcome {
            let why = Diagnosis::new("exit", "it exited", "").with_retry(retry);
            set(self.candidates.last().unwrap(), State::Failed, |status| {
                status.last_failure = Some(why)
            });
            self.advance()
        }
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_failed_candidate_is_stopped_and_the_old_server_stays() {
        let (open, _peer) = connection(Era::Legacy).await;
        let mut fixture = Fixture::new(State::Ready(open));
        assert!(matches!(
            fixture.fail_candidate(Retry::Later),
            Outcome::Failed(_)
        ));
        assert!(fixture.candidates[0].is_retired() && !fixture.old.is_retired());
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn for_a_port_in_use_the_old_server_drains_before_the_next_candidate_starts() {
        let (open, _peer) = connection(Era::Legacy).await;
        let mut fixture = Fixture::new(State::Ready(Rc::clone(&open)));
        assert!(matches!(
            fixture.fail_candidate(Retry::WhenReleased),
            Outcome::Pending
        ));
        fixture.advance();
        assert!(matches!(fixture.old.state(), State::Draining(_)) && fixture.candidates.len() == 1);
        set(&fixture.old, State::Stopped, |_| ());
        fixture.advance();
        set(&fixture.candidates[1], State::Ready(open), |_| ());
        assert!(matches!(fixture.advance(), Outcome::TakeOver(_)));
        drop(fixture.hand_over);
        assert!(!fixture.candidates[1].is_retired());
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn after_an_earlier_edit_a_port_in_use_is_tried_once_more() {
        let mut fixture = Fixture::new(State::Stopped);
        assert!(matches!(
            fixture.fail_candidate(Retry::WhenReleased),
            Outcome::Pending
        ));
        assert_eq!(fixture.events.within(STOP_TIME).await.len(), 1);
        fixture.advance();
        assert!(matches!(
            fixture.fail_candidate(Retry::WhenReleased),
            Outcome::Failed(_)
        ));
        assert_eq!(fixture.candidates.len(), 2);
    }
}
