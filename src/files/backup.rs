//! Copies of users' files, made before we change them.

use std::io;
use std::path::{Path, PathBuf};

use super::{Dirs, paths, write_atomic};

/// How many copies of one file are kept, besides the very first.
const COPIES_KEPT: usize = 50;

/// Copies the file into our backups folder and returns the copy's path.
pub fn backup(dirs: &Dirs, path: &Path) -> io::Result<PathBuf> {
    let content = super::read(path)?;
    let folder = backups_of(dirs, path);
    // Windows allows no colon in a name.
    let time = chrono::Utc::now().format("%Y-%m-%dT%H-%M-%S-%6fZ");
    let mut copy = folder.join(time.to_string());
    copy.set_extension(path.extension().unwrap_or_default());
    write_atomic(&copy, &content)?;
    prune(&folder);
    Ok(copy)
}

/// The folder of the file's copies.
pub fn backups_of(dirs: &Dirs, path: &Path) -> PathBuf {
    dirs.backups().join(paths::unique_file_name(path))
}

/// The first copy is the file as it was before we ever touched it, so it stays.
fn prune(folder: &Path) {
    let listed = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut copies: Vec<PathBuf> = listed
        .filter(|copy| !copy.file_name().to_string_lossy().starts_with('.'))
        .map(|copy| copy.path())
        .collect();
    copies.sort();
    copies.truncate(copies.len().saturating_sub(COPIES_KEPT));
    for old in copies.iter().skip(1) {
        let _ = std::fs::remove_file(old);
    }
}
