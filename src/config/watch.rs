//! Notices a change to a config or env file, however it was saved, without polling.
//!
//! It watches folders, because a save by rename replaces the file. After each change it looks
//! again at which folders matter: one may have been created, or a link may point elsewhere.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};

use notify::{Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::load::env_files;
use super::{Problem, Sources};
use crate::files::{self, Dirs};

enum Signal {
    Event(notify::Result<Event>),
    Stop,
}

/// Watching ends when this is dropped.
pub struct Watch(Sender<Signal>);

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = self.0.send(Signal::Stop);
    }
}

/// Calls `on_change` from another thread, perhaps several times for one save.
pub fn watch(sources: &Sources, on_change: impl Fn() + Send + 'static) -> Result<Watch, Problem> {
    let (sender, signals) = mpsc::channel();
    let events = sender.clone();
    let watcher = RecommendedWatcher::new(
        move |event| drop(events.send(Signal::Event(event))),
        // Reading a file, as every reload does, must not count as a change.
        notify::Config::default().with_event_kinds(EventKindMask::CORE),
    );
    let mut lookout = Lookout {
        watcher: watcher.map_err(cannot_watch)?,
        sources: sources.clone(),
        dirs: Dirs::locate().map_err(cannot_watch)?,
        files: BTreeSet::new(),
        folders: BTreeSet::new(),
    };
    lookout.aim().map_err(cannot_watch)?;
    let run = move || {
        while let Ok(Signal::Event(event)) = signals.recv() {
            if event
                .as_ref()
                .is_ok_and(|event| !lookout.cares_about(event))
            {
                continue;
            }
            if let Err(error) = lookout.aim() {
                tracing::warn!("{}", cannot_watch(error).cause);
            }
            on_change();
        }
    };
    let thread = std::thread::Builder::new().name("config-watch".into());
    thread.spawn(run).map_err(cannot_watch)?;
    Ok(Watch(sender))
}

struct Lookout {
    watcher: RecommendedWatcher,
    sources: Sources,
    dirs: Dirs,
    files: BTreeSet<PathBuf>,
    folders: BTreeSet<PathBuf>,
}

impl Lookout {
    fn cares_about(&self, event: &Event) -> bool {
        let leads_to_a_file = |path: &PathBuf| self.files.iter().any(|file| file.starts_with(path));
        event.need_rescan() || event.paths.iter().any(leads_to_a_file)
    }

    /// Repeats until nothing is new, since `mkdir -p` can outrun us.
    fn aim(&mut self) -> notify::Result<()> {
        loop {
            let configs = self.sources.files.iter().flat_map(|file| names_of(file));
            let needed: BTreeSet<PathBuf> = configs.collect();
            let env_files = env_files(&self.sources, &self.dirs);
            self.files = env_files.iter().flat_map(|file| names_of(file)).collect();
            self.files.extend(needed.iter().cloned());
            let folders = nearest_folders(&self.files);
            for old in self.folders.difference(&folders) {
                let _ = self.watcher.unwatch(old);
            }
            // A known folder is watched again, in case it has been deleted and made anew.
            for folder in &folders {
                let watched = self.watcher.watch(folder, RecursiveMode::NonRecursive);
                if folder.is_dir() && nearest_folders(&needed).contains(folder) {
                    watched?;
                }
            }
            self.folders = folders;
            if self.folders == nearest_folders(&self.files) {
                return Ok(());
            }
        }
    }
}

/// The file itself and, if it is a link, its target, both as the system names them in events.
fn names_of(file: &Path) -> [PathBuf; 2] {
    let file = std::path::absolute(file).unwrap_or_default();
    let folder = files::resolve(file.parent().unwrap_or(&file));
    [
        folder.join(file.file_name().unwrap_or_default()),
        files::resolve(&file),
    ]
}

fn nearest_folders(files: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    let nearest = |file: &PathBuf| {
        Some(
            file.ancestors()
                .skip(1)
                .find(|folder| folder.is_dir())?
                .to_owned(),
        )
    };
    files.iter().filter_map(nearest).collect()
}

fn cannot_watch(error: impl std::fmt::Display) -> Problem {
    Problem::new(
        "config-unwatched",
        format!("changes to the config will not be noticed: {error}"),
        "restart the host after an edit; on Linux, raise fs.inotify.max_user_instances",
    )
}
