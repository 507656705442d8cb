//! The user's folder on disk. It holds their two files only: locks and backups live elsewhere.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::document::{DOCUMENTS, Document, MEMO};
use super::text_file::TextFile;
use crate::diagnose::Diagnosis;
use crate::files::{self, Dirs, Replacement};

const CHECK_ACCESS: &str = "check that the folder can be read and written, or choose another with \
    `dir` in the config's geek-memo entry (`--dir` for `trunkline memo`)";

pub struct Folder {
    dir: PathBuf,
    dirs: Dirs,
}

impl Folder {
    pub fn new(dir: PathBuf, dirs: Dirs) -> Self {
        Self { dir, dirs }
    }

    pub fn path(&self, document: &Document) -> PathBuf {
        self.dir.join(document.file_name)
    }

    /// Makes whatever is missing. Only a failure to make `needed` counts, so that a read-only
    /// folder with one file in it can still be read.
    pub fn prepare(&self, needed: &Document) -> Result<(), Diagnosis> {
        for document in DOCUMENTS {
            let path = self.path(document);
            if path.symlink_metadata().is_err()
                && let text = document.initial_text.as_bytes()
                && let Err(error) = files::replace_if_unchanged(&path, None, text)
                && document == needed
            {
                return Err(failed("create", &path, &error));
            }
        }
        Ok(())
    }

    pub fn read(&self, document: &Document) -> Result<TextFile, Diagnosis> {
        let path = self.path(document);
        match files::retry_while_in_use(|| fs::read_to_string(&path)) {
            Ok(text) => Ok(TextFile::new(text)),
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                let hint = "open it in an editor and save it with the UTF-8 encoding";
                Err(unchanged("memo-encoding", &path, "is not UTF-8 text", hint))
            }
            Err(error) => Err(failed("read", &path, &error)),
        }
    }

    /// Keeps other gateways from changing the memo until the lock is dropped.
    pub fn lock_memo(&self) -> Result<files::Lock, Diagnosis> {
        self.prepare(MEMO)?;
        let path = self.path(MEMO);
        // Root may write whatever the flag says.
        if matches!(path.metadata(), Ok(file) if file.permissions().readonly()) {
            let hint = "make the file writable if it should change";
            return Err(unchanged("memo-read-only", &path, "is read-only", hint));
        }
        files::lock(&self.dirs, &path).map_err(|error| failed("lock", &path, &error))
    }

    pub fn wait_for_editors(&self) -> Result<(), Diagnosis> {
        let (path, hint) = (self.path(MEMO), "call read_memo, and try again");
        let why = "is being written by another program";
        files::wait_for_writers(&path).map_err(|_| unchanged("memo-changed", &path, why, hint))
    }

    pub fn back_up_memo(&self) -> Result<PathBuf, Diagnosis> {
        let path = self.path(MEMO);
        files::backup(&self.dirs, &path).map_err(|error| {
            let (path, backups) = (path.display(), self.dirs.backups());
            let cause = format!("could not back up {path}, so it was left as it is: {error}");
            let hint = format!("check that {} can be written", backups.display());
            Diagnosis::new("memo-backup", cause, hint)
        })
    }

    /// Adds to the file itself, so that it cannot undo a save that is under way.
    pub fn append_to_memo(&self, text: &str) -> Result<(), Diagnosis> {
        let path = self.path(MEMO);
        let opened = files::retry_while_in_use(|| fs::File::options().append(true).open(&path));
        let written = opened.and_then(|mut file| {
            file.write_all(text.as_bytes())?;
            file.sync_data()
        });
        written.map_err(|error| failed("write", &path, &error))
    }

    pub fn replace_memo(&self, old: &TextFile, new: &TextFile) -> Result<Replacement, Diagnosis> {
        let path = self.path(MEMO);
        files::replace_if_unchanged(&path, Some(old.bytes()), new.bytes())
            .map_err(|error| failed("write", &path, &error))
    }
}

fn unchanged(code: &str, path: &Path, why: &str, hint: &str) -> Diagnosis {
    let cause = format!("{} {why}, so it was left as it is", path.display());
    Diagnosis::new(code, cause, hint)
}

fn failed(action: &str, path: &Path, error: &io::Error) -> Diagnosis {
    let cause = format!("could not {action} {}: {error}", path.display());
    Diagnosis::new("memo-file", cause, CHECK_ACCESS)
}
