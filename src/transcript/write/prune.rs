//! Keeps the folder of transcripts within its size.

use std::{fs, io, thread};

use crate::files::Dirs;
use crate::transcript::store::{
    StoredPart, StoredRun, is_live, lock_path, stored_parts, stored_runs,
};

const LARGE_FILE_BYTES: u64 = 4 * 1024 * 1024;

/// Removes files of finished runs, oldest first, until all fit in `budget` bytes.
///
/// Nothing is removed from a live run to make room for another. Only one that outgrows the budget
/// alone gives up its own middle, since it would otherwise fill the disk.
pub fn prune(dirs: &Dirs, own_id: &str, budget: u64) -> io::Result<()> {
    let folder = dirs.transcripts();
    let total: u64 = stored_parts(&folder, "")?.map(|(_, part)| part.bytes).sum();
    // Each new run comes here, and the allocator would keep the room for a list of thousands.
    if total <= budget {
        return Ok(());
    }
    let (mut runs, mut excess) = (stored_runs(&folder, "")?, total - budget);
    runs.sort_by_key(StoredRun::modified);
    for run in &runs {
        if excess > 0 && run.id != own_id && !is_live(dirs, &run.id) {
            let ends = run.parts.first().into_iter().chain(run.parts[1..].last());
            remove(middle(run).iter().chain(ends), &mut excess);
            let _ = fs::remove_file(lock_path(dirs, &run.id));
        }
    }
    if let Some(own) = runs.iter().find(|run| run.id == own_id) {
        remove(middle(own).iter(), &mut own.bytes().saturating_sub(budget));
    }
    Ok(())
}

/// The first file has the handshakes and the last has the ending, so the others are removed first.
fn middle(run: &StoredRun) -> &[StoredPart] {
    run.parts.get(1..run.parts.len() - 1).unwrap_or_default()
}

fn remove<'a>(parts: impl Iterator<Item = &'a StoredPart>, excess: &mut u64) {
    for part in parts {
        if *excess > 0 && (remove_part(part).is_ok() || !part.path.exists()) {
            *excess = excess.saturating_sub(part.bytes);
        }
    }
}

/// Unix frees a file's blocks when its last handle is closed. For a large file that can take longer
/// than the queue lasts in a burst, so another thread closes it.
fn remove_part(part: &StoredPart) -> io::Result<()> {
    let is_slow = cfg!(unix) && part.bytes >= LARGE_FILE_BYTES;
    let handle = is_slow.then(|| fs::File::open(&part.path));
    fs::remove_file(&part.path)?;
    if let Some(Ok(handle)) = handle {
        let _ = thread::Builder::new().spawn(move || drop(handle));
    }
    Ok(())
}
