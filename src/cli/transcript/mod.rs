//! `trunkline transcript`.

mod export;
mod list;
mod query;
mod replay;
mod show;
mod stats;

use std::process::ExitCode;

use super::Outcome;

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
        Command::List(args) => list::run(&args, &dirs)?,
        Command::Show(args) => show::run(&args, &dirs)?,
        Command::Stats(args) => stats::run(&args, &dirs)?,
        Command::Export(args) => export::run(&args, &dirs)?,
        Command::Replay(args) => return replay::run(&args, &dirs),
    }
    Ok(ExitCode::SUCCESS)
}
