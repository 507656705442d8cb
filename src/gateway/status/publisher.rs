//! Writes the status file. It does so only after a change, so an idle gateway does not wake.

use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use super::file::StatusFile;
use super::snapshot::{HttpSession, Snapshot};
use super::statistics::Statistics;
use crate::catalog::ServerKey;
use crate::config::Sources;
use crate::files::{Dirs, run_blocking};
use crate::gateway::events::{Event, Scheduled, Scheduler};
use crate::redact::Redactor;

const FORMAT_VERSION: u32 = 1;
const WRITE_DELAY: Duration = Duration::from_millis(250);

pub struct StatusPublisher {
    identity: Snapshot,
    statistics: Statistics,
    file: Option<Arc<StatusFile>>,
    state: State,
    scheduler: Scheduler,
}

enum State {
    Current,
    Due { _timer: Scheduled },
    Writing { _work: Scheduled, is_stale: bool },
}

impl StatusPublisher {
    pub fn new(scheduler: &Scheduler) -> Self {
        Self {
            identity: Snapshot::default(),
            statistics: Statistics::default(),
            file: None,
            state: State::Current,
            scheduler: scheduler.clone(),
        }
    }

    pub fn identify(&mut self, sources: &Sources, http: Option<HttpSession>) {
        let text = |path: &PathBuf| path.display().to_string();
        self.identity = Snapshot {
            version: FORMAT_VERSION,
            gateway_version: env!("CARGO_PKG_VERSION").to_owned(),
            pid: std::process::id(),
            http,
            started: Some(humantime::format_rfc3339_millis(SystemTime::now()).to_string()),
            workspace: sources.workspace.as_ref().map(text),
            ..Snapshot::default()
        };
    }

    /// Returns whether it is another than before.
    pub fn set_workspace(&mut self, folder: Option<String>) -> bool {
        self.mark_stale();
        std::mem::replace(&mut self.identity.workspace, folder) != self.identity.workspace
    }

    /// The fields of a snapshot that describe the gateway itself.
    pub fn identity(&self) -> Snapshot {
        self.identity.clone()
    }

    #[inline]
    pub fn count(&mut self, server: ServerKey, took: Duration, has_failed: bool) {
        self.statistics.count(server, took, has_failed);
    }

    pub fn with_statistics(&self, snapshot: Snapshot) -> Snapshot {
        self.statistics.totals().added_to(snapshot)
    }

    pub fn publish_in(&mut self, dirs: &Dirs) -> Weak<StatusFile> {
        let file = StatusFile::new(dirs, self.identity.id());
        Arc::downgrade(self.file.insert(Arc::new(file)))
    }

    /// Removes the file.
    pub fn stop(&mut self) {
        (self.file, self.state) = (None, State::Current);
    }

    #[inline]
    pub fn mark_stale(&mut self) {
        match &mut self.state {
            State::Current if self.file.is_some() => {
                self.state = State::Due {
                    _timer: self.scheduler.after(WRITE_DELAY, Event::StatusDue),
                };
            }
            State::Writing { is_stale, .. } => *is_stale = true,
            State::Current | State::Due { .. } => {}
        }
    }

    /// The blocking work of one write, which returns whether it has worked.
    pub fn writer(
        &self,
        snapshot: Snapshot,
        redactor: &Redactor,
    ) -> Option<impl FnOnce() -> bool + Send + use<>> {
        let file = self.file.clone()?;
        let (statistics, redactor) = (self.statistics.totals(), redactor.clone());
        let write = move || {
            file.write(&redactor.json(&serde_json::to_string(&statistics.added_to(snapshot))?))
        };
        let log = |error: &_| tracing::debug!("the status file cannot be written: {error}");
        Some(move || write().inspect_err(log).is_ok())
    }

    pub fn write(&mut self, snapshot: Snapshot, redactor: &Redactor) {
        let Some(write) = self.writer(snapshot, redactor) else {
            return;
        };
        let _work = self.scheduler.when(async {
            run_blocking(write).await;
            Event::StatusWritten
        });
        self.state = State::Writing {
            _work,
            is_stale: false,
        };
    }

    pub fn on_written(&mut self) {
        if let State::Writing { is_stale: true, .. } =
            std::mem::replace(&mut self.state, State::Current)
        {
            self.mark_stale();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gateway::testing::{Events, SECOND};

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn changes_are_merged_and_one_during_a_write_causes_another() {
        let (events, home) = (Events::new(), tempfile::tempdir().unwrap());
        let mut publisher = StatusPublisher::new(&events.scheduler);
        publisher.publish_in(&Dirs::under(home.path()));
        (0..3).for_each(|_| publisher.mark_stale());
        assert_eq!(events.within(SECOND).await, [Event::StatusDue]);
        publisher.write(Snapshot::default(), &Redactor::default());
        publisher.mark_stale();
        assert_eq!(events.within(SECOND).await, [Event::StatusWritten]);
        publisher.on_written();
        assert_eq!(events.within(SECOND).await, [Event::StatusDue]);
    }
}
