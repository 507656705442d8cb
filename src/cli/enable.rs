//! `trunkline enable`.

use std::process::ExitCode;

use serde_json::json;

use super::target::{Args, Target};
use super::{Outcome, changes, output};
use crate::config::is_disabled;

pub const EXAMPLES: &str = "Examples:
  trunkline enable gitlab
  trunkline enable gitlab --project";

pub fn run(Args { id, scope }: Args) -> Outcome {
    let Target {
        dirs,
        file,
        written,
        below,
    } = Target::find(&id, &scope)?;
    let only_hides = written == Some(json!({"disabled": true}));
    if let Some((other, entry)) = &below
        && is_disabled(entry)
        && (written.is_none() || only_hides)
    {
        return Err(Target::elsewhere(&id, other, ""));
    }
    if !written.as_ref().is_some_and(is_disabled) {
        output::note(format_args!(
            "{id} is already enabled; {} is unchanged.",
            file.display()
        ));
        return Ok(ExitCode::SUCCESS);
    }
    changes::save(&dirs, &file, format_args!("Enabled {id} in"), |document| {
        if only_hides {
            return document.remove(&id);
        }
        document.set_key(&id, "disabled", None)?;
        document.set_key(&id, "enabled", None)
    })?;
    Ok(ExitCode::SUCCESS)
}
