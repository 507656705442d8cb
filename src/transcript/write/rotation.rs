//! Appends to a run's files: rotates them, and turns a failing disk into a recorded gap.

use std::fs::OpenOptions;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::json;

use super::appender::{Appender, line_count};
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
    file: Option<Appender>,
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
            gap: None,
            was_deleted: false,
            live: None,
        }
    }

    pub fn path(&self) -> PathBuf {
        part_path(&self.dirs.transcripts(), &self.header.run, self.header.part)
    }

    /// Takes whole lines. If `more_follows`, up to 64 KiB of them may wait for the next call, or for `flush`.
    pub fn append(&mut self, mut lines: &[u8], more_follows: bool) {
        if self.file.is_some() && !self.path().exists() {
            self.begin_again();
        }
        loop {
            if self.room() == 0 && !lines.is_empty() {
                self.flush();
                (self.file, self.header.part) = (None, self.header.part + 1);
            }
            let last_byte = self.room().saturating_sub(1);
            let beyond = lines.get(last_byte..).unwrap_or_default();
            let Some(line_end) = memchr::memchr(b'\n', beyond) else {
                return self.append_to_part(lines, more_follows);
            };
            let (fitting, rest) = lines.split_at(last_byte + line_end + 1);
            self.append_to_part(fitting, false);
            if rest.is_empty() {
                return;
            }
            lines = rest;
        }
    }

    pub fn flush(&mut self) {
        if self.file.as_ref().is_some_and(Appender::awaits_more) {
            self.append(b"", false);
        }
    }

    fn room(&self) -> usize {
        let used = self.file.as_ref().map_or(0, Appender::len);
        usize::try_from(self.file_bytes.saturating_sub(used)).unwrap_or(usize::MAX)
    }

    /// Takes all of these lines or none.
    fn append_to_part(&mut self, lines: &[u8], more_follows: bool) {
        let Err(error) = self.write(lines, more_follows) else {
            return;
        };
        if self.gap.is_none() {
            let path = self.path().display().to_string();
            tracing::warn!("cannot write the transcript {path}: {error}; it will have a gap");
        }
        let (length, earlier) = self.file.as_mut().map_or((0, 0), Appender::roll_back);
        let records = (earlier + line_count(lines)) as u64;
        Gap::extend(&mut self.gap, records, || error.to_string());
        // Remove a partial line. Windows cannot truncate through a handle that is open for appending.
        let file = OpenOptions::new().write(true).open(self.path());
        let _ = file.and_then(|file| file.set_len(length));
    }

    /// Someone has deleted the file. The first part's name is the one that is reported.
    fn begin_again(&mut self) {
        // It may only have been moved.
        let _ = self.file.take().map(|mut old| old.append(b"", b"", false));
        self.was_deleted = true;
        if !part_path(&self.dirs.transcripts(), &self.header.run, 1).exists() {
            self.header.part = 1;
        }
        self.live.take_if(|lock| lock.is_deleted());
    }

    fn write(&mut self, lines: &[u8], more_follows: bool) -> io::Result<()> {
        let file = self.file.take().map_or_else(|| self.open(), Ok)?;
        let file = self.file.insert(file);
        let mut prefix = String::new();
        if file.len() == 0 {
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
        file.append(prefix.as_bytes(), lines, more_follows)?;
        (self.gap, self.was_deleted) = (None, false);
        Ok(())
    }

    fn open(&mut self) -> io::Result<Appender> {
        create_private_dir(&self.dirs.transcripts())?;
        if self.live.is_none() {
            // A file system with no locks still gets its transcript.
            self.live = LiveLock::take(&self.dirs, &self.header.run).ok();
        }
        let budget = self.total_bytes - self.file_bytes;
        if let Err(error) = prune(&self.dirs, &self.header.run, budget) {
            tracing::debug!("cannot prune old transcripts: {error}");
        }
        open_private(&self.path()).map(Appender::new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rotating_file(home: &Path, max_file_bytes: u64) -> RotatingFile {
        let settings = TranscriptSettings {
            max_file_bytes,
            ..TranscriptSettings::default()
        };
        let (command, workspace) = ("serve", None);
        RotatingFile::new(&Dirs::under(home), &settings, Run { command, workspace })
    }

    #[test]
    fn every_line_is_whole_and_in_order_however_batches_fall_across_files() {
        let (home, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let mut file = rotating_file(home.path(), 100_000);
        let (mut numbers, mut all) = (0.., String::new());
        // With the header, the first batch just fills its file.
        for count in [9999]
            .into_iter()
            .chain((0..30).map(|_| random.usize(..25_000)))
        {
            let lines =
                String::from_iter(numbers.by_ref().take(count).map(|it| format!("{it:09}\n")));
            file.append(lines.as_bytes(), true);
            all += &lines;
        }
        file.flush();
        let part = |number| {
            let path = part_path(&file.dirs.transcripts(), &file.header.run, number);
            let text = std::fs::read_to_string(path).unwrap();
            let lines = text.split_once('\n').unwrap().1;
            assert!(lines.ends_with('\n') && lines.len() <= 100_000);
            lines.to_owned()
        };
        assert!(String::from_iter((1..=file.header.part).map(part)) == all);
    }

    #[cfg(unix)]
    #[test]
    fn a_file_that_is_moved_in_a_burst_gets_what_was_held_back() {
        let (home, lines) = (tempfile::tempdir().unwrap(), "a line\n".repeat(10_000));
        let mut file = rotating_file(home.path(), 1 << 20);
        file.append(lines.as_bytes(), true);
        let moved = home.path().join("moved");
        std::fs::rename(file.path(), &moved).unwrap();
        file.flush();
        assert!(
            std::fs::read_to_string(moved)
                .unwrap()
                .ends_with(&format!("}}\n{lines}"))
        );
    }
}
