//! All that the commands print goes through here.

use std::io::Write;
use std::process::ExitCode;

use crate::diagnose::Diagnosis;

pub fn fail(failure: &Diagnosis) -> ExitCode {
    let _ = writeln!(std::io::stderr(), "error: {failure}");
    ExitCode::FAILURE
}
