//! The files in which new content is prepared, and the removal of those that a kill left behind.

use std::fs::{self, DirEntry, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use tempfile::NamedTempFile;

const PREFIX: &str = ".trunkline-";
const SUFFIX: &str = ".tmp";
/// Where no lock can tell, one that has not been written for this long has no writer.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// An owner-only file, which is removed when it is dropped.
pub fn temporary_in(folder: &Path) -> io::Result<NamedTempFile> {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if is_abandoned(&entry) {
            let _ = fs::remove_file(entry.path());
        }
    }
    let mut builder = tempfile::Builder::new();
    let temporary = builder.prefix(PREFIX).suffix(SUFFIX).tempfile_in(folder)?;
    // On Windows the lock would keep readers out of the renamed file.
    if cfg!(unix) {
        let _ = temporary.as_file().lock();
    }
    Ok(temporary)
}

fn is_abandoned(entry: &DirEntry) -> bool {
    let name = entry.file_name();
    let is_ours = |name: &str| name.starts_with(PREFIX) && name.ends_with(SUFFIX);
    let is_unlocked = || File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok());
    let is_old = |found: &fs::Metadata| super::age(found).is_some_and(|age| age > ABANDONED_AFTER);
    // An empty one may be about to be locked.
    let has_no_writer = |found: fs::Metadata| {
        found.is_file() && (is_old(&found) || cfg!(unix) && found.len() > 0) && is_unlocked()
    };
    name.to_str().is_some_and(is_ours) && entry.metadata().is_ok_and(has_no_writer)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn only_what_no_one_is_writing_is_removed() {
        let folder = tempfile::tempdir().unwrap();
        let make = |name: &str, text: &str, age: Duration| {
            let path = folder.path().join(name);
            let mut file = File::create(&path).unwrap();
            file.write_all(text.as_bytes()).unwrap();
            file.set_modified(std::time::SystemTime::now() - age)
                .unwrap();
            path
        };
        let mut in_use = temporary_in(folder.path()).unwrap();
        in_use.write_all(b"half").unwrap();
        let old = make(".trunkline-a.tmp", "", ABANDONED_AFTER * 2);
        let just_made = make(".trunkline-b.tmp", "", Duration::ZERO);
        let just_killed = make(".trunkline-c.tmp", "half", Duration::ZERO);
        let foreign = make("notes.tmp", "text", ABANDONED_AFTER * 2);

        temporary_in(folder.path()).unwrap();
        assert!(in_use.path().exists() && just_made.exists() && foreign.exists());
        assert_eq!((old.exists(), just_killed.exists()), (false, cfg!(windows)));
    }
}
