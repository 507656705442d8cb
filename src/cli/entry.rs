//! `trunkline remove`, `enable` and `disable`: edits of one entry of the config.

use std::path::Path;

use serde_json::json;

use super::config_files::ConfigFiles;
use super::scope::Scope;
use super::set::{self, Change};
use super::{Outcome, output, restart};
use crate::config::{Document, MEMO_ID, Problem, SECTION, is_disabled};
use crate::diagnose::Diagnosis;

pub const REMOVE_EXAMPLES: &str = "Examples:
  trunkline remove gitlab
  trunkline remove gitlab --project";
pub const ENABLE_EXAMPLES: &str = "Examples:
  trunkline enable gitlab
  trunkline enable gitlab --project";
pub const DISABLE_EXAMPLES: &str = "Examples:
  trunkline disable gitlab
  trunkline disable gitlab --project";

#[derive(clap::Args)]
pub struct Args {
    /// The server's name
    id: String,
    #[command(flatten)]
    scope: Scope,
}

pub fn remove(Args { id, scope }: Args) -> Outcome<()> {
    let files = open(&id, &scope)?;
    let below = files.below().get(&id).map(|entry| entry.file);
    let below = below.filter(|file| !file.as_os_str().is_empty());
    if files.target().get(&id).is_none() {
        let flag = if scope.project { " --project" } else { "" };
        let hint = format!("turn it off with `trunkline disable {id}{flag}`");
        return Err(match &below {
            Some(file) => elsewhere(&id, file),
            None => Diagnosis::new("built-in", format!("{id} is built in"), hint),
        });
    }
    files.save(format!("Removed {id} from"), |json| json.remove(&id))?;
    restart::wait_for_reload(&files.dirs);
    if let Some(file) = &below {
        output::note(format!("The {id} of {} applies again.", file.display()));
    } else if id == MEMO_ID {
        output::note(format!(
            "The built-in {id} applies again, with its usual folder."
        ));
    }
    if files.is_in_project(&id) {
        output::note(format!(
            "This project still has an entry for {id}. To remove that too: trunkline remove {id} --project"
        ));
    }
    Ok(())
}

pub fn enable(Args { id, scope }: Args) -> Outcome<()> {
    let files = open(&id, &scope)?;
    let mut edited = files.target().clone();
    if files.layers().is_disabled(&id) {
        let change = |document: &mut Document| {
            set_disabled(document, &id, None)?;
            // An earlier file or the defaults may turn it off.
            match files.layers_with(document).is_disabled(&id) {
                true => set_disabled(document, &id, Some(false)),
                false => Ok(()),
            }
        };
        change(&mut edited)?;
        files.save(format!("Enabled {id} in"), change)?;
    } else {
        let file = edited.path().display();
        output::note(format!(
            "{id} is already enabled in {file}, which is unchanged."
        ));
    }
    if (files.with_project(&edited)).is_some_and(|there| there.is_disabled(&id)) {
        output::note(format!(
            "It is still disabled in this project. To change that: trunkline enable {id} --project"
        ));
    }
    Ok(())
}

pub fn disable(Args { id, scope }: Args) -> Outcome<()> {
    let files = open(&id, &scope)?;
    let mut edited = files.target().clone();
    if edited.get(&id).as_ref().is_some_and(is_disabled) {
        let file = edited.path().display();
        output::note(format!("{id} is already disabled in {file}"));
    } else {
        let change = |document: &mut Document| match document.get(&id) {
            Some(_) => document.set_key(&id, "disabled", Some(&json!(true))),
            // This hides the built-in, or an earlier file's entry.
            None => document.set(&id, &json!({"disabled": true}), SECTION),
        };
        change(&mut edited)?;
        files.save(format!("Disabled {id} in"), change)?;
        restart::wait_for_reload(&files.dirs);
    }
    if (files.with_project(&edited)).is_some_and(|there| !there.is_disabled(&id)) {
        output::note(format!(
            "It still runs in this project. To change that: trunkline disable {id} --project"
        ));
    }
    Ok(())
}

fn open(id: &str, scope: &Scope) -> Outcome<ConfigFiles> {
    let files = ConfigFiles::open(scope)?;
    files.check_known(id).map(|()| files)
}

fn set_disabled(document: &mut Document, id: &str, value: Option<bool>) -> Result<(), Problem> {
    let change = Change {
        path: vec!["disabled".into()],
        value: value.map(Into::into),
    };
    set::apply(&[change], document, Some(id))
}

/// For an entry that only an earlier file can lose.
fn elsewhere(id: &str, file: &Path) -> Diagnosis {
    let file = file.display();
    let cause = format!("{id} is set in {file}, which does not take the edits here");
    let hint = "run this without --project, or with that file as the last --config; `disable` turns it off here alone";
    Diagnosis::new("other-file", cause, hint)
}
