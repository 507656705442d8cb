//! Asks before an entry that someone else wrote gets a secret, runs a `${cmd:…}` or lifts a guard.

use std::io::IsTerminal;
use std::path::Path;

use serde_json::Value;

use super::Outcome;
use super::output::{self, BOLD, PLAIN, Text, WARNING};
use crate::config::{self, Layers, Target};
use crate::diagnose::Diagnosis;

/// Letters by their class, but drawn as nothing.
const BLANKS: [char; 5] = ['\u{115f}', '\u{1160}', '\u{2800}', '\u{3164}', '\u{ffa0}'];

pub struct Concern {
    /// The variable, or the key's JSON pointer.
    pub subject: String,
    /// What the entry does, after the words "it".
    pub text: String,
    /// Otherwise a warning will do.
    pub needs_consent: bool,
}

/// The config before and after some entries are written to one of its files.
pub struct Review {
    before: Layers,
    after: Layers,
}

impl Review {
    pub fn new(before: Layers, entries: &[(String, Value)], file: &Path) -> Self {
        let after = before.with_entries(entries, file);
        Self { before, after }
    }

    /// None for an entry that the config has already.
    pub fn concerns(&self, id: &str, entry: &Value) -> Vec<Concern> {
        let written = |layers: &Layers| layers.get(id).map(|merged| merged.written);
        if written(&self.before) == written(&self.after) {
            return Vec::new();
        }
        variables(entry).chain(self.loosened(id)).collect()
    }

    pub fn loosened(&self, id: &str) -> Vec<Concern> {
        let keys = |layers: &Layers| Some(config::normalised(&layers.get(id)?.written));
        let new = keys(&self.after).unwrap_or_default();
        let target = Target::of(id, &new);
        let mut defaults = self.before.defaults();
        if let Some(defaults) = defaults.as_object_mut() {
            defaults.retain(|key, _| target.takes_default(key));
        }
        let baselines = [
            ("your defaults", Some(defaults), true),
            ("the entry that it replaces", keys(&self.before), false),
        ];
        let mut found: Vec<Concern> = Vec::new();
        for (whose, old, is_default) in baselines {
            let Some(old) = old else { continue };
            for subject in config::loosened(&old, &new, target) {
                let shown = |entry: &Value| {
                    (entry.pointer(&subject)).map_or("not set".to_owned(), Value::to_string)
                };
                let (key, was, is) = (subject[1..].replace('/', "."), shown(&old), shown(&new));
                let text = format!("loosens \"{key}\": {is} here, {was} in {whose}");
                if found.iter().all(|earlier| earlier.subject != subject) {
                    let needs_consent = config::needs_consent(&subject, is_default.then_some(&old));
                    found.push(Concern {
                        subject,
                        text,
                        needs_consent,
                    });
                }
            }
        }
        found
    }
}

/// One for each `${secret:…}` and `${cmd:…}`.
pub fn variables(entry: &Value) -> impl Iterator<Item = Concern> + use<> {
    // The loader normalises an entry again after it has merged it.
    let once = config::normalised(entry);
    let spellings = [entry.clone(), config::normalised(&once), once];
    let variables = spellings.iter().flat_map(config::deferred_variables);
    indexmap::IndexSet::<String>::from_iter(variables)
        .into_iter()
        .map(|subject| {
            let text = match subject.split_once(':').unwrap_or_default() {
                ("secret", name) => format!("gets your stored secret {}", Value::from(name)),
                (_, line) => format!("runs {}, and gets what that prints", Value::from(line)),
            };
            Concern {
                subject,
                text,
                needs_consent: true,
            }
        })
}

pub fn is_needed(concerns: &[Concern]) -> bool {
    concerns.iter().any(|concern| concern.needs_consent)
}

pub fn warn(id: &str, concerns: &[Concern]) {
    for concern in concerns {
        output::warn(spelled_out(&format!("{id} {}", concern.text)));
    }
}

/// Prints the entry as it is given, and then its concerns, unmasked: a mask could hide the very
/// part that does harm.
pub fn show(heading: &str, id: &str, entry: &Value, concerns: &[Concern]) {
    let mut text = Text::new(BOLD, heading);
    text.push(
        PLAIN,
        spelled_out(&format!("\n{}: {entry:#}", Value::from(id))),
    );
    for concern in concerns {
        text.push(WARNING, spelled_out(&format!("\nIt {}.", concern.text)));
    }
    text.note();
}

/// Hides only a key that is one plain word, which can hold no variable or command.
pub fn without_keys(entry: &Value) -> Value {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-.+/=%".contains(letter);
    let keys = Vec::from_iter(config::literal_keys(entry).into_iter().map(|key| key.value));
    config::rewrite_value(entry, &|_, text| {
        let plain = keys.iter().filter(|key| key.chars().all(is_plain));
        plain.fold(text.to_owned(), |text, key| text.replace(key, "[redacted]"))
    })
}

/// A piped answer is not taken: it may be part of the text, or meant for another question.
pub fn ask(question: &str, yes: bool) -> Outcome<bool> {
    if !yes && !std::io::stdin().is_terminal() {
        let cause = "this needs your consent, and there is no terminal to ask on";
        let hint = "nothing was run or saved; if you trust what is shown above, pass --yes";
        return Err(Diagnosis::usage(cause, hint));
    }
    output::confirm(question, yes)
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
