//! Locks that several gateways and commands respect.

use std::fs::File;
use std::io;
use std::path::Path;

use super::{Dirs, open_private, paths};

/// Held until it is dropped, or the process ends.
#[derive(Debug)]
#[must_use]
pub struct Lock(File);

/// Waits for the exclusive right to change `target`.
///
/// The lock is a file of ours, because an atomic write replaces the target itself, and because
/// the target's folder may be the user's.
pub fn lock(dirs: &Dirs, target: &Path) -> io::Result<Lock> {
    let file = open_private(&dirs.locks().join(paths::unique_file_name(target) + ".lock"))?;
    file.lock()?;
    Ok(Lock(file))
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child between fork and exec shares the descriptor.
        let _ = self.0.unlock();
    }
}
