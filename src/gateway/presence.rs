//! Lets `trunkline status` see a running gateway: a snapshot file, beside a lock that ends with
//! the process. It is written only after a change, so an idle gateway does not wake.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use dashmap::DashMap;
use hdrhistogram::Histogram;

use super::snapshot::{path_text, timestamp};
use super::{Gateway, Snapshot};
use crate::catalog::ServerKey;
use crate::config::Sources;
use crate::downstream::Task;
use crate::files::{self, Dirs, off_thread};

const WRITE_DELAY: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Presence {
    /// The fields of the snapshot that never change.
    pub origin: Snapshot,
    pub tallies: Tallies,
    file: Option<Arc<StatusFile>>,
    write: Option<Task>,
    is_stale: bool,
}

/// Counted by the routing thread, and summed up by the one that writes the file.
#[derive(Clone, Default)]
pub struct Tallies(Arc<DashMap<ServerKey, Tally, foldhash::fast::RandomState>>);

struct Tally {
    errors: u64,
    micros: Histogram<u32>,
}

struct StatusFile {
    path: PathBuf,
    lock: OnceLock<io::Result<File>>,
}

impl Presence {
    pub fn of(sources: &Sources) -> Self {
        let origin = Snapshot {
            started: Some(timestamp(SystemTime::now())),
            workspace: sources.workspace.as_ref().map(path_text),
            config_files: sources.files.iter().map(path_text).collect(),
            ..Snapshot::default()
        };
        Self {
            origin,
            ..Self::default()
        }
    }

    pub fn publish_in(&mut self, dirs: &Dirs) {
        let path = dirs.run().join(format!("{}.json", std::process::id()));
        self.file = Some(Arc::new(StatusFile {
            path,
            lock: OnceLock::new(),
        }));
    }

    pub fn withdraw(&mut self) {
        (self.file, self.write) = (None, None);
    }

    #[inline]
    pub fn count(&self, key: ServerKey, took: Duration, has_failed: bool) {
        let mut tally = self.tallies.0.entry(key).or_insert_with(|| Tally {
            errors: 0,
            micros: Histogram::new(2).expect("two digits are a valid precision"),
        });
        tally.errors += u64::from(has_failed);
        let _ = tally.micros.record(took.as_micros() as u64);
    }
}

impl Tallies {
    pub fn fill_in(&self, snapshot: &mut Snapshot) {
        for server in &mut snapshot.servers {
            if let Some(tally) = server.key.and_then(|key| self.0.get(&key)) {
                let millis =
                    |quantile: f64| Some(tally.micros.value_at_quantile(quantile) as f64 / 1000.0);
                (server.calls, server.errors) = (tally.micros.len(), tally.errors);
                (server.median_ms, server.p99_ms) = (millis(0.5), millis(0.99));
            }
        }
    }
}

impl Gateway {
    #[inline]
    pub(super) fn status_changed(&mut self) {
        self.presence.is_stale = true;
        if self.presence.write.is_none() && self.presence.file.is_some() {
            self.presence.write = Some(self.after(WRITE_DELAY, Self::write_status));
        }
    }

    pub(super) fn write_status(&mut self) {
        let Some(file) = self.presence.file.clone() else {
            return;
        };
        let (mut snapshot, tallies, redactor) = (
            self.snapshot(),
            self.presence.tallies.clone(),
            self.context.redactor.clone(),
        );
        self.presence.is_stale = false;
        let write = off_thread(move || {
            tallies.fill_in(&mut snapshot);
            file.write(&redactor.json(&serde_json::to_string(&snapshot)?))
        });
        self.presence.write = Some(self.when(write, |gateway, outcome| {
            if let Err(error) = outcome {
                tracing::debug!("the status file cannot be written: {error}");
            }
            gateway.presence.write = None;
            if gateway.presence.is_stale {
                gateway.status_changed();
            }
        }));
    }
}

impl StatusFile {
    fn write(&self, text: &str) -> io::Result<()> {
        let locked = self.lock.get_or_init(|| {
            let folder = self.path.parent().unwrap_or(Path::new("."));
            files::create_private_dir(folder)?;
            // Clears away what killed gateways left.
            live_files(folder);
            let lock = files::open_private(&self.path.with_extension("lock"))?;
            lock.lock().map(|()| lock)
        });
        match locked {
            Ok(_) => files::write_atomic(&self.path, text.as_bytes()),
            Err(error) => Err(error.kind().into()),
        }
    }
}

impl Drop for StatusFile {
    fn drop(&mut self) {
        self.lock.take();
        remove(&self.path);
    }
}

/// The snapshots of the gateways that are running, oldest first.
pub fn running(dirs: &Dirs) -> Vec<Snapshot> {
    let read = |path: &PathBuf| serde_json::from_slice::<Snapshot>(&fs::read(path).ok()?).ok();
    let mut snapshots: Vec<Snapshot> = live_files(&dirs.run()).iter().filter_map(read).collect();
    snapshots.sort_by(|one, other| one.started.cmp(&other.started));
    snapshots
}

/// Removes the files of gateways that are gone, and gives the others.
fn live_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let is_held = |path: &PathBuf| {
        File::open(path.with_extension("lock")).is_ok_and(|lock| lock.try_lock_shared().is_err())
    };
    let (live, dead): (Vec<PathBuf>, Vec<PathBuf>) = paths
        .filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "json")
        })
        .partition(is_held);
    dead.iter().for_each(|path| remove(path));
    live
}

fn remove(snapshot: &Path) {
    let _ = fs::remove_file(snapshot);
    let _ = fs::remove_file(snapshot.with_extension("lock"));
}
