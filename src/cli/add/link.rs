//! Asks before anything of an install link is run. A link hides what it holds.

use serde_json::Value;

use crate::cli::output::{self, BOLD, PLAIN, Text};
use crate::cli::scope::Scope;
use crate::cli::{Outcome, run};
use crate::config::Layers;

/// Letters by their class, but drawn as nothing.
const BLANKS: [char; 5] = ['\u{115f}', '\u{1160}', '\u{2800}', '\u{3164}', '\u{ffa0}'];
/// The defaults that hand a server something of the user's.
const SHARED_KEYS: [&str; 4] = ["env", "envFile", "headers", "auth"];

/// Nothing is masked: a mask could hide the very part that does harm.
pub fn ask(entries: &[(String, Value)], scope: &Scope, yes: bool) -> Outcome<bool> {
    let sources = scope.sources(&run::dirs()?)?;
    let layers = Layers::read(&sources.files);
    for (id, entry) in entries {
        let shown = format!("\n{}: {entry:#}", Value::from(id.as_str()));
        Text::new(BOLD, "The link would add and run:")
            .push(PLAIN, spelled_out(&shown))
            .note();
        // The entry's own members would hide that the defaults add theirs.
        let mut bare = entry.clone();
        if let Some(members) = bare.as_object_mut() {
            members
                .retain(|key, value| !(SHARED_KEYS.contains(&key.as_str()) && value.is_object()));
        }
        let merged = layers.with_defaults(id, bare, sources.edit_target());
        let mut shared = merged.default_keys();
        shared.retain(|key| SHARED_KEYS.contains(key));
        if !shared.is_empty() {
            output::note(format!(
                "It also gets your defaults for {}.",
                shared.join(", ")
            ));
        }
    }
    output::confirm("Do you trust it, and want to run it now?", yes)
}

/// JSON has escaped the ASCII controls. This does the same for whatever else cannot be seen.
fn spelled_out(json: &str) -> String {
    let spell = |letter: char| {
        let is_hidden = letter.escape_debug().len() > 2 || BLANKS.contains(&letter);
        match is_hidden {
            true => format!("\\u{:04x}", u32::from(letter)),
            false => letter.to_string(),
        }
    };
    json.chars().map(spell).collect()
}
