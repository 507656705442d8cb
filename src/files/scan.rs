//! The files that match some globs at one moment, found by a bounded walk.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Globs;

/// Linux takes a watch for each folder, and older kernels give a user 8,192.
pub const MAX_FOLDERS: usize = 2000;
pub const MAX_ENTRIES: usize = 100_000;

#[derive(Default)]
pub struct Scan {
    /// With the time of the last change, and the size.
    files: BTreeMap<PathBuf, (Option<SystemTime>, u64)>,
    pub(super) folders: BTreeSet<PathBuf>,
    /// The matches that are links.
    pub(super) links: Vec<PathBuf>,
    /// A limit was reached, and the deepest folders are left out.
    pub is_cut: bool,
}

impl Scan {
    pub fn of(globs: &Globs) -> Self {
        let (globs, mut scan) = (globs.resolved(), Self::default());
        let (mut queue, files): (VecDeque<_>, VecDeque<_>) =
            (globs.bases().map(Path::to_owned)).partition(|base| base.is_dir());
        files.into_iter().for_each(|file| scan.add(file, &globs));
        let mut entries_left = MAX_ENTRIES;
        while let Some(folder) = queue.pop_front() {
            if scan.folders.contains(&folder) {
                continue;
            } else if scan.folders.len() == MAX_FOLDERS || entries_left == 0 {
                scan.is_cut = true;
                break;
            }
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            for entry in entries.take(entries_left) {
                entries_left -= 1;
                let path = entry.path();
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    scan.add(path, &globs);
                } else if globs.may_match_below(&path) && !is_python_environment(&path) {
                    queue.push_back(path);
                }
            }
            scan.folders.insert(folder);
        }
        scan.is_cut |= entries_left == 0;
        scan
    }

    fn add(&mut self, path: PathBuf, globs: &Globs) {
        if globs.matches(&path)
            && let Ok(found) = fs::metadata(&path)
            && found.is_file()
        {
            self.links.extend(path.is_symlink().then(|| path.clone()));
            self.files
                .insert(path, (found.modified().ok(), found.len()));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// The files that are new, changed or gone.
    pub fn changed_since(&self, earlier: &Self) -> BTreeSet<PathBuf> {
        let all = self.files.keys().chain(earlier.files.keys());
        all.filter(|file| self.files.get(*file) != earlier.files.get(*file))
            .cloned()
            .collect()
    }

    /// A time in the future is a wrong clock's, and does not count.
    pub fn modified_after(&self, time: SystemTime) -> BTreeSet<PathBuf> {
        let span = time..SystemTime::now();
        let files = self.files.iter();
        files
            .filter(|(_, (modified, _))| modified.is_some_and(|at| span.contains(&at)))
            .map(|(file, _)| file.clone())
            .collect()
    }

    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.files.hash(&mut hasher);
        hasher.finish()
    }
}

/// Whatever its name.
fn is_python_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").exists()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_walk_skips_what_tools_own_and_keeps_the_nearest_folders_at_its_limit() {
        let temporary = tempfile::tempdir().unwrap();
        let root = crate::files::resolve(temporary.path());
        for folder in ["src", "node_modules/x", ".git", "target", "env/lib"] {
            fs::create_dir_all(root.join(folder)).unwrap();
            fs::write(root.join(folder).join("a.py"), "").unwrap();
        }
        fs::write(root.join("env/pyvenv.cfg"), "").unwrap();
        let globs = Globs::parse(&["**/*.py".into()], &root).unwrap();
        let first = Scan::of(&globs);
        assert_eq!(first.folders, [root.clone(), root.join("src")].into());
        assert!(!first.is_cut);

        for number in 0..MAX_FOLDERS {
            fs::create_dir(root.join(format!("src/{number}"))).unwrap();
        }
        fs::write(root.join("src/a.py"), "edited").unwrap();
        let second = Scan::of(&globs);
        assert!(second.is_cut && second.folders.len() == MAX_FOLDERS);
        assert_eq!(second.changed_since(&first), [root.join("src/a.py")].into());
    }
}
