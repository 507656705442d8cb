//! The file through which `trunkline status` sees a gateway, beside a lock that ends with the process.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::snapshot::Snapshot;
use crate::files::{self, Dirs};

pub struct StatusFile {
    path: PathBuf,
    lock: OnceLock<io::Result<File>>,
}

impl StatusFile {
    pub fn new(dirs: &Dirs) -> Self {
        let path = dirs.run().join(format!("{}.json", std::process::id()));
        Self {
            path,
            lock: OnceLock::new(),
        }
    }

    pub fn write(&self, text: &str) -> io::Result<()> {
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
