//! The flags that say which config a command works on.

use std::path::{Path, PathBuf};

use crate::config::{self, Project, Sources};
use crate::diagnose::Diagnosis;
use crate::files::{self, Dirs, Environment};

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Scope {
    /// Use this file instead of your own config; when repeated, the later file wins and takes the edits
    #[arg(long, value_name = "FILE")]
    pub config: Vec<PathBuf>,
    /// Work on this project's file, which is laid over your own and takes the edits
    #[arg(long)]
    pub project: bool,
    /// The project's folder, and the value of ${workspaceFolder} [default: the current folder]
    #[arg(long, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    #[arg(skip)]
    pub only: Vec<String>,
}

#[derive(clap::Args)]
pub struct Only {
    /// Just these servers, under the names that they have among all
    #[arg(long, value_name = "ID,…", value_delimiter = ',')]
    only: Vec<String>,
}

impl Only {
    pub fn narrow(&self, scope: &Scope) -> Scope {
        Scope {
            only: self.only.iter().map(|id| id.trim().to_owned()).collect(),
            ..scope.clone()
        }
    }
}

impl Scope {
    pub fn sources(&self, dirs: &Dirs) -> Result<Sources, Diagnosis> {
        let mut files: Vec<PathBuf> = self.config.iter().map(|file| absolute(file)).collect();
        if files.is_empty() {
            files.push(dirs.config_file());
        }
        let named = self.workspace.as_deref().map(files::expand_home);
        let environment = Environment::of_process();
        let mut workspace = config::find_workspace(named.as_deref(), &environment);
        if self.project {
            let hint = "run this inside the project (not in your home folder), or pass --workspace with a folder that exists";
            let folder = workspace
                .filter(|folder| folder.is_dir())
                .ok_or_else(|| Diagnosis::usage("--project needs a project's folder", hint))?;
            // From a subfolder, it is the project that is already set up.
            let set_up = Project::find(&folder, dirs).filter(|_| self.workspace.is_none());
            let project = set_up.unwrap_or_else(|| Project::at(&folder, dirs));
            files.push(project.file);
            workspace = Some(project.folder);
        }
        Ok(Sources {
            files,
            workspace,
            environment,
            only: self.only.clone(),
        })
    }
}

/// A host runs no shell, so `~` in its `args` arrives as it was typed.
fn absolute(file: &Path) -> PathBuf {
    let file = files::expand_home(file);
    std::path::absolute(&file).unwrap_or(file)
}
