//! `trunkline remove`.

use std::process::ExitCode;

use super::target::{Args, Target};
use super::{Outcome, changes, output};
use crate::config::MEMO_ID;
use crate::diagnose::Diagnosis;

pub const EXAMPLES: &str = "Examples:
  trunkline remove gitlab
  trunkline remove gitlab --project";

pub fn run(Args { id, scope }: Args) -> Outcome {
    let target = Target::find(&id, &scope)?;
    match (&target.written, &target.below) {
        (Some(_), _) => {}
        (None, Some((file, _))) => {
            return Err(Target::elsewhere(
                &id,
                file,
                "; `disable` turns it off here alone",
            ));
        }
        (None, None) => {
            let hint = format!("turn it off with `trunkline disable {id}`");
            return Err(Diagnosis::new(
                "built-in",
                format!("{id} is built in"),
                hint,
            ));
        }
    }
    let done = format!("Removed {id} from");
    changes::save(&target.dirs, &target.file, done, |document| {
        document.remove(&id)
    })?;
    if let Some((file, _)) = &target.below {
        output::note(format_args!(
            "The {id} of {} applies again.",
            file.display()
        ));
    } else if id == MEMO_ID {
        output::note(format_args!(
            "The built-in {id} applies again, with its usual folder."
        ));
    }
    Ok(ExitCode::SUCCESS)
}
