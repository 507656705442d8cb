//! The user's folder on disk. It holds their two files only: locks and backups live elsewhere.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::document::{DOCUMENTS, Document, MEMO};
use super::text_file::TextFile;
use crate::diagnose::Diagnosis;
use crate::files::{self, Dirs};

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
                && let Err(error) = self.create(&path, document.initial_text)
                && document == needed
            {
                return Err(failed("create", &path, &error));
            }
        }
        Ok(())
    }

    fn create(&self, path: &Path, initial_text: &str) -> io::Result<()> {
        if !self.dir.is_dir() {
            files::create_private_dir(&self.dir)?;
        }
        let mut temporary = tempfile::NamedTempFile::new_in(&self.dir)?;
        temporary.write_all(initial_text.as_bytes())?;
        // An editor or another gateway may have made the file since we looked.
        match temporary.persist_noclobber(path) {
            Err(refusal) if refusal.error.kind() != ErrorKind::AlreadyExists => Err(refusal.error),
            _ => Ok(()),
        }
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

    /// Reads the memo, and keeps other gateways from changing it until the lock is dropped.
    pub fn lock_memo(&self) -> Result<(files::Lock, TextFile), Diagnosis> {
        self.prepare(MEMO)?;
        let path = self.path(MEMO);
        let lock = files::lock(&self.dirs, &path).map_err(|error| failed("lock", &path, &error))?;
        Ok((lock, self.read(MEMO)?))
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

    pub fn write_memo(&self, memo: &TextFile) -> Result<(), Diagnosis> {
        let path = self.path(MEMO);
        // An atomic write replaces the file, which its read-only flag alone would not prevent.
        if matches!(path.metadata(), Ok(file) if file.permissions().readonly()) {
            let hint = "make the file writable if it should change";
            return Err(unchanged("memo-read-only", &path, "is read-only", hint));
        }
        files::write_atomic(&path, memo.bytes()).map_err(|error| failed("write", &path, &error))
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
