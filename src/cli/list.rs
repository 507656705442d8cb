//! `trunkline list`.

use super::Outcome;
use crate::diagnose::Diagnosis;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Outcome {
    Err(Diagnosis::new(
        "unbuilt",
        "`list` is not built yet",
        "see `trunkline --help`",
    ))
}
