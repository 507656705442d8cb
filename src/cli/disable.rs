//! `trunkline disable`.

use std::process::ExitCode;

use serde_json::json;

use super::target::{Args, Target};
use super::{Outcome, changes, output};
use crate::config::{SECTION, is_disabled};

pub const EXAMPLES: &str = "Examples:
  trunkline disable gitlab
  trunkline disable gitlab --project";

pub fn run(Args { id, scope }: Args) -> Outcome {
    let Target {
        dirs,
        file,
        written,
        ..
    } = Target::find(&id, &scope)?;
    if written.as_ref().is_some_and(is_disabled) {
        output::note(format_args!(
            "{id} is already disabled in {}",
            file.display()
        ));
        return Ok(ExitCode::SUCCESS);
    }
    changes::save(
        &dirs,
        &file,
        format_args!("Disabled {id} in"),
        |document| match document.get(&id) {
            Some(_) => document.set_key(&id, "disabled", Some(&json!(true))),
            // This hides the built-in, or an earlier file's entry.
            None => document.set(&id, &json!({"disabled": true}), SECTION),
        },
    )?;
    Ok(ExitCode::SUCCESS)
}
