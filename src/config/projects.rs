//! A project's own file. It is kept with us, so that a cloned repository cannot add a server.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use super::guard_keys::quoted_words;
use super::{DEFAULTS_KEY, Document, Layers, SETTINGS_KEY, TOOL_FILTER_KEYS, read_text};
use crate::files::{self, Dirs};

/// Keys that can change while a server runs, with no new process, as the tool filters can.
const LIVE_KEYS: [&str; 9] = [
    "prefix",
    "alwaysListedTools",
    "maxResultBytes",
    "rename",
    "expose",
    "watch",
    "idleStopMs",
    "startTimeoutMs",
    "callTimeoutMs",
];

pub struct Project {
    pub folder: PathBuf,
    /// It need not exist.
    pub file: PathBuf,
}

impl Project {
    pub fn at(folder: &Path, dirs: &Dirs) -> Self {
        Self {
            folder: folder.to_owned(),
            file: (dirs.projects()).join(files::unique_file_name(folder) + ".json"),
        }
    }

    /// Each that a workspace could belong to, the nearest first.
    pub fn around(workspace: &Path, dirs: &Dirs) -> Vec<Self> {
        // `a/../b` is not inside `a`.
        let path = match workspace
            .components()
            .any(|part| part == Component::ParentDir)
        {
            true => files::resolve(workspace),
            false => workspace.to_owned(),
        };
        path.ancestors()
            .map(|folder| Self::at(folder, dirs))
            .collect()
    }

    /// The nearest that has a file.
    pub fn find(workspace: &Path, dirs: &Dirs) -> Option<Self> {
        Self::around(workspace, dirs)
            .into_iter()
            .find(|project| project.file.exists())
    }

    pub fn all_files(dirs: &Dirs) -> BTreeSet<PathBuf> {
        let found = std::fs::read_dir(dirs.projects()).into_iter().flatten();
        let paths = found.flatten().map(|file| file.path());
        let is_config = |file: &PathBuf| file.extension().is_some_and(|end| end == "json");
        paths.filter(is_config).collect()
    }
}

/// What any project's file could do to the config, once the workspace is known.
#[derive(Clone, Debug, Default)]
pub struct ProjectChanges {
    /// Each key that one of them sets, with the id that it is for. The defaults have none.
    keys: BTreeSet<(Option<String>, String)>,
    has_settings: bool,
}

impl ProjectChanges {
    pub(super) fn read(dirs: &Dirs) -> Self {
        let mut all = Self::default();
        for file in Project::all_files(dirs) {
            if let Ok(document) = Document::open(&file) {
                let layers = Layers::of([&document]);
                let owned = |(id, key): (Option<&str>, String)| (id.map(str::to_owned), key);
                all.keys.extend(layers.changes().into_iter().map(owned));
                all.has_settings |= document.value()[SETTINGS_KEY].is_object();
            } else {
                all.keys.extend(Self::of_broken(&file).keys);
            }
        }
        all
    }

    /// A file that does not parse may do anything to each server that it names, and to all if it
    /// has defaults or cannot be read.
    pub(super) fn of_broken(file: &Path) -> Self {
        let text = read_text(file).unwrap_or_else(|_| Some(DEFAULTS_KEY.to_owned()));
        let text = text.unwrap_or_default();
        let change = |word: &str| {
            let id = (word != DEFAULTS_KEY).then(|| word.to_owned());
            (id, "command".to_owned())
        };
        Self {
            keys: quoted_words(&text).map(change).collect(),
            has_settings: false,
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty() && !self.has_settings
    }

    pub fn has_entry(&self, id: &str) -> bool {
        self.keys.iter().any(|(own, _)| own.as_deref() == Some(id))
    }

    /// Whether a process that is started now could be the wrong one, or not be wanted.
    pub fn may_change_launch(&self, id: &str) -> bool {
        let is_live = |key| LIVE_KEYS.contains(&key) || TOOL_FILTER_KEYS.contains(&key);
        self.keys
            .iter()
            .any(|(own, key)| own.as_ref().is_none_or(|own| own == id) && !is_live(key.as_str()))
    }
}
