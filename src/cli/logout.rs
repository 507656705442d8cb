//! `trunkline logout`.

use std::process::ExitCode;

use super::login::find_remote;
use super::scope::Scope;
use super::{Outcome, output, run};
use crate::auth;
use crate::config;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trunkline logout linear
  trunkline logout https://example.com/mcp")]
pub struct Args {
    /// The server's id, or the URL of one that you have removed
    #[arg(value_name = "ID")]
    server: String,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args) -> Outcome {
    let dirs = run::dirs()?;
    let config = config::load(&args.scope.sources(&dirs)?, &dirs);
    let (name, remote) = find_remote(&config, &args.server)?;
    match auth::logout(&dirs, &remote)? {
        true => output::note(format_args!("Signed out of {name}.")),
        false => output::note(format_args!("There was no login for {name}.")),
    }
    Ok(ExitCode::SUCCESS)
}
