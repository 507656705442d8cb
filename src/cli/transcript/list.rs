//! `trunkline transcript list`.

use chrono::{DateTime, Utc};

use crate::cli::{Outcome, output};
use crate::files::Dirs;
use crate::report::runs::{self, RunInfo};
use crate::report::show::describe::size;
use crate::transcript::parse_time;

const HEADERS: [&str; 6] = [
    "RUN",
    "STARTED (UTC)",
    "COMMAND",
    "STATE",
    "SIZE",
    "WORKSPACE",
];

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trunkline transcript list
  trunkline transcript list --limit 1 --json")]
pub struct Args {
    /// The most runs to list
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
    /// Print JSON, with each run's files
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, dirs: &Dirs) -> Outcome<()> {
    let runs = runs::list(dirs)?;
    let (shown, older) = runs.split_at(args.limit.min(runs.len()));
    if args.json {
        output::json(&serde_json::json!({"runs": shown}));
    } else if runs.is_empty() {
        let folder = dirs.transcripts();
        output::note(format!("No run has been recorded in {}", folder.display()));
    } else {
        output::table(&HEADERS, shown.iter().map(row));
    }
    if !older.is_empty() {
        output::note(format!("{} older; --limit shows more", older.len()));
    }
    Ok(())
}

fn row(run: &RunInfo) -> [String; 6] {
    let started = parse_time(&run.time).map(DateTime::<Utc>::from);
    [
        run.run.clone(),
        started.map_or(String::new(), |time| time.format("%F %T").to_string()),
        run.command.clone(),
        if run.live { "live" } else { "ended" }.into(),
        size(run.bytes),
        run.workspace.clone().unwrap_or_default(),
    ]
}
