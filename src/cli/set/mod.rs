//! `trunkline set`: changes keys of one entry, or of the defaults.

mod change;
mod suggestion;

use serde_json::{Value, json};

pub use self::change::Change;
use self::change::written;
pub use self::suggestion::command_for;
use super::config_files::ConfigFiles;
use super::scope::Scope;
use super::{Outcome, changes, output};
use crate::config::{
    self, Config, Document, EntryState, Layers, MEMO_ID, Merged, Problem, SECTION, Target,
    normalised,
};
use crate::diagnose::Diagnosis;
use crate::redact::Redactor;

/// What may be missing here and now, and still be there when a host starts the gateway.
const PASSING_PROBLEMS: [&str; 3] = ["unset-variable", "unset-secret", "no-workspace"];

#[derive(clap::Args)]
#[command(override_usage = "trunkline set [OPTIONS] <ID> [KEY=VALUE]...
       trunkline set [OPTIONS] --all [KEY=VALUE]...")]
#[command(after_help = "Examples:
  trunkline set --all lazy=true expose=search
  trunkline set gitlab 'disabledTools=delete_*,merge_*' callTimeoutMs=60000
  trunkline set gitlab env.GITLAB_API_URL=https://git.example.com --project
  trunkline set gitlab --unset callTimeoutMs")]
pub struct Args {
    /// The server's name, and then each change; repeat a key to make a list
    #[arg(value_name = "ID, KEY=VALUE")]
    words: Vec<String>,
    /// Change the defaults, which apply to every server that does not set the key itself
    #[arg(long)]
    all: bool,
    /// Remove this key
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    unset: Vec<String>,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args) -> Outcome<()> {
    let (id, assignments) = match args.words.split_first() {
        _ if args.all => (None, &args.words[..]),
        Some((id, rest)) if !id.contains('=') => (Some(id.as_str()), rest),
        _ => {
            let hint = "name one first, as in `trunkline set ID lazy=true`, or pass --all";
            return Err(Diagnosis::usage("no server is named", hint));
        }
    };
    let files = ConfigFiles::open(&args.scope)?;
    id.map_or(Ok(()), |id| files.check_known(id))?;
    let mut changes = Change::parse(assignments)?;
    for key in &args.unset {
        changes.push(removal(&files, id, key)?);
    }
    if changes.is_empty() {
        let hint = "give KEY=VALUE, or --unset KEY";
        return Err(Diagnosis::usage("there is nothing to set", hint));
    }
    let edit = |document: &mut Document| apply(&changes, document, id);
    let mut edited = files.target().clone();
    edit(&mut edited)?;
    check(&files, &edited, id, &changes)?;

    let names = Vec::from_iter(changes.iter().map(Change::name)).join(", ");
    let subject = id.unwrap_or("the defaults");
    if edited.text() == files.target().text() {
        let file = edited.path().display();
        output::note(format!(
            "{file} already has that for {subject}; nothing to change."
        ));
    } else {
        files.save(format!("Changed {names} of {subject} in"), edit)?;
        super::install::warn_of_other_hosts(&files.sources, &files.dirs);
    }
    note_effects(&files, &edited, id, &changes);
    Ok(())
}

/// For a server of an earlier file, this makes an overlay. One that ends up empty is removed.
pub fn apply(changes: &[Change], document: &mut Document, id: Option<&str>) -> Result<(), Problem> {
    let is_overlay = |id: &&str| {
        *id == MEMO_ID
            || document
                .get(id)
                .is_none_or(|own| config::is_overlay(id, &own))
    };
    let overlay = id.filter(is_overlay);
    if changes.iter().any(|change| change.value.is_some()) {
        match id {
            Some(id) if document.get(id).is_none() => document.set(id, &json!({}), SECTION)?,
            Some(_) => {}
            None => document.ensure_section(SECTION)?,
        }
    }
    (changes.iter()).try_for_each(|change| change.write(document, id))?;
    match overlay.filter(|id| document.get(id) == Some(json!({}))) {
        Some(id) => document.remove(id),
        None => Ok(()),
    }
}

/// A member that the entry gets from elsewhere is taken out by a `null`.
fn removal(files: &ConfigFiles, id: Option<&str>, key: &str) -> Outcome<Change> {
    let own = written(files.target(), id);
    let mut change = Change::removal(key, &own)?;
    let is_inherited = change.value_in(&normalised(&own)).is_null()
        && !change.value_in(&effective(&files.layers(), id)).is_null();
    if is_inherited && change.path.len() > 1 {
        change.value = Some(Value::Null);
    }
    Ok(change)
}

/// Refuses changes that are wrong in themselves, or would break the entry.
fn check(
    files: &ConfigFiles,
    edited: &Document,
    id: Option<&str>,
    changes: &[Change],
) -> Outcome<()> {
    let (before, after) = (files.layers(), files.layers_with(edited));
    let redactor = Redactor::default();
    output::redact_with(redactor.clone());
    let problem_of = |id: &str, merged: &Merged, warnings: &mut Vec<String>| {
        let mut config = Config::default();
        let origin = merged.origin(files.sources.origin(edited.path(), &files.dirs));
        let state = config.add_merged(id, merged, origin).state.clone();
        config.register_secrets(&redactor);
        warnings.append(&mut config.warnings);
        match state {
            EntryState::Invalid(problem) => Some(problem),
            _ => None,
        }
    };
    let subject = id.unwrap_or("defaults");
    let (mut warnings, mut passing) = (Vec::new(), None);
    for change in changes.iter().filter(|change| change.value.is_some()) {
        check_place(files, edited, id, change)?;
        // Alone, so that neither `disabled` nor another fault of the entry hides this one.
        let alone = Layers::default().with_defaults(subject, stand_in(change), edited.path());
        match problem_of(subject, &alone, &mut warnings) {
            Some(problem) if PASSING_PROBLEMS.contains(&problem.code) => passing = Some(problem),
            Some(problem) => return Err(Diagnosis::usage(problem.cause, problem.hint)),
            None => {}
        }
    }
    if let Some(id) = id {
        let [was, is] =
            [&before, &after].map(|layers| problem_of(id, &layers.get(id)?, &mut Vec::new()));
        passing = match is {
            Some(new) if was.is_none() && !PASSING_PROBLEMS.contains(&new.code) => {
                let cause = format!("{id} would no longer work: {}", new.cause);
                return Err(Diagnosis::usage(cause, new.hint));
            }
            is => is,
        };
    }
    warnings.iter().for_each(output::warn);
    passing
        .into_iter()
        .for_each(|problem| changes::warn(subject, &problem.into()));
    Ok(())
}

