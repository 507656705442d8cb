//! Moves the keys that entries spell out into the secret store.
//!
//! The store is written and read back before any file changes, and each file changes in one step.
//! So a failure loses nothing, and `secret move` finishes the work.

mod cached_lists;
pub mod commands;
mod store;
mod sweep;

use std::io::{self, IsTerminal};

use serde_json::Value;

pub use self::cached_lists::carry_over_lists;
use self::store::Key;
pub use self::sweep::{sweep, sweep_after_host_edit};
use super::scope::Scope;
use super::{Outcome, output};
use crate::config::{Sources, StoredValues};
use crate::files::Dirs;
use crate::hosts;

#[derive(clap::Args, Clone, Copy)]
pub struct MoveFlags {
    /// Move the keys that an entry spells out into the secret store [default: ask at a terminal]
    #[arg(long)]
    move_secrets: bool,
    /// Leave them in the config, and do not ask
    #[arg(long, conflicts_with = "move_secrets")]
    no_move_secrets: bool,
}

/// Stores the entries' keys if the user wants that, and returns them. `yes` only silences the
/// question, since scripts that pass it have not asked for a move.
pub fn offer<'a>(
    (flags, yes): (MoveFlags, bool),
    entries: impl IntoIterator<Item = (&'a str, &'a Value)>,
    (scope, sources, dirs): (&Scope, &Sources, &Dirs),
) -> Outcome<StoredValues> {
    let keys = Key::all_in(entries);
    if keys.is_empty() || flags.no_move_secrets {
        return Ok(StoredValues::default());
    }
    if hosts::is_hosts_own(sources.edit_target(), sources) {
        output::warn(
            "keys stay in plain text in a host's own file, where ${secret:…} means nothing",
        );
        return Ok(StoredValues::default());
    }
    if !flags.move_secrets {
        output::note("In plain text:");
        (keys.iter()).for_each(|key| output::note(format_args!("  {key}")));
        let can_ask = !yes && io::stdin().is_terminal() && io::stderr().is_terminal();
        let question = "Move into the secret store, and keep out of the config and its backups?";
        if !(can_ask && output::confirm(question, false).unwrap_or(false)) {
            let ids = indexmap::IndexSet::<&str>::from_iter(keys.iter().map(|key| &*key.id));
            let command = command(&Vec::from_iter(ids), scope);
            output::note(format!("To move into the secret store later: {command}"));
            return Ok(StoredValues::default());
        }
    }
    store::put(&keys, sources, dirs).map_err(|mut failure| {
        failure.hint += "; nothing else was saved, and --no-move-secrets does without the store";
        failure
    })
}

/// The command line that moves these servers' keys.
pub fn command(ids: &[&str], scope: &Scope) -> String {
    let mut words = Vec::from_iter(["trunkline", "secret", "move"].map(String::from));
    let configs = scope.config.iter().map(|file| ("--config", file));
    for (flag, path) in configs.chain(scope.workspace.iter().map(|it| ("--workspace", it))) {
        words.extend([flag.to_owned(), path.to_string_lossy().into_owned()]);
    }
    words.extend(scope.project.then(|| "--project".to_owned()));
    words.extend((ids.iter().any(|id| id.starts_with('-'))).then(|| "--".to_owned()));
    shell_words::join(words.iter().map(String::as_str).chain(ids.iter().copied()))
}
