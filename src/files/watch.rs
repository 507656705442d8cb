//! Notices changes to files, however they were saved, without polling.
//!
//! It watches folders, because a save by rename replaces the file. All of a process's watches share
//! one watcher of the system, since Linux gives a user only 128.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use notify::event::{EventKind, ModifyKind};
use notify::{ErrorKind, Event, EventKindMask, PathOp, RecommendedWatcher, Watcher};
use tokio::sync::Notify;

use super::paths::event_paths;
use super::{Globs, Scan, resolve};

/// Elsewhere one watch covers a tree at no cost, and on Windows a watch on an inner folder would
/// keep the outer ones from being renamed.
const WATCHES_EACH_FOLDER: bool = !cfg!(any(windows, target_os = "macos"));
const MAX_SURVEYS: usize = 8;

/// Paths to watch, each with whether that is recursive.
type Watched = BTreeMap<PathBuf, bool>;

/// It exists while anything is watched. Its calls wait for its own thread.
static SYSTEM: Mutex<Option<(RecommendedWatcher, Watched)>> = Mutex::new(None);
/// Apart from `SYSTEM`, because that thread reads it.
static INTERESTS: Mutex<Vec<(Arc<Notify>, Interest)>> = Mutex::new(Vec::new());

/// Which changes matter, and what must be watched for them now.
#[derive(Clone, Default, PartialEq)]
pub struct Interest {
    watched: Watched,
    /// These matter, as do the folders above them.
    files: BTreeSet<PathBuf>,
    /// These matter, as does what is directly in them.
    contents: BTreeSet<PathBuf>,
    globs: Option<Globs>,
}

impl Interest {
    /// They need not exist, and may be reached through links.
    pub fn in_files(files: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let paths = files.into_iter().map(|file| event_paths(file.as_ref()));
        let files = BTreeSet::from_iter(paths.flatten());
        let nearest = |file: &PathBuf| {
            let folder = file.ancestors().skip(1).find(|folder| folder.is_dir())?;
            Some((folder.to_owned(), false))
        };
        Self {
            watched: files.iter().filter_map(nearest).collect(),
            files,
            ..Self::default()
        }
    }

    pub fn in_matches(globs: &Globs, scan: &Scan) -> Self {
        // On Linux a folder reports its own removal, so its parent, perhaps a busy one, is left alone.
        let anchor = |base: &Path| match WATCHES_EACH_FOLDER && base.is_dir() {
            true => base.join("*"),
            false => base.to_owned(),
        };
        let anchors = globs.bases().map(anchor).chain(scan.links.clone());
        let (mut interest, globs) = (Self::in_files(anchors), globs.resolved());
        let holds_folders = |base: &Path| {
            let inner = base.join("any");
            globs.may_match_below(&inner) || scan.folders.iter().any(|it| it.parent() == Some(base))
        };
        for folder in &scan.folders {
            if WATCHES_EACH_FOLDER || globs.bases().any(|base| base == folder) {
                let is_recursive = !WATCHES_EACH_FOLDER && holds_folders(folder);
                interest.watched.insert(folder.clone(), is_recursive);
            }
        }
        interest.globs = Some(globs);
        interest
    }

    /// Watches the file or folder itself, so that its busy neighbours wake nobody.
    pub fn with_contents(mut self, path: &Path) -> Self {
        let path = resolve(path);
        self.watched
            .extend(path.exists().then(|| (path.clone(), false)));
        self.contents.insert(path);
        self
    }

    fn covers(&self, event: &Event) -> bool {
        let is_write =
            matches!(event.kind, EventKind::Modify(how) if !matches!(how, ModifyKind::Name(_)));
        let matters = |path: &PathBuf| {
            let is_selected =
                |globs: &Globs| globs.matches(path) || !is_write && globs.may_match_below(path);
            self.files.iter().any(|file| file.starts_with(path))
                || (path.ancestors().take(2)).any(|it| self.contents.contains(it))
                || self.globs.as_ref().is_some_and(is_selected)
        };
        event.need_rescan() || event.paths.iter().any(matters)
    }

