//! The folder in `sandboxes/` for a server's packages and temporary files.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

use crate::config::Command;
use crate::files;

/// Each change of a command leaves a cache behind, which is deleted when it has been unused this long.
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const NAME_BYTES: usize = 16;
pub const TEMPORARY: &str = "tmp";

/// No gateway deletes anything from it until this is dropped.
pub struct Cache {
    pub folder: PathBuf,
    _lock: File,
}

impl Cache {
    /// Each command has its own, so that no server can change another's packages.
    pub fn open(sandboxes: &Path, command: &Command) -> io::Result<Self> {
        let words = format!("{:?} {:?}", command.program, command.args);
        let folder = sandboxes.join(hex::encode(&Sha256::digest(words)[..NAME_BYTES]));
        files::create_private_dir(&folder)?;
        let lock = File::open(&folder)?;
        let _ = lock.set_modified(SystemTime::now());
        if lock.try_lock().is_ok() {
            let _ = fs::remove_dir_all(folder.join(TEMPORARY));
        }
        // Where the disk has no locks, nothing is deleted either.
        let _ = lock.lock_shared();
        remove_unused(sandboxes);
        Ok(Self {
            folder,
            _lock: lock,
        })
    }
}

fn remove_unused(sandboxes: &Path) {
    for entry in fs::read_dir(sandboxes).into_iter().flatten().flatten() {
        let age = entry.metadata().ok().as_ref().and_then(files::age);
        if entry.file_name().len() == 2 * NAME_BYTES
            && age.is_some_and(|age| age > MAX_AGE)
            && let Ok(lock) = File::open(entry.path())
            && lock.try_lock().is_ok()
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_what_no_server_uses_is_deleted() {
        let sandboxes = tempfile::tempdir().unwrap();
        let open = |program: &str| {
            let command = Command {
                program: program.into(),
                ..Command::default()
            };
            Cache::open(sandboxes.path(), &command).unwrap()
        };
        let caches = ["running", "old", "recent"].map(open);
        let scratch = caches.each_ref().map(|it| it.folder.join(TEMPORARY));
        scratch.iter().for_each(|it| fs::create_dir(it).unwrap());
        let exist = || scratch.each_ref().map(|it| it.exists());
        for cache in &caches[..2] {
            (cache._lock.set_modified(SystemTime::now() - MAX_AGE * 2)).unwrap();
        }
        // Closing is not enough while another test is between fork and exec.
        caches[1..].iter().for_each(|it| it._lock.unlock().unwrap());

        open("other");
        assert!(!caches[1].folder.exists());
        assert_eq!(exist(), [true, false, true]);
        drop(["running", "recent"].map(open));
        assert_eq!(exist(), [true, false, false]);
    }
}
