//! The folder of results that were cut, each whole in a file of its own. Gateways share it.

use std::cmp::Reverse;
use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::downstream::Context;
use crate::files::{self, Dirs};

const MAX_AGE: Duration = Duration::from_secs(24 * 60 * 60);
const MAX_TOTAL_BYTES: u64 = 256 << 20;
const MAX_FILES: usize = 1000;
const EXPIRY_INTERVAL: Duration = Duration::from_secs(60 * 60);

/// Written as `HASH-CAP`. With the hash, a result that comes twice is saved once. With the cap, any
/// gateway can keep its pages to the size that its server's entry asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResultId {
    hash: u64,
    pub cap: usize,
}

impl ResultId {
    pub fn parse(text: &str) -> Option<Self> {
        let (hash, cap) = text.split_once('-')?;
        let (hash, cap) = (u64::from_str_radix(hash, 16).ok()?, cap.parse().ok()?);
        Some(Self { hash, cap })
    }

    pub fn path(self, dirs: &Dirs) -> PathBuf {
        dirs.results().join(format!("{self}.json"))
    }
}

impl std::fmt::Display for ResultId {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{:016x}-{}", self.hash, self.cap)
    }
}

pub fn save(dirs: &Dirs, result: &str, cap: usize) -> io::Result<ResultId> {
    let digest = Sha256::digest(result);
    let hash = (digest[..8].iter()).fold(0, |hash, byte| hash << 8 | u64::from(*byte));
    let id = ResultId { hash, cap };
    prune(dirs, MAX_TOTAL_BYTES.saturating_sub(result.len() as u64));
    files::write_atomic(&id.path(dirs), result.as_bytes()).map(|()| id)
}

/// An expired one is `NotFound`, as is a link.
pub fn load(dirs: &Dirs, id: ResultId) -> io::Result<String> {
    let file = fs::symlink_metadata(id.path(dirs))?;
    if !file.is_file() || has_expired(&file) {
        return Err(ErrorKind::NotFound.into());
    }
    String::from_utf8(files::read(&id.path(dirs))?).map_err(io::Error::other)
}

/// Also in a gateway that saves none, since the key may have left the config.
pub async fn expire_saved_results(context: Context) {
    loop {
        (context.on_disk(|dirs, _| prune(dirs, MAX_TOTAL_BYTES))).await;
        tokio::time::sleep(EXPIRY_INTERVAL).await;
    }
}

fn has_expired(file: &fs::Metadata) -> bool {
    files::age(file).is_some_and(|age| age > MAX_AGE)
}

/// Keeps the newest that fit in `budget` bytes, and leaves room for one more file.
fn prune(dirs: &Dirs, budget: u64) {
    let described = |entry: DirEntry| {
        ResultId::parse(entry.file_name().to_str()?.strip_suffix(".json")?)?;
        Some((entry.path(), entry.metadata().ok()?))
    };
    let entries = fs::read_dir(dirs.results()).into_iter().flatten().flatten();
    let mut saved = Vec::from_iter(entries.filter_map(described));
    saved.sort_by_key(|(_, file)| Reverse(file.modified().ok()));
    let mut bytes = 0;
    for (count, (path, file)) in (1..).zip(saved) {
        bytes += file.len();
        if bytes > budget || count >= MAX_FILES || has_expired(&file) {
            let _ = files::remove_file(&path);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn the_oldest_results_make_room_and_other_files_stay() {
        let home = tempfile::tempdir().unwrap();
        let dirs = Dirs::under(home.path());
        let ids = [1, 2, 3].map(|minutes: u64| {
            let id = save(&dirs, &format!("{minutes:10}"), 1000).unwrap();
            let file = fs::File::options().write(true).open(id.path(&dirs));
            let then = SystemTime::now() - Duration::from_secs(60 * minutes);
            file.unwrap().set_modified(then).unwrap();
            id
        });
        let foreign = dirs.results().join("notes.json");
        fs::write(&foreign, [0; 100]).unwrap();
        prune(&dirs, 29);
        assert_eq!(ids.map(|id| load(&dirs, id).is_ok()), [true, true, false]);
        assert!(foreign.exists());
    }
}
