//! The arguments that choose a run and filter its records.

use std::path::PathBuf;

use crate::cli::{Outcome, output};
use crate::config::find_workspace;
use crate::files::{Dirs, Environment, expand_home};
use crate::report::runs::{self, TranscriptFile};
use crate::report::show::{describe::count, filter::Filter};
use crate::report::timeline::Timeline;

#[derive(clap::Args)]
pub struct RunArgument {
    /// A run's id, a distinct part of it, or a file [default: this workspace's latest `serve` run, else the latest run]
    run: Option<PathBuf>,
}

impl RunArgument {
    pub fn path(&self, dirs: &Dirs, workspace: Option<&PathBuf>) -> Outcome<PathBuf> {
        if let Some(name) = &self.run {
            return runs::named(dirs, name);
        }
        let named = workspace.map(|path| expand_home(path));
        let workspace = find_workspace(named.as_deref(), &Environment::of_process());
        runs::latest(dirs, workspace.as_deref())
    }
}

#[derive(clap::Args)]
pub struct Query {
    #[command(flatten)]
    run: RunArgument,
    /// Take the latest run of this workspace [default: the current folder]
    #[arg(long, value_name = "DIR", conflicts_with = "run")]
    workspace: Option<PathBuf>,
    #[command(flatten)]
    pub filter: Filter,
}

impl Query {
    pub fn open(&self, dirs: &Dirs) -> Outcome<TranscriptFile> {
        TranscriptFile::open(&self.run.path(dirs, self.workspace.as_ref())?)
    }

    /// Call after reading. An unknown `--server` is an error, so that it cannot pass for a quiet one.
    pub fn conclude(&self, file: &TranscriptFile, timeline: &Timeline) -> Outcome<()> {
        warn_of_damage(file);
        match &self.filter.server {
            Some(id) if !timeline.servers().any(|known| known == id) && !output::closed() => {
                Err(runs::unknown_server(id, timeline.servers()))
            }
            _ => Ok(()),
        }
    }
}

pub fn warn_of_damage(file: &TranscriptFile) {
    if file.reader.damaged > 0 {
        let lines = count(file.reader.damaged, "damaged line");
        output::warn(format!("skipped {lines} in {}", file.path.display()));
    }
}
