//! The folder of transcripts: what its files are called, and which runs are live.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::format::timestamp;
use crate::files::{Dirs, create_private_dir, open_private};

/// One run's files, in order. There is at least one.
pub struct StoredRun {
    pub id: String,
    pub parts: Vec<StoredPart>,
}

pub struct StoredPart {
    pub number: u32,
    pub path: PathBuf,
    pub bytes: u64,
    pub modified: SystemTime,
}

impl StoredRun {
    pub fn bytes(&self) -> u64 {
        self.parts.iter().map(|part| part.bytes).sum()
    }

    pub fn modified(&self) -> Option<SystemTime> {
        self.parts.last().map(|part| part.modified)
    }
}

/// Such as `20261225-205108-a3f91c`.
pub fn new_run_id(started: SystemTime) -> String {
    let second = timestamp(started)[..19]
        .replace(['-', ':'], "")
        .replace('T', "-");
    let unique = getrandom::u32().unwrap_or_else(|_| std::process::id());
    format!("{second}-{:06x}", unique & 0xff_ffff)
}

/// Named so that `RUN*.jsonl` lists the parts in order.
pub fn part_path(folder: &Path, run: &str, part: u32) -> PathBuf {
    match part {
        1 => folder.join(format!("{run}.jsonl")),
        _ => folder.join(format!("{run}.part{part:05}.jsonl")),
    }
}

/// The run and part that a file's name stands for. Users' own files in the folder have none.
pub fn parse_name(name: &str) -> Option<(&str, u32)> {
    let stem = name.strip_suffix(".jsonl")?;
    let (run, part) = stem.split_once(".part").unwrap_or((stem, "1"));
    let is_id = run.split('-').map(str::len).eq([8, 6, 6])
        && run
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    is_id.then_some((run, part.parse().ok()?))
}

/// The runs in a folder whose ids start so.
pub fn stored_runs(folder: &Path, id_start: &str) -> io::Result<Vec<StoredRun>> {
    let files = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        files => files?,
    };
    let mut runs = BTreeMap::<String, Vec<StoredPart>>::new();
    for file in files.flatten() {
        // Another gateway may prune the file meanwhile. On Windows the listing's sizes are stale.
        if let Some((run, number)) = parse_name(&file.file_name().to_string_lossy())
            && run.starts_with(id_start)
            && let Ok(metadata) = fs::metadata(file.path())
        {
            let part = StoredPart {
                number,
                path: file.path(),
                bytes: metadata.len(),
                modified: metadata.modified()?,
            };
            runs.entry(run.to_owned()).or_default().push(part);
        }
    }
    let ordered = runs.into_iter().map(|(id, mut parts)| {
        parts.sort_by_key(|part| part.number);
        StoredRun { id, parts }
    });
    Ok(ordered.collect())
}

/// Marks a run as live. It is a lock, so it ends with the process however that ends.
///
/// The lock is on a file of its own, because Windows would not let a locked transcript be read.
pub struct LiveMark {
    path: PathBuf,
    _lock: File,
}

impl LiveMark {
    pub fn take(dirs: &Dirs, run: &str) -> io::Result<Self> {
        create_private_dir(&dirs.locks())?;
        let path = mark_path(dirs, run);
        let lock = open_private(&path)?;
        lock.lock()?;
        Ok(Self { path, _lock: lock })
    }
}

impl Drop for LiveMark {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

pub fn is_live(dirs: &Dirs, run: &str) -> bool {
    let mark = File::open(mark_path(dirs, run));
    mark.is_ok_and(|mark| matches!(mark.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

pub fn mark_path(dirs: &Dirs, run: &str) -> PathBuf {
    dirs.locks().join(format!("transcript-{run}.lock"))
}
