//! Follows edits to the config and approvals of pinned tools.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::sleep;

use super::{Gateway, Handle};
use crate::catalog::Pins;
use crate::config::{self, Config, Entry, Sources};
use crate::diagnose::Diagnosis;
use crate::downstream::Context;
use crate::files::off_thread;
use crate::transcript::{Event, Peer};

/// Editors save in several steps, and the file may be empty between two of them.
const SETTLE: Duration = Duration::from_millis(100);

pub async fn follow(handle: Rc<Handle>, sources: Sources, context: Context) {
    let (edited, approved) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    let _config_watch = watch(sources.clone(), &edited).await;
    let (mut pin_files, mut _pins_watch) = (Vec::new(), None);
    // The first look catches an edit made before the watch began.
    let mut was_saved = false;
    loop {
        let (files, dirs) = (sources.clone(), context.dirs.clone());
        let config = off_thread(move || config::load(&files, &dirs)).await;
        handle.step(|gateway| gateway.take_config(config, was_saved));
        let files = handle.step(|gateway| gateway.pin_files());
        if files != pin_files {
            pin_files.clone_from(&files);
            _pins_watch = Some(
                watch(
                    Sources {
                        files,
                        workspace: None,
                    },
                    &approved,
                )
                .await,
            );
        }
        loop {
            tokio::select! {
                () = edited.notified() => break,
                () = approved.notified() => {
                    handle.step(|gateway| gateway.roster.servers().for_each(|server| server.reload_pins()));
                }
            }
        }
        sleep(SETTLE).await;
        futures::FutureExt::now_or_never(edited.notified());
        was_saved = true;
    }
}

async fn watch(sources: Sources, changed: &Arc<Notify>) -> Option<impl Sized + use<>> {
    let changed = Arc::clone(changed);
    let watch = off_thread(move || config::watch(&sources, move || changed.notify_one())).await;
    watch
        .map_err(|problem| tracing::warn!("{}", Diagnosis::from(problem)))
        .ok()
}

impl Gateway {
    pub(super) fn take_config(&mut self, config: Config, was_saved: bool) {
        config.teach(&self.context.redactor);
        let mut problems: Vec<Diagnosis> = config
            .problems
            .iter()
            .cloned()
            .map(Diagnosis::from)
            .collect();
        // A file that has never had a server in it may as well be missing.
        let is_in_use = |file: &&PathBuf| {
            self.config
                .entries
                .iter()
                .any(|entry| entry.file.as_ref() == Some(file))
        };
        let lost: Vec<&PathBuf> = config.absent.iter().filter(is_in_use).collect();
        let is_usable = lost.is_empty()
            && config
                .problems
                .iter()
                .all(|problem| problem.code == "config-missing");
        if problems.is_empty() {
            problems.extend(lost.into_iter().map(|file| {
                let cause = format!("the config file {} is now empty or missing", file.display());
                Diagnosis::new(
                    "config-missing",
                    cause,
                    r#"put it back, or write {"mcpServers": {}} to stop every server"#,
                )
            }));
        }
        for problem in problems
            .iter()
            .filter(|problem| !self.config_problems.contains(problem))
        {
            self.warn(format!(
                "the running servers are left as they are: {problem}"
            ));
        }
        self.config_problems = problems;
        self.status_changed();
        let essence =
            |entry: &Entry| (entry.id.clone(), entry.written.clone(), entry.state.clone());
        let is_same = || {
            config
                .entries
                .iter()
                .map(essence)
                .eq(self.config.entries.iter().map(essence))
        };
        if is_usable && (was_saved || !is_same()) {
            for warning in config
                .warnings
                .iter()
                .filter(|warning| !self.config.warnings.contains(warning))
            {
                self.warn(warning.clone());
            }
            self.config = config;
            if self.offer.is_some() {
                self.follow_config();
            }
        }
    }

    /// Says what was wrong with the config that the run began with.
    pub(super) fn report_config(&self) {
        self.config_problems
            .iter()
            .for_each(|problem| self.warn(problem.to_string()));
        self.config
            .warnings
            .iter()
            .for_each(|warning| self.warn(warning.clone()));
    }

    fn warn(&self, text: String) {
        tracing::warn!("{text}");
        self.context
            .recorder
            .event(Peer::HOST, Event::Warning(text));
    }

    fn pin_files(&self) -> Vec<PathBuf> {
        let pinned = self.config.servers().filter(|server| server.exposure.pin);
        pinned
            .map(|server| Pins::path(&self.context.dirs, &server.id))
            .collect()
    }
}
