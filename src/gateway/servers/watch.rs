//! Watches for edits of the config, and for approvals of pinned tools.

use std::path::PathBuf;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;

use super::reload::Trigger;
use crate::config::{self, Config, Sources};
use crate::diagnose::Diagnosis;
use crate::files::{Dirs, Interest, Watch, run_blocking};

/// Editors save in several steps, and the file may be empty between two of them.
const DEBOUNCE: Duration = Duration::from_millis(100);

/// Asks for the config to be read now, and is dropped when that is done.
pub type ReloadRequest = oneshot::Sender<()>;

/// Never returns. `reload` gives the files of the pins that are in use.
pub async fn watch_config(
    sources: &Sources,
    dirs: &Dirs,
    requests: &mut mpsc::UnboundedReceiver<ReloadRequest>,
    reload: impl Fn(Config, Trigger) -> Vec<PathBuf>,
    reload_pins: impl Fn(),
) {
    let (edits, approvals) = (Watch::default(), Watch::default());
    let (mut trigger, mut request) = (Trigger::Check, None);
    loop {
        let (watch, own, own_dirs) = (edits.clone(), sources.clone(), dirs.clone());
        let load = move || {
            if let Err(problem) = config::watch(&watch, &own, &own_dirs) {
                tracing::warn!("{}", Diagnosis::from(problem));
            }
            config::load(&own, &own_dirs)
        };
        let pin_files = reload(run_blocking(load).await, trigger);
        drop(request);
        watch_pins(&approvals, &pin_files).await;
        (trigger, request) = loop {
            tokio::select! {
                () = edits.changed() => {
                    sleep(DEBOUNCE).await;
                    edits.changed().now_or_never();
                    break (Trigger::Saved, None);
                }
                Some(request) = requests.recv() => break (Trigger::Check, Some(request)),
                () = approvals.changed() => {
                    watch_pins(&approvals, &pin_files).await;
                    reload_pins();
                }
            }
        };
    }
}

async fn watch_pins(watch: &Watch, files: &[PathBuf]) {
    let (watch, files) = (watch.clone(), files.to_vec());
    if let Err(error) = run_blocking(move || watch.follow(|| Interest::in_files(&files))).await {
        tracing::warn!("approvals of pinned tools may not be noticed: {error}");
    }
}
