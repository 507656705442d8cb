//! The file through which `trunkline status` sees a gateway, beside a lock that ends with the process.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::snapshot::Snapshot;
use crate::files::{self, Dirs};

pub struct StatusFile {
    path: PathBuf,
    lock: Mutex<Option<File>>,
}

impl StatusFile {
    pub fn new(dirs: &Dirs) -> Self {
        let path = dirs.run().join(format!("{}.json", std::process::id()));
        Self {
            path,
            lock: Mutex::default(),
        }
    }

    /// Takes the lock again if someone has deleted its file.
    pub fn write(&self, text: &str) -> io::Result<()> {
        let mut held = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        let lock_path = self.path.with_extension("lock");
        if held.is_none() || !lock_path.exists() {
            // Clears away what killed gateways left.
            self.path.parent().map(live_files);
            let lock = files::open_private(&lock_path)?;
            lock.lock()?;
            *held = Some(lock);
        }
        files::write_atomic(&self.path, text.as_bytes())
    }
}

impl Drop for StatusFile {
    fn drop(&mut self) {
        self.lock = Mutex::default();
        remove(&self.path);
    }
}

/// The snapshots of the gateways that are running, oldest first.
pub fn running(dirs: &Dirs) -> Vec<Snapshot> {
    let read = |path: &PathBuf| serde_json::from_slice::<Snapshot>(&files::read(path).ok()?).ok();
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
