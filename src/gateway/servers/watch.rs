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
    let _config_watcher = watch(sources.clone(), dirs, &edited).await;
    let (mut pin_files, mut _pins_watcher) = (Vec::new(), None);
    let mut trigger = Trigger::WatchStarted;
    loop {
        let (own, own_dirs) = (sources.clone(), dirs.clone());
        let config = run_blocking(move || config::load(&own, &own_dirs)).await;
        let files = reload(config, trigger);
        if files != pin_files {
            pin_files.clone_from(&files);
            let pins = Sources {
                files,
                ..Sources::default()
            };
            _pins_watcher = watch(pins, dirs, &approved).await;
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

async fn watch(sources: Sources, dirs: &Dirs, changed: &Arc<Notify>) -> Option<impl Sized + use<>> {
    let (dirs, changed) = (dirs.clone(), Arc::clone(changed));
    let notify = move || changed.notify_one();
    let watcher = run_blocking(move || config::watch(sources, dirs, notify)).await;
    watcher
        .map_err(|problem| tracing::warn!("{}", Diagnosis::from(problem)))
        .ok()
}