    /// A folder may have gone meanwhile, and one that is only on the way may be closed to us.
    fn needs(&self, error: &notify::Error) -> bool {
        let holds_a_file = |folder: &PathBuf| {
            let mut inside = self.files.iter().filter(|it| it.parent() == Some(folder));
            inside.any(|file| file.symlink_metadata().is_ok_and(|found| found.is_file()))
        };
        match &error.kind {
            ErrorKind::PathNotFound => false,
            ErrorKind::Io(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
                error.paths.iter().any(holds_a_file)
            }
            _ => true,
        }
    }
}

/// Call `follow`, read the files, wait for `changed`, and begin again: a change may have made other
/// folders matter. Watching ends when the last clone is dropped.
#[derive(Clone, Default)]
pub struct Watch(Arc<Registration>);

#[derive(Default)]
struct Registration {
    changed: Arc<Notify>,
}

impl Watch {
    /// Blocks. It surveys until nothing is new, since `mkdir -p` may create more meanwhile. After an
    /// error, whatever could be watched is.
    pub fn follow(&self, mut survey: impl FnMut() -> Interest) -> io::Result<()> {
        let mut interest = survey();
        for _ in 0..MAX_SURVEYS {
            let mut interests = lock(&INTERESTS);
            interests.retain(|(other, _)| !Arc::ptr_eq(other, &self.0.changed));
            interests.push((Arc::clone(&self.0.changed), interest.clone()));
            drop(interests);
            let outcome = update_system(&interest).map_err(io::Error::other);
            if std::mem::replace(&mut interest, survey()) == interest {
                return outcome;
            }
        }
        self.0.changed.notify_one();
        Ok(())
    }

    /// Also for a change that came before this call. One save may count several times.
    pub async fn changed(&self) {
        self.0.changed.notified().await;
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let is_own = |(other, _): &mut (Arc<Notify>, Interest)| Arc::ptr_eq(other, &self.changed);
        if lock(&INTERESTS).extract_if(.., is_own).count() > 0 {
            // This may be the thread that carries traffic.
            let _ = std::thread::Builder::new().spawn(|| update_system(&Interest::default()));
        }
    }
}

/// The paths of `renewed` are watched again, in case they have been deleted and made anew.
fn update_system(renewed: &Interest) -> notify::Result<()> {
    let (mut system, mut wanted) = (lock(&SYSTEM), Watched::new());
    for (path, is_recursive) in lock(&INTERESTS).iter().flat_map(|(_, it)| &it.watched) {
        *wanted.entry(path.clone()).or_default() |= is_recursive;
    }
    if wanted.is_empty() {
        *system = None;
        return Ok(());
    }
    let (watcher, watched) = match &mut *system {
        Some(running) => running,
        None => {
            // Reading a file, as every reload does, must not count as a change.
            let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
            system.insert((RecommendedWatcher::new(dispatch, config)?, Watched::new()))
        }
    };
    let gone = watched.keys().filter(|path| !wanted.contains_key(*path));
    let mut steps = Vec::from_iter(gone.map(PathOp::unwatch));
    for (path, is_recursive) in &wanted {
        if renewed.watched.contains_key(path) || watched.get(path) != Some(is_recursive) {
            steps.push(match is_recursive {
                true => PathOp::watch_recursive(path),
                false => PathOp::watch_non_recursive(path),
            });
        }
    }
    *watched = wanted;
    let mut outcome = Ok(());
    while let Err(failure) = watcher.update_paths(steps) {
        if !matches!(failure.origin, Some(PathOp::Unwatch(_))) && renewed.needs(&failure.source) {
            outcome = Err(failure.source);
        }
        steps = failure.remaining;
        if steps.is_empty() {
            break;
        }
    }
    outcome
}

fn dispatch(event: notify::Result<Event>) {
    for (changed, interest) in lock(&INTERESTS).iter() {
        if event.as_ref().map_or(true, |event| interest.covers(event)) {
            changed.notify_one();
        }
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
