//! Canonical paths, and file names derived from them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

/// As many as Linux follows before it calls a chain of links a loop.
const MAX_LINKS: usize = 40;

/// The first six hex digits of the text's SHA-256.
pub fn short_hash(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..3])
}

/// The absolute path with every link followed, also when the file does not exist yet.
pub fn resolve(path: &Path) -> PathBuf {
    let mut path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    for _ in 0..MAX_LINKS {
        match (std::fs::read_link(&path), path.parent()) {
            (Ok(target), Some(folder)) => path = folder.join(target),
            _ => break,
        }
    }
    path.ancestors()
        .find_map(|known| {
            let mut real = dunce::canonicalize(known).ok()?;
            real.extend(path.strip_prefix(known).ok()?);
            Some(real)
        })
        .unwrap_or(path)
}

/// What to watch for a change of this file: the file, and every link on the way to it, each as the
/// system names it in events.
pub fn event_paths(file: &Path) -> BTreeSet<PathBuf> {
    let mut paths = BTreeSet::from([resolve(file)]);
    let mut ways = vec![std::path::absolute(file).unwrap_or_default()];
    while let Some(way) = ways.pop() {
        for link in way.ancestors() {
            if let (Ok(target), Some(folder), Some(name)) =
                (std::fs::read_link(link), link.parent(), link.file_name())
                && let folder = resolve(folder)
                // Links such as macOS's /var are the system's, and watching the root is costly.
                && folder.parent().is_some()
                && paths.insert(folder.join(name))
            {
                ways.push(folder.join(target));
            }
        }
    }
    paths
}

/// A file name that stands for `path` in a folder of ours: readable, and unique to it.
pub fn unique_file_name(path: &Path) -> String {
    let real = resolve(path);
    let name = real.file_name().unwrap_or_default().to_string_lossy();
    let name: String = name.chars().take(40).collect();
    format!("{}-{name}", short_hash(&real.to_string_lossy()))
}

/// The file that starts this program again.
pub fn own_program() -> std::io::Result<PathBuf> {
    match std::env::current_exe() {
        Ok(file) if file.exists() => Ok(file),
        // After an upgrade has replaced our file, Linux still has the old one under /proc.
        _ if cfg!(target_os = "linux") => Ok("/proc/self/exe".into()),
        other => other,
    }
}

/// Puts the home folder in place of a leading `~`.
pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}
