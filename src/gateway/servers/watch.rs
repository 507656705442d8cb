//! Watches for edits of the config, and for approvals of pinned tools.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::Notify;
use tokio::time::sleep;

use super::reload::Trigger;
use crate::config::{self, Config, Sources};
use crate::diagnose::Diagnosis;
use crate::files::{Dirs, run_blocking};

/// Editors save in several steps, and the file may be empty between two of them.
const DEBOUNCE: Duration = Duration::from_millis(100);

/// Never returns. `reload` gives the files of the pins that are in use.
pub async fn watch_config(
    sources: &Sources,
    dirs: &Dirs,
    reload: impl Fn(Config, Trigger) -> Vec<PathBuf>,
    reload_pins: impl Fn(),
) {
    let (edited, approved) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    let _config_watcher = watch(sources.clone(), &edited).await;
    let (mut pin_files, mut _pins_watcher) = (Vec::new(), None);
    let mut trigger = Trigger::WatchStarted;
    loop {
        let (sources, dirs) = (sources.clone(), dirs.clone());
        let files = reload(
            run_blocking(move || config::load(&sources, &dirs)).await,
            trigger,
        );
        if files != pin_files {
            pin_files.clone_from(&files);
            _pins_watcher = watch(
                Sources {
                    files,
                    workspace: None,
                },
                &approved,
            )
            .await;
        }
        loop {
            tokio::select! {
                () = edited.notified() => break,
                () = approved.notified() => reload_pins(),
            }
        }
        sleep(DEBOUNCE).await;
        edited.notified().now_or_never();
        trigger = Trigger::Saved;
    }
}

async fn watch(sources: Sources, changed: &Arc<Notify>) -> Option<impl Sized + use<>> {
    let changed = Arc::clone(changed);
    let watcher = run_blocking(move || config::watch(&sources, move || changed.notify_one())).await;
    watcher
        .map_err(|problem| tracing::warn!("{}", Diagnosis::from(problem)))
        .ok()
}
