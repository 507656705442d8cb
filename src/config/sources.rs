//! Which files make up the config, and for which workspace and environment.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::Project;
use crate::files::{self, Dirs, Environment};

#[derive(Clone, Default)]
pub struct Sources {
    /// A later file wins by server id, and the last one takes the edits.
    pub files: Vec<PathBuf>,
    pub workspace: Option<PathBuf>,
    pub environment: Environment,
    /// The ids of `--only`. Empty for every server.
    pub only: Vec<String>,
}

impl Sources {
    /// The file that takes the edits.
    pub fn edit_target(&self) -> &Path {
        self.files.last().map_or(Path::new(""), PathBuf::as_path)
    }

    /// Whether it is the user's default config alone, which a project's file is laid over.
    pub fn takes_projects(&self, dirs: &Dirs) -> bool {
        matches!(&self.files[..], [file] if files::resolve(file) == files::resolve(&dirs.config_file()))
    }

    /// The project whose file applies without being named.
    pub fn project(&self, dirs: &Dirs) -> Option<Project> {
        let workspace = self.workspace.as_deref();
        Project::find(workspace.filter(|_| self.takes_projects(dirs))?, dirs)
    }

    pub fn serves(&self, id: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|only| only == id)
    }

    pub fn origin<'a>(&'a self, file: &'a Path, dirs: &'a Dirs) -> Origin<'a> {
        Origin {
            file,
            files: &self.files,
            keys: &[],
            workspace: self.workspace.as_deref(),
            environment: &self.environment,
            dirs,
        }
    }
}

/// The folder that the user is working in, as far as the host lets us know.
pub fn find_workspace(named: Option<&Path>, environment: &Environment) -> Option<PathBuf> {
    let variable = |name| environment.get(name).filter(|value| !value.is_empty());
    let first_of = |list: &OsStr| list.to_str()?.split(',').next().map(PathBuf::from);
    let working_directory = || {
        let here = files::resolve(environment.cwd()?);
        let is_home = std::env::home_dir().is_some_and(|home| files::resolve(&home) == here);
        (!is_home && here.parent().is_some()).then_some(here)
    };
    // A host that does not know `${workspaceFolder}` passes it on as it is.
    let named = named.filter(|folder| !folder.to_string_lossy().contains("${"));
    let folder = named
        .map(Path::to_owned)
        .or_else(|| variable("WORKSPACE_FOLDER_PATHS").and_then(first_of))
        .or_else(|| variable("CLAUDE_PROJECT_DIR").map(PathBuf::from))
        .or_else(working_directory)?;
    std::path::absolute(folder).ok()
}

/// Where a key of an entry was written.
pub struct KeyOrigin {
    pub name: String,
    pub file: PathBuf,
    pub is_default: bool,
}

/// The context in which an entry's paths and variables are resolved.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub file: &'a Path,
    /// All that the config is read from, but for a project's.
    pub files: &'a [PathBuf],
    /// For an entry whose keys come from several places.
    pub keys: &'a [KeyOrigin],
    pub workspace: Option<&'a Path>,
    pub environment: &'a Environment,
    pub dirs: &'a Dirs,
}

impl Origin<'_> {
    /// Where a relative path under this key starts.
    pub(super) fn folder(&self, key: &str) -> PathBuf {
        let elsewhere = self.keys.iter().find(|own| own.name == key);
        let file = elsewhere.map_or(self.file, |key| &key.file);
        let file = std::path::absolute(file).unwrap_or_default();
        file.parent().map(Path::to_owned).unwrap_or_default()
    }
}
