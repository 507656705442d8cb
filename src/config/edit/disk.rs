//! Reads a document from its file, and saves it without losing another program's write.

use std::io;
use std::path::{Path, PathBuf};

use super::Document;
use super::lock_folder::LockFolder;
use crate::config::Problem;
use crate::config::parse::text::{MAX_FILE_BYTES, read_text_up_to, too_large};
use crate::files::{self, Dirs, Replacement};
use crate::known_hosts::Files;

/// Claude Code keeps its history in the file that has its servers.
const MAX_HOST_FILE_BYTES: usize = 64 << 20;
/// How often a change is made again because another program saved the file meanwhile.
const MAX_ATTEMPTS: usize = 20;

impl Document {
    /// Fails for a file that does not parse, so such a file is never overwritten.
    pub fn open(path: &Path) -> Result<Self, Problem> {
        Self::open_for(None, path)
    }

    pub fn open_for(host: Option<&'static Files>, path: &Path) -> Result<Self, Problem> {
        Self::new(host, path, read_text_up_to(path, size_limit(host))?)
    }

    /// Applies `change` to the file as it is now, under its lock. Returns the backup's path, if
    /// an existing file was changed.
    pub fn edit(
        dirs: &Dirs,
        path: &Path,
        change: impl FnMut(&mut Self) -> Result<(), Problem>,
    ) -> Result<Option<PathBuf>, Problem> {
        Self::edit_for(None, dirs, path, change)
    }

    pub fn edit_for(
        host: Option<&'static Files>,
        dirs: &Dirs,
        path: &Path,
        mut change: impl FnMut(&mut Self) -> Result<(), Problem>,
    ) -> Result<Option<PathBuf>, Problem> {
        let unwritable = |error: io::Error| {
            let cause = format!("cannot write {}: {error}", path.display());
            let hint = match error.kind() {
                io::ErrorKind::ResourceBusy => "let it finish or close it, then run this again",
                _ => "check the permissions of the file and its folder, and the room on the disk",
            };
            Problem::new("config-unwritable", cause, hint)
        };
        let _lock = files::lock(dirs, path).map_err(unwritable)?;
        let has_lock = host.is_some_and(|host| host.has_lock_folder);
        let hosts_lock = has_lock.then(|| LockFolder::take(path)).transpose();
        let _hosts_lock = hosts_lock.map_err(unwritable)?;
        let limit = size_limit(host);
        for _ in 0..MAX_ATTEMPTS {
            files::wait_for_writers(path).map_err(unwritable)?;
            let mut document = Self::open_for(host, path)?;
            change(&mut document)?;
            if !document.is_changed() {
                return Ok(None);
            }
            let content = document.bom + &document.text;
            if content.len() > limit {
                return Err(too_large(path, limit));
            }
            let backup = document.saved.is_some().then(|| files::backup(dirs, path));
            let backup = backup.transpose().map_err(unwritable)?;
            let old = document.saved.as_deref().map(str::as_bytes);
            let outcome = files::replace_if_unchanged(path, old, content.as_bytes());
            if outcome.map_err(unwritable)? == Replacement::Made {
                return Ok(backup);
            }
        }
        let cause = format!("another program keeps changing {}", path.display());
        Err(Problem::new(
            "config-unwritable",
            cause,
            "close it, then run this again",
        ))
    }
}

fn size_limit(host: Option<&Files>) -> usize {
    host.map_or(MAX_FILE_BYTES, |_| MAX_HOST_FILE_BYTES)
}
