//! The arguments that choose a run and filter its records.

use std::path::PathBuf;
use std::time::SystemTime;

use regex::Regex;

use crate::cli::{Outcome, output};
use crate::config::find_workspace;
use crate::diagnose::Diagnosis;
use crate::files::{Dirs, expand_home};
use crate::report::runs::{self, TranscriptFile};
use crate::report::show::{describe::count, filter::Filter};
use crate::report::timeline::Timeline;
use crate::transcript::parse_time;

#[derive(clap::Args)]
pub struct RunArgument {
    /// A run's id, a distinct part of it, or a file [default: this workspace's latest `serve` run, else the latest run]
    run: Option<PathBuf>,
}

impl RunArgument {
    pub fn path(&self, dirs: &Dirs, workspace: Option<&PathBuf>) -> Result<PathBuf, Diagnosis> {
        if let Some(name) = &self.run {
            return runs::named(dirs, name);
        }
        let named = workspace.map(|path| expand_home(path));
        runs::latest(dirs, find_workspace(named.as_deref()).as_deref())
    }
}

#[derive(clap::Args)]
pub struct Query {
    #[command(flatten)]
    run: RunArgument,
    /// Take the latest run of this workspace [default: the current folder]
    #[arg(long, value_name = "DIR", conflicts_with = "run")]
    workspace: Option<PathBuf>,
    /// Only this server
    #[arg(long, value_name = "ID")]
    server: Option<String>,
    /// Only calls of this tool, named with or without its prefix
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only failed and unanswered calls, crashes, diagnoses, warnings and noise
    #[arg(long)]
    errors: bool,
    /// From this long ago (10m), or from this UTC time (2026-12-25T09:30:00)
    #[arg(long, value_name = "TIME", value_parser = parse_time_argument)]
    since: Option<SystemTime>,
    /// Up to this long ago, or up to this UTC time
    #[arg(long, value_name = "TIME", value_parser = parse_time_argument)]
    until: Option<SystemTime>,
    /// Only what matches this regular expression, bodies included
    #[arg(long, value_name = "REGEX")]
    grep: Option<Regex>,
}

impl Query {
    pub fn open(&self, dirs: &Dirs) -> Result<(TranscriptFile, Filter), Diagnosis> {
        let filter = Filter {
            server: self.server.clone(),
            tool: self.tool.clone(),
            errors_only: self.errors,
            since: self.since,
            until: self.until,
            pattern: self.grep.clone(),
        };
        let path = self.run.path(dirs, self.workspace.as_ref())?;
        Ok((TranscriptFile::open(&path)?, filter))
    }

    /// Call after reading. An unknown `--server` is an error, so that it cannot pass for a quiet one.
    pub fn conclude(&self, file: &TranscriptFile, timeline: &Timeline) -> Outcome {
        warn_of_damage(file);
        match &self.server {
            Some(id) if !timeline.servers().any(|known| known == id) && !output::closed() => {
                Err(runs::unknown_server(id, timeline.servers()))
            }
            _ => Ok(std::process::ExitCode::SUCCESS),
        }
    }
}

pub fn warn_of_damage(file: &TranscriptFile) {
    if file.reader.damaged > 0 {
        let lines = count(file.reader.damaged, "damaged line");
        output::warn(format!("skipped {lines} in {}", file.path.display()));
    }
}

fn parse_time_argument(text: &str) -> Result<SystemTime, &'static str> {
    let ago = humantime::parse_duration(text)
        .ok()
        .and_then(|ago| SystemTime::now().checked_sub(ago));
    let mut times = ["", ":00", "T00:00:00"]
        .iter()
        .filter_map(|rest| parse_time(&format!("{text}{rest}")));
    ago.or_else(|| times.next())
        .ok_or("give a duration such as 10m, or a UTC time such as 2026-12-25T09:30:00")
}
