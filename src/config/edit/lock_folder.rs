//! A host's own lock on its file: a folder beside it, as Node.js's proper-lockfile makes.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::files;

/// A holder touches the folder more often than this, so an older one was left by a crash.
const STALE_AFTER: Duration = Duration::from_secs(10);
const MAX_WAIT: Duration = Duration::from_secs(15);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Held until it is dropped.
pub struct LockFolder(PathBuf);

impl LockFolder {
    /// None if there is no holder to wait for, and yet the folder cannot be made.
    pub fn take(file: &Path) -> io::Result<Option<Self>> {
        let (folder, began) = (file.with_added_extension("lock"), Instant::now());
        while let Err(error) = std::fs::create_dir(&folder) {
            let age = folder.metadata().ok().and_then(|found| files::age(&found));
            let is_stale = age.is_some_and(|age| age > STALE_AFTER);
            if error.kind() != ErrorKind::AlreadyExists || is_stale {
                return Ok(None);
            }
            if began.elapsed() > MAX_WAIT {
                return Err(io::Error::other(format!(
                    "its host holds {}",
                    folder.display()
                )));
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(Some(Self(folder)))
    }
}

impl Drop for LockFolder {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir(&self.0);
    }
}
