//! Which files make up the config, and for which workspace and environment.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::files::{self, Dirs, Environment};

#[derive(Clone, Default)]
pub struct Sources {
    /// A later file wins by server id, and the last one takes the edits.
    pub files: Vec<PathBuf>,
    pub workspace: Option<PathBuf>,
    pub environment: Environment,
}

impl Sources {
    /// The file that takes the edits.
    pub fn edit_target(&self) -> &Path {
        self.files.last().map_or(Path::new(""), PathBuf::as_path)
    }

    pub fn origin<'a>(&'a self, file: &'a Path, dirs: &'a Dirs) -> Origin<'a> {
        Origin {
            file,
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

/// Where a project's own servers are kept: with us, so that a cloned repository cannot add any.
pub fn project_file(dirs: &Dirs, workspace: &Path) -> PathBuf {
    dirs.projects()
        .join(files::unique_file_name(workspace) + ".json")
}

/// The context in which an entry's paths and variables are resolved.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub file: &'a Path,
    pub workspace: Option<&'a Path>,
    pub environment: &'a Environment,
    pub dirs: &'a Dirs,
}

impl Origin<'_> {
    pub(super) fn folder(&self) -> PathBuf {
        let file = std::path::absolute(self.file).unwrap_or_default();
        file.parent().map(Path::to_owned).unwrap_or_default()
    }
}
