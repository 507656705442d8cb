//! `trunkline transcript`.

mod export;
mod list;
mod mock_server;
mod replay;
mod show;
mod stats;

use std::path::PathBuf;
use std::time::SystemTime;

use regex::Regex;

use super::{Outcome, output};
use crate::config::find_workspace;
use crate::diagnose::Diagnosis;
use crate::files::{Dirs, expand_home};
use crate::report::runs::{self, Source};
use crate::report::show::describe::count;
use crate::report::show::filter::Filter;
use crate::report::timeline::Timeline;
use crate::transcript::parse_time;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trunkline transcript show --errors
  trunkline transcript export --server gitlab --last 10m -o report.jsonl
  trunkline transcript replay report.jsonl")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the recorded runs, newest first
    List(list::Args),
    /// Print a run as a timeline
    Show(show::Args),
    /// Print calls, errors, bytes and latency for each tool
    Stats(stats::Args),
    /// Write a bug report, with secrets masked
    Export(export::Args),
    /// Send a report's requests to a live server, or act as the recorded one
    Replay(replay::Args),
}

pub fn run(args: Args) -> Outcome {
    let dirs = super::run::dirs()?;
    match args.command {
        Command::List(args) => list::run(&args, &dirs),
        Command::Show(args) => show::run(&args, &dirs),
        Command::Stats(args) => stats::run(&args, &dirs),
        Command::Export(args) => export::run(args, &dirs),
        Command::Replay(args) => replay::run(&args, &dirs),
    }
}

#[derive(clap::Args)]
struct Which {
    /// A run's id, a distinct part of it, or a file [default: this workspace's latest `serve` run, else the latest run]
    run: Option<PathBuf>,
}

impl Which {
    fn path(&self, dirs: &Dirs, workspace: Option<&PathBuf>) -> Result<PathBuf, Diagnosis> {
        match &self.run {
            Some(name) => runs::named(dirs, name),
            None => runs::latest(
                dirs,
                find_workspace(workspace.map(|path| expand_home(path)).as_deref()).as_deref(),
            ),
        }
    }
}

#[derive(clap::Args)]
struct Query {
    #[command(flatten)]
    which: Which,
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
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<SystemTime>,
    /// Up to this long ago, or up to this UTC time
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<SystemTime>,
    /// Only what matches this regular expression, bodies included
    #[arg(long, value_name = "REGEX")]
    grep: Option<Regex>,
}

impl Query {
    fn open(&self, dirs: &Dirs) -> Result<(Source, Filter), Diagnosis> {
        let filter = Filter {
            server: self.server.clone(),
            tool: self.tool.clone(),
            errors_only: self.errors,
            since: self.since,
            until: self.until,
            pattern: self.grep.clone(),
        };
        Ok((
            Source::open(&self.which.path(dirs, self.workspace.as_ref())?)?,
            filter,
        ))
    }

    /// After the reading: an empty answer must not be put down to a quiet server.
    fn conclude(&self, source: &Source, timeline: &Timeline) -> Outcome {
        warn_of_damage(source);
        match &self.server {
            Some(id) if !timeline.servers().any(|known| known == id) && !output::closed() => {
                Err(runs::unknown_server(id, timeline.servers()))
            }
            _ => Ok(std::process::ExitCode::SUCCESS),
        }
    }
}

fn warn_of_damage(source: &Source) {
    if source.reader.damaged > 0 {
        let lines = count(source.reader.damaged, "damaged line");
        output::warn(format!("skipped {lines} in {}", source.path.display()));
    }
}

fn moment(text: &str) -> Result<SystemTime, &'static str> {
    let ago = humantime::parse_duration(text)
        .ok()
        .and_then(|ago| SystemTime::now().checked_sub(ago));
    let mut times = ["", ":00", "T00:00:00"]
        .iter()
        .filter_map(|rest| parse_time(&format!("{text}{rest}")));
    ago.or_else(|| times.next())
        .ok_or("give a duration such as 10m, or a UTC time such as 2026-12-25T09:30:00")
}
