//! `trunkline watchdog`: started by the gateway, to stop its servers if it is killed.

use std::process::ExitCode;

use super::Outcome;

pub fn run() -> Outcome {
    // On Windows, job objects do this.
    #[cfg(unix)]
    crate::transport::child::watchdog::watch(std::io::stdin().lock());
    Ok(ExitCode::SUCCESS)
}
