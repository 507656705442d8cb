//! From an id that the user typed to entries of the config.

use crate::config::{Config, Entry, EntryState, Server};
use crate::diagnose::Diagnosis;

pub fn usable<'a>(config: &'a Config, id: &str) -> Result<&'a Server, Diagnosis> {
    let state = config.entry(id).map(|entry| &entry.state);
    match (state, config.problems.first()) {
        (Some(EntryState::Usable(server)), _) => Ok(server),
        (Some(EntryState::Invalid(problem)), _) => Err(Diagnosis::from(problem.clone()).about(id)),
        (Some(EntryState::Disabled), _) => {
            let cause = format!("{id} is disabled");
            let hint = format!(
                "run `trunkline enable {}{}`",
                shell_words::quote(id),
                config.project_flag(id)
            );
            Err(Diagnosis::new("disabled", cause, hint))
        }
        (None, Some(problem)) => Err(problem.clone().into()),
        (None, None) => {
            let cause = format!("there is no server {id:?}");
            Err(Diagnosis::usage(cause, known_ids(config)))
        }
    }
}

/// The hint for an unknown id.
pub fn known_ids(config: &Config) -> String {
    let ids: Vec<_> = config.entries.iter().map(|entry| &*entry.id).collect();
    format!("the config has {}", ids.join(", "))
}

/// A server's id, after those of the earlier ones that have to list before its names are known.
pub fn with_earlier_unprefixed(config: &Config, id: &str) -> Vec<String> {
    let mut ids = unprefixed(config.entries.iter().take_while(|entry| entry.id != id));
    ids.push(id.to_owned());
    ids
}

pub fn unprefixed<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<String> {
    let bare = entries.filter(|entry| entry.prefix.as_deref() == Some(""));
    bare.map(|entry| entry.id.clone()).collect()
}
