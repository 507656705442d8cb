//! `trunkline remove`, `enable` and `disable`: edits of one entry of the config.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::scope::Scope;
use super::{Outcome, changes, output, run};
use crate::config::{Document, MEMO_ID, SECTION, is_disabled};
use crate::diagnose::Diagnosis;
use crate::files::Dirs;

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
    let target = Target::find(&id, &scope)?;
    if target.written.is_none() {
        let hint = format!("turn it off with `trunkline disable {id}`");
        return Err(match &target.below {
            Some((file, _)) => elsewhere(&id, file, "; `disable` turns it off here alone"),
            None => Diagnosis::new("built-in", format!("{id} is built in"), hint),
        });
    }
    let done = format!("Removed {id} from");
    changes::save(&target.dirs, &target.file, done, |json| json.remove(&id))?;
    if let Some((file, _)) = &target.below {
        output::note(format!("The {id} of {} applies again.", file.display()));
    } else if id == MEMO_ID {
        output::note(format!(
            "The built-in {id} applies again, with its usual folder."
        ));
    }
    Ok(())
}

pub fn enable(Args { id, scope }: Args) -> Outcome<()> {
    let target = Target::find(&id, &scope)?;
    let only_hides = target.written == Some(json!({"disabled": true}));
    if let Some((other, entry)) = &target.below
        && is_disabled(entry)
        && (target.written.is_none() || only_hides)
    {
        return Err(elsewhere(&id, other, ""));
    }
    if !target.written.as_ref().is_some_and(is_disabled) {
        let file = target.file.display();
        output::note(format!("{id} is already enabled; {file} is unchanged."));
        return Ok(());
    }
    let done = format!("Enabled {id} in");
    changes::save(&target.dirs, &target.file, done, |document| {
        if only_hides {
            return document.remove(&id);
        }
        document.set_key(&id, "disabled", None)?;
        document.set_key(&id, "enabled", None)
    })
}

pub fn disable(Args { id, scope }: Args) -> Outcome<()> {
    let target = Target::find(&id, &scope)?;
    if target.written.as_ref().is_some_and(is_disabled) {
        let file = target.file.display();
        output::note(format!("{id} is already disabled in {file}"));
        return Ok(());
    }
    let done = format!("Disabled {id} in");
    changes::save(
        &target.dirs,
        &target.file,
        done,
        |document| match document.get(&id) {
            Some(_) => document.set_key(&id, "disabled", Some(&json!(true))),
            // This hides the built-in, or an earlier file's entry.
            None => document.set(&id, &json!({"disabled": true}), SECTION),
        },
    )
}

struct Target {
    dirs: Dirs,
    /// The file that takes the edits.
    file: PathBuf,
    /// The entry in that file.
    written: Option<Value>,
    /// The entry that applies without that file, and where it is.
    below: Option<(PathBuf, Value)>,
}

impl Target {
    /// Expands nothing and launches nothing, so it works on a broken entry too.
    fn find(id: &str, scope: &Scope) -> Result<Self, Diagnosis> {
        let dirs = run::dirs()?;
        let sources = scope.sources(&dirs)?;
        let opened = sources.files.iter().map(|file| Document::open(file));
        let mut documents = opened.collect::<Result<Vec<_>, _>>()?;
        let entries = documents.iter().flat_map(Document::entries);
        let ids: Vec<String> = entries.map(|(id, _)| id).collect();
        let file = sources.edit_target().to_owned();
        if id != MEMO_ID && ids.iter().all(|known| known != id) {
            let distance = |known: &&String| strsim::osa_distance(known, id);
            let has = match ids.is_empty() {
                true => "no servers yet".to_owned(),
                false => ids.join(", "),
            };
            let hint = match ids.iter().min_by_key(distance) {
                Some(near) if distance(&near) <= 2 => format!("did you mean {near}?"),
                _ => format!("it has {has}; a project's own servers need --project"),
            };
            let cause = format!("there is no server named {id} in {}", file.display());
            return Err(Diagnosis::new("unknown-server", cause, hint));
        }
        let written = documents.pop().and_then(|last| last.get(id));
        let mut earlier = documents.iter().rev();
        let below = earlier.find_map(|other| Some((other.path().to_owned(), other.get(id)?)));
        Ok(Self {
            dirs,
            file,
            written,
            below,
        })
    }
}

/// For an entry that only an earlier file can change.
fn elsewhere(id: &str, file: &Path, alternative: &str) -> Diagnosis {
    let file = file.display();
    let cause = format!("{id} is set in {file}, which does not take the edits here");
    let hint =
        format!("run this without --project, or with that file as the last --config{alternative}");
    Diagnosis::new("other-file", cause, hint)
}
