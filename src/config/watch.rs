//! Notices a change to a config or env file, however it was saved, without polling.
//!
//! It watches folders, because a save by rename replaces the file. After each change it looks
//! again at which folders matter: one may have been created, or a link may point elsewhere.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};

use notify::{Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::load::env_files;
use super::{Problem, Project, Sources};
use crate::files::{self, Dirs};

enum Signal {
    Event(notify::Result<Event>),
    Stop,
}

/// Watching ends when this is dropped.
pub struct WatchGuard(Sender<Signal>);

impl Drop for WatchGuard {
    fn drop(&mut self) {
        let _ = self.0.send(Signal::Stop);
    }
}

/// Calls `on_change` from another thread, perhaps several times for one save.
pub fn watch(
    sources: Sources,
    dirs: Dirs,
    on_change: impl Fn() + Send + 'static,
) -> Result<WatchGuard, Problem> {
    let (sender, signals) = mpsc::channel();
    let events = sender.clone();
    let watcher = RecommendedWatcher::new(
        move |event| drop(events.send(Signal::Event(event))),
        // Reading a file, as every reload does, must not count as a change.
        notify::Config::default().with_event_kinds(EventKindMask::CORE),
    );
    let mut config_watcher = ConfigWatcher {
        watcher: watcher.map_err(cannot_watch)?,
        sources,
        dirs,
        files: BTreeSet::new(),
        folders: BTreeSet::new(),
    };
    config_watcher.update_watches().map_err(cannot_watch)?;
    let run = move || {
        while let Ok(Signal::Event(event)) = signals.recv() {
            if event.is_ok_and(|event| !config_watcher.is_relevant(&event)) {
                continue;
            }
            if let Err(error) = config_watcher.update_watches() {
                tracing::warn!("{}", cannot_watch(error).cause);
            }
            on_change();
        }
    };
    let thread = std::thread::Builder::new().name("config-watch".into());
    thread.spawn(run).map_err(cannot_watch)?;
    Ok(WatchGuard(sender))
}

struct ConfigWatcher {
    watcher: RecommendedWatcher,
    sources: Sources,
    dirs: Dirs,
    files: BTreeSet<PathBuf>,
    folders: BTreeSet<PathBuf>,
}

impl ConfigWatcher {
    fn is_relevant(&self, event: &Event) -> bool {
        let is_file_or_ancestor =
            |path: &PathBuf| self.files.iter().any(|file| file.starts_with(path));
        event.need_rescan() || event.paths.iter().any(is_file_or_ancestor)
    }

    /// Repeats until no folder is new, since `mkdir -p` may create more meanwhile.
    fn update_watches(&mut self) -> notify::Result<()> {
        loop {
            let mut configs = self.sources.files.clone();
            // A project's file may be made later, for the workspace or for a folder above it.
            if let Some(workspace) = &self.sources.workspace
                && self.sources.takes_projects(&self.dirs)
            {
                configs.extend(
                    Project::around(workspace, &self.dirs)
                        .into_iter()
                        .map(|project| project.file),
                );
            }
            let needed =
                nearest_folders(&configs.iter().map(|file| files::resolve(file)).collect());
            let env_files = env_files(&self.sources, &self.dirs);
            let files = configs.iter().chain(&env_files);
            self.files = files.flat_map(|file| files::event_paths(file)).collect();
            let folders = nearest_folders(&self.files);
            for old in self.folders.difference(&folders) {
                let _ = self.watcher.unwatch(old);
            }
            // A known folder is watched again, in case it has been deleted and made anew.
            for folder in &folders {
                let watched = self.watcher.watch(folder, RecursiveMode::NonRecursive);
                if folder.is_dir() && needed.contains(folder) {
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

fn nearest_folders(files: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    let nearest = |file: &PathBuf| {
        let folder = file.ancestors().skip(1).find(|folder| folder.is_dir());
        folder.map(Path::to_owned)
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
