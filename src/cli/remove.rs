//! `trunkline remove`.

use std::process::ExitCode;

use super::scope::Scope;
use super::target::Target;
use super::{Outcome, changes, output};
use crate::config::MEMO_ID;
use crate::diagnose::Diagnosis;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trunkline remove gitlab
  trunkline remove gitlab --project")]
pub struct Args {
    /// The server's name
    id: String,
    #[command(flatten)]
    scope: Scope,
}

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
