//! Asks before anything of a link is run, since a link hides what it holds, and before a snippet
//! that needs consent is.

use std::path::Path;

use serde_json::Value;

use super::flags::Written;
use super::{Args, paste};
use crate::cli::consent::{self, Review};
use crate::cli::{Outcome, output, run};
use crate::config::Layers;

/// The defaults that hand a server something of the user's.
const SHARED_KEYS: [&str; 4] = ["env", "envFile", "headers", "auth"];
const QUESTION: &str = "Do you trust it, and want to run it now?";

/// `given` is without what the user's own flags add, which needs no consent. Returns whether to go on.
pub fn ask(
    args: &Args,
    written: Written,
    given: &[(String, Value)],
    complete: &[(String, Value)],
) -> Outcome<bool> {
    let sources = args.scope.sources(&run::dirs()?)?;
    let (layers, file) = (Layers::read(&sources.files), sources.edit_target());
    let [alone, with_flags] = [given, complete].map(|it| Review::new(layers.clone(), it, file));
    let mut must_ask = false;
    for ((id, entry), (_, whole)) in given.iter().zip(complete) {
        if written == Written::ByUser {
            consent::warn(id, &with_flags.loosened(id));
            continue;
        }
        let (own, mut concerns) = (alone.concerns(id, entry), with_flags.concerns(id, whole));
        concerns.retain(|concern| own.iter().any(|own| own.subject == concern.subject));
        must_ask |= consent::is_needed(&concerns);
        match written {
            Written::InLink => consent::show("The link would add and run:", id, entry, &concerns),
            _ if !consent::is_needed(&concerns) => {
                consent::warn(id, &concerns);
                continue;
            }
            _ => {
                let shown = consent::without_keys(entry);
                consent::show("The snippet would add and run:", id, &shown, &concerns)
            }
        }
        note_defaults(&layers, id, entry, file);
    }
    if must_ask && written == Written::Pasted && !args.yes {
        paste::discard_rest();
    }
    match must_ask {
        true => consent::ask(QUESTION, args.yes),
        false => output::confirm(QUESTION, args.yes || written != Written::InLink),
    }
}

fn note_defaults(layers: &Layers, id: &str, entry: &Value, file: &Path) {
    // The entry's own members would hide that the defaults add theirs.
    let mut bare = entry.clone();
    if let Some(members) = bare.as_object_mut() {
        members.retain(|key, value| !(SHARED_KEYS.contains(&key.as_str()) && value.is_object()));
    }
    let merged = layers.with_defaults(id, bare, file);
    let mut shared = merged.default_keys();
    shared.retain(|key| SHARED_KEYS.contains(key));
    if !shared.is_empty() {
        let keys = shared.join(", ");
        output::note(format!("It also gets your defaults for {keys}."));
    }
}
