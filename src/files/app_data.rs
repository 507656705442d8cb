//! What earlier versions kept in Windows' AppData.
//!
//! When Claude Desktop's package started them, Windows may have redirected their writes to that
//! package's folder, where a terminal does not look. So each file has two possible places.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Dirs, create_private_dir, lock};

/// Our folders there. A package's come first: to its children they hide the real ones.
pub struct AppData {
    roaming: Vec<PathBuf>,
    local: Vec<PathBuf>,
}

impl AppData {
    pub fn new(roaming: &Path, local: &Path) -> Self {
        let mut packages = entries(&local.join("Packages"));
        packages.retain(|package| {
            (package.file_name()).is_some_and(|name| name.to_string_lossy().starts_with("Claude_"))
        });
        let folders = |redirected: &str, real: &Path| {
            let redirected = packages
                .iter()
                .map(|it| it.join("LocalCache").join(redirected));
            let all = redirected.chain([real.to_owned()]);
            all.map(|folder| folder.join("trunkline")).collect()
        };
        Self {
            roaming: folders("Roaming", roaming),
            local: folders("Local", local),
        }
    }

    /// Whether a gateway that runs now keeps its files there, so that none may be moved.
    pub fn is_in_use(&self) -> bool {
        let mut locks = (self.local.iter()).flat_map(|root| entries(&Dirs::under(root).run()));
        locks.any(|file| {
            file.extension().is_some_and(|end| end == "lock")
                && fs::File::open(file).is_ok_and(|lock| lock.try_lock_shared().is_err())
        })
    }

    /// A config stays where it is, since hosts' entries and its own relative paths depend on its
    /// place. No gateway writes it, so nothing is redirected.
    pub fn config_folder(&self, preferred: PathBuf) -> PathBuf {
        let has_config = |folder: &&PathBuf| {
            let dirs = Dirs::under(folder);
            dirs.config_file().exists() || dirs.projects().exists()
        };
        let found = [&preferred]
            .into_iter()
            .chain(&self.roaming)
            .find(has_config);
        found.unwrap_or(&preferred).clone()
    }

    /// Moves all but the config. What cannot be moved now stays, and is tried at the next start.
    pub fn move_files_to(&self, dirs: &Dirs, keeps_memo: bool) {
        let kept: [fn(&Dirs) -> PathBuf; 8] = [
            Dirs::memo,
            Dirs::tokens,
            Dirs::pins,
            Dirs::installs,
            Dirs::backups,
            Dirs::transcripts,
            Dirs::logs,
            Dirs::cache,
        ];
        let roots = self.roaming.iter().chain(&self.local);
        let roots: Vec<Dirs> = roots
            .filter(|it| it.is_dir())
            .map(|it| Dirs::under(it))
            .collect();
        for folder_in in kept {
            let mut sources: Vec<PathBuf> = roots.iter().map(folder_in).collect();
            sources.retain(|source| source.exists());
            let stays = keeps_memo && folder_in(dirs) == dirs.memo();
            if !sources.is_empty() && !stays {
                let _ = merge(&sources, &folder_in(dirs), dirs);
            }
        }
    }
}

/// Whether a config has a `dir` key, which could lead into the memo's old folder.
pub fn may_name_a_memo(dirs: &Dirs) -> bool {
    let mut configs = entries(&dirs.projects())
        .into_iter()
        .chain([dirs.config_file()]);
    configs.any(|file| {
        fs::read(file).is_ok_and(|text| memchr::memmem::find(&text, b"\"dir\"").is_some())
    })
}

/// Of two files with one name the newer is used, and the other becomes a backup.
fn merge(sources: &[PathBuf], target: &Path, dirs: &Dirs) -> io::Result<()> {
    let _lock = lock(dirs, target)?;
    // A folder that is a link, as to a synced memo, moves as the link that it is.
    let mut files: Vec<_> = sources.iter().flat_map(|it| moves(it, target)).collect();
    files
        .sort_by_cached_key(|(file, _)| Reverse(file.metadata().and_then(|it| it.modified()).ok()));
    for (file, destination) in files {
        let _ = move_file(&file, &destination, dirs);
    }
    sources.iter().for_each(|source| remove_if_empty(source));
    Ok(())
}

/// Each file or link at or below `source`, with its place at or below `target`.
fn moves(source: &Path, target: &Path) -> Vec<(PathBuf, PathBuf)> {
    if !source.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        return vec![(source.to_owned(), target.to_owned())];
    }
    let below = |entry: PathBuf| moves(&entry, &target.join(entry.file_name().unwrap_or_default()));
    entries(source).into_iter().flat_map(below).collect()
}

fn move_file(file: &Path, destination: &Path, dirs: &Dirs) -> io::Result<()> {
    if destination.exists() {
        super::backup(dirs, file)?;
    } else {
        create_private_dir(destination.parent().unwrap_or(destination))?;
        if fs::rename(file, destination).is_ok() {
            return Ok(());
        }
        // It is open, or on another drive.
        super::write_atomic(destination, &super::read(file)?)?;
    }
    fs::remove_file(file)
}

fn remove_if_empty(folder: &Path) {
    if folder.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        entries(folder).iter().for_each(|it| remove_if_empty(it));
        let _ = fs::remove_dir(folder);
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let listed = folder.read_dir().into_iter().flatten().flatten();
    listed.map(|entry| entry.path()).collect()
}
