//! What a slot knows of its restarts: who waits for one, and why the last one failed.

use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use crate::diagnose::Diagnosis;
use crate::downstream::{Server, State};
use crate::protocol::ids::ConnectionId;

/// What becomes of the old process's open calls and tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum OpenWork {
    #[default]
    Drain,
    /// They fail after a few seconds, since the server may be stuck.
    CutShort,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Restarted {
    Ready {
        pid: Option<u32>,
    },
    Failed(Diagnosis),
    /// The host has not yet given the gateway what the first start needs.
    NotStarted,
    Disabled,
    Unknown,
}

/// Dropped unanswered if the server is removed or disabled meanwhile.
pub type RestartWaiter = oneshot::Sender<Restarted>;

/// Restarts that overlap are one, with the outcome of the latest process.
#[derive(Default)]
pub struct PendingRestart {
    pub open_work: OpenWork,
    waiters: Vec<RestartWaiter>,
}

impl PendingRestart {
    pub fn join(&mut self, open_work: OpenWork, waiter: RestartWaiter) {
        self.open_work = self.open_work.max(open_work);
        self.waiters.push(waiter);
    }

    pub fn finish(self, outcome: &Restarted) {
        for waiter in self.waiters {
            let _ = waiter.send(outcome.clone());
        }
    }
}

pub struct FailedRestart {
    pub why: Diagnosis,
    /// The old process, if it went on serving.
    kept: Option<ConnectionId>,
}

impl FailedRestart {
    pub fn new(mut why: Diagnosis, old: &Server) -> Self {
        let kept = old.connection().filter(|_| !old.is_retired());
        why.cause = format!("its restart failed: {}", why.cause);
        if kept.is_some() {
            why.cause += "; the old process keeps serving";
        }
        let kept = kept.map(|connection| connection.id());
        Self { why, kept }
    }

    /// A later start has worked, or has a failure of its own to show.
    pub fn is_outdated(&self, server: &Server) -> bool {
        matches!(server.state(), State::Failed | State::Paused { .. })
            || (server.connection()).is_some_and(|open| Some(open.id()) != self.kept)
    }
}