/// Refuses a key that would do nothing, or something else than was meant, where it would be written.
fn check_place(
    files: &ConfigFiles,
    edited: &Document,
    id: Option<&str>,
    change: &Change,
) -> Outcome<()> {
    let (key, refuse) = (change.key(), |cause, hint: &str| {
        Err(Diagnosis::usage(cause, hint))
    });
    let Some(id) = id else {
        return match config::can_be_default(key) {
            true => Ok(()),
            false => refuse(
                format!("`{key}` belongs to one server"),
                "name that server in place of --all",
            ),
        };
    };
    let own = files.target().get(id);
    let is_overlay = own.as_ref().is_none_or(|own| config::is_overlay(id, own));
    if is_overlay
        && matches!(key, "command" | "url")
        && files.below().ids().any(|other| other == id)
    {
        let cause =
            format!("with a `{key}`, this entry would replace the whole {id} of the earlier file");
        return refuse(
            cause,
            "if you mean that, use `trunkline add` with the same flags",
        );
    }
    if !Target::of(id, &effective(&files.layers_with(edited), Some(id))).uses(key) {
        let cause = format!("`{key}` does nothing for a server such as {id}");
        return refuse(
            cause,
            &format!(
                "`args`, `cwd` and the sandbox are for a command, `headers` and `auth` for a URL, and `dir` for {MEMO_ID}"
            ),
        );
    }
    let is_nested = |outer: &str| {
        own.as_ref()
            .is_some_and(|own| own[outer].get(key).is_some())
    };
    if let Some(outer) = ["transport", "command"]
        .into_iter()
        .find(|outer| is_nested(outer))
    {
        let cause = format!("{id} has `{key}` inside \"{outer}\"");
        return refuse(cause, "change it there, in an editor");
    }
    Ok(())
}

/// The smallest entry that reads this key, with the new value.
fn stand_in(change: &Change) -> Value {
    let mut entry = match change.key() {
        "url" | "headers" | "auth" | "type" => json!({"url": "https://example.com"}),
        "sandbox" => json!({"command": "program", "sandboxEnabled": true}),
        _ => json!({"command": "program"}),
    };
    let place = (change.path.iter()).fold(&mut entry, |value, key| &mut value[key]);
    *place = change.value.clone().unwrap_or_default();
    entry
}

/// Says where the outcome is not simply what was typed.
fn note_effects(files: &ConfigFiles, edited: &Document, id: Option<&str>, changes: &[Change]) {
    let (layers, old) = (
        files.layers_with(edited),
        normalised(&written(files.target(), id)),
    );
    let now = effective(&layers, id);
    let in_project = files
        .with_project(edited)
        .map(|layers| effective(&layers, id));
    for change in changes {
        let (name, value) = (change.name(), change.value_in(&now));
        let mut dropped = change
            .value_in(&old)
            .as_array()
            .cloned()
            .unwrap_or_default();
        dropped.retain(|item| !value.as_array().is_some_and(|list| list.contains(item)));
        let denies = name.starts_with("sandbox.") && name.contains(".den");
        let adds_up = crate::config::ADDED_KEYS.contains(&name.as_str());
        if (denies || adds_up) && !dropped.is_empty() {
            output::note(format!("{name} no longer has {}.", Value::from(dropped)));
        }
        if change.value.as_ref().is_none_or(Value::is_null) && !value.is_null() {
            output::note(format!(
                "{name} is still set, by the defaults or an earlier file."
            ));
        } else if adds_up && change.value.as_ref().is_some_and(|own| own != value) {
            output::note(format!(
                "With the defaults and the earlier files, {name} is {value}."
            ));
        }
        if id.is_none() && name == "sandboxEnabled" && *value == true {
            output::note(format!(
                "Remote servers and {MEMO_ID} start no program, and get no sandbox."
            ));
        }
        if id.is_none() {
            let has_own = |id: &&str| {
                let mut keys = layers.get(id).into_iter().flat_map(|entry| entry.keys);
                keys.any(|key| key.name == name && !key.is_default)
                    && !(adds_up && value.is_array())
                    && !value.is_object()
            };
            let own = Vec::from_iter(layers.ids().filter(has_own));
            if change.value.is_some() && !own.is_empty() {
                output::note(format!("These keep their own {name}: {}.", own.join(", ")));
            }
        }
        if in_project
            .as_ref()
            .is_some_and(|there| change.value_in(there) != value)
        {
            output::note(format!(
                "This project has its own {name}; to change that, add --project."
            ));
        }
    }
}

/// An entry with all that it gets from elsewhere, or with None the defaults of all files.
fn effective(layers: &Layers, id: Option<&str>) -> Value {
    match id {
        Some(id) => normalised(&layers.get(id).unwrap_or_default().written),
        None => layers.defaults(),
    }
}
