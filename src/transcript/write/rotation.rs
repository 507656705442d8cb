//! Appends to a run's files: rotates them, and turns a failing disk into a recorded gap.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::json;

use super::prune::prune;
use crate::config::TranscriptSettings;
use crate::files::{Dirs, create_private_dir, open_private};
use crate::transcript::format::{Gap, Header, VERSION, timestamp};
use crate::transcript::store::{LiveLock, new_run_id, part_path};

/// The total must hold a run's first file, its last two, and something of other runs.
const MIN_FILES: u64 = 4;

pub struct Run<'a> {
    pub command: &'a str,
    pub workspace: Option<&'a Path>,
}

pub struct RotatingFile {
    dirs: Dirs,
    header: Header,
    file_bytes: u64,
    total_bytes: u64,
    file: Option<File>,
    /// The length of the current file's whole lines.
    written: u64,
    gap: Option<Gap>,
    /// The next write must say that earlier records are missing.
    was_deleted: bool,
    live: Option<LiveLock>,
}

impl RotatingFile {
    pub fn new(dirs: &Dirs, settings: &TranscriptSettings, run: Run) -> Self {
        let now = SystemTime::now();
        let bodies = json!(settings.bodies);
        let header = Header {
            live: false,
            time: timestamp(now),
            kind: "run".into(),
            version: VERSION,
            run: new_run_id(now),
            part: 1,
            trunkline: env!("CARGO_PKG_VERSION").into(),
            os: std::env::consts::OS.into(),
            arch: std::env::consts::ARCH.into(),
            pid: std::process::id(),
            command: run.command.into(),
            workspace: run.workspace.map(|path| path.to_string_lossy().into()),
            bodies: bodies.as_str().unwrap_or_default().into(),
        };
        Self {
            dirs: dirs.clone(),
            header,
            file_bytes: (settings.max_file_bytes).min(settings.max_total_bytes / MIN_FILES),
            total_bytes: settings.max_total_bytes,
            file: None,
            written: 0,
            gap: None,
            was_deleted: false,
            live: None,
        }
    }

    pub fn path(&self) -> PathBuf {
        part_path(&self.dirs.transcripts(), &self.header.run, self.header.part)
    }

    /// How much more fits in the file that the next lines go to.
    pub fn room(&self) -> usize {
        let used = if self.is_full() { 0 } else { self.written };
        usize::try_from(self.file_bytes - used).unwrap_or(usize::MAX)
    }

    /// Writes all of these whole lines or none.
    pub fn append(&mut self, lines: &str) {
        if self.file.is_some() && !self.path().exists() {
            self.begin_again();
        }
        if self.is_full() && !lines.is_empty() {
            self.header.part += 1;
            (self.file, self.written) = (None, 0);
        }
        let Err(error) = self.write(lines) else {
            return;
        };
        if self.gap.is_none() {
            let path = self.path().display().to_string();
            tracing::warn!("cannot write the transcript {path}: {error}; it will have a gap");
        }
        let records = lines.lines().count() as u64;
        Gap::extend(&mut self.gap, records, || error.to_string());
        // Remove a partial line. Windows cannot truncate through a handle that is open for appending.
        let file = OpenOptions::new().write(true).open(self.path());
        let _ = file.and_then(|file| file.set_len(self.written));
    }

    /// Someone has deleted the file. The first part's name is the one that is reported.
    fn begin_again(&mut self) {
        (self.file, self.written, self.was_deleted) = (None, 0, true);
        if !part_path(&self.dirs.transcripts(), &self.header.run, 1).exists() {
            self.header.part = 1;
        }
        self.live.take_if(|lock| lock.is_deleted());
    }

    fn is_full(&self) -> bool {
        self.written >= self.file_bytes
    }

    fn write(&mut self, lines: &str) -> io::Result<()> {
        let file = self.file.take().map_or_else(|| self.open(), Ok)?;
        let file = self.file.insert(file);
        let mut prefix = String::new();
        if self.written == 0 {
            prefix = serde_json::to_string(&self.header)? + "\n";
        }
        if self.was_deleted {
            let (time, reason) = (timestamp(SystemTime::now()), "the transcript was deleted");
            prefix += &format!(
                "{}\n",
                json!({"time": time, "type": "gap", "reason": reason})
            );
        }
        let gap = self.gap.as_ref().filter(|gap| gap.records > 0);
        prefix.extend(gap.map(Gap::line));
        file.write_all(prefix.as_bytes())?;
        file.write_all(lines.as_bytes())?;
        self.written += (prefix.len() + lines.len()) as u64;
        (self.gap, self.was_deleted) = (None, false);
        Ok(())
    }

    fn open(&mut self) -> io::Result<File> {
        create_private_dir(&self.dirs.transcripts())?;
        if self.live.is_none() {
            // A file system with no locks still gets its transcript.
            self.live = LiveLock::take(&self.dirs, &self.header.run).ok();
        }
        let budget = self.total_bytes - self.file_bytes;
        if let Err(error) = prune(&self.dirs, &self.header.run, budget) {
            tracing::debug!("cannot prune old transcripts: {error}");
        }
        open_private(&self.path())
    }
}
