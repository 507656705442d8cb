//! `trunkline echo`: the server that `bench` measures when there is no config.

use std::process::ExitCode;

use super::Outcome;
use crate::diagnose::Diagnosis;

pub fn run() -> Outcome {
    match crate::bench::echo::serve(std::io::stdin().lock(), std::io::stdout().lock()) {
        Ok(()) => Ok(ExitCode::SUCCESS),
        Err(error) => Err(Diagnosis::new(
            "echo-stopped",
            format!("the echo server stopped: {error}"),
            "it is launched by `trunkline bench`; run that",
        )),
    }
}
