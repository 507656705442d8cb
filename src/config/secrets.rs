//! Registers with the redactor every value of an entry that could be a secret.

use serde_json::Value;

use super::Object;
use super::parse::fields::scalar;
use super::parse::keys::{HEADER_VARIABLES, is_launchable, normalise};
use crate::redact::{Redactor, is_secret_name};

/// The expanded entries and the variables behind them, also of disabled and invalid ones.
#[derive(Clone, Default)]
pub struct Secrets {
    entries: Vec<Object>,
    variables: Vec<(String, String)>,
    stored: Vec<String>,
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Secrets")
    }
}

impl Secrets {
    pub(super) fn add(&mut self, entry: Object, variables: impl Iterator<Item = (String, String)>) {
        self.entries.push(entry);
        self.variables.extend(variables);
    }

    pub(super) fn add_stored(&mut self, values: Vec<String>) {
        self.stored.extend(values);
    }

    pub(super) fn register(&self, redactor: &Redactor) {
        (self.stored.iter()).for_each(|value| redactor.learn_stored(value));
        for (name, value) in &self.variables {
            redactor.learn_variable(name, value);
        }
        for entry in &self.entries {
            register_entry(redactor, entry);
        }
    }
}

/// For a host's whole file, or the part under `key`: its servers, wherever they are, and the keys
/// among its other settings.
pub fn register_settings(redactor: &Redactor, key: &str, value: &Value) {
    let holds_values = matches!(key, "env" | "environment") || key.ends_with("headers");
    let is_in_a_name = |letter: char| letter.is_ascii_uppercase() || letter == '_';
    match value {
        // Codex names variables in these, and messages have to show their names.
        _ if key == HEADER_VARIABLES => {}
        Value::String(text) if text.chars().all(is_in_a_name) => {}
        Value::Object(members) if is_launchable(value) => {
            redactor.learn_name(key);
            register_entry(redactor, &normalise(members, &mut Vec::new()));
        }
        Value::Object(members) if !holds_values => {
            (members.iter()).for_each(|(key, value)| register_settings(redactor, key, value))
        }
        Value::Array(items) => {
            (items.iter()).for_each(|item| register_settings(redactor, key, item))
        }
        _ => register_key(redactor, key, value),
    }
}

fn register_entry(redactor: &Redactor, entry: &Object) {
    for (key, value) in entry {
        register_key(redactor, key, value);
    }
    // What a flag means can depend on the program.
    if let (Some(command), Some(Value::Array(args))) = (entry.get("command"), entry.get("args")) {
        let words = [command].into_iter().chain(args).filter_map(scalar);
        redactor.learn_arguments(&Vec::from_iter(words));
    }
}

/// Unknown and misspelled keys count too, since transcripts hold the entry as it was written.
fn register_key(redactor: &Redactor, key: &str, value: &Value) {
    let holds_words = matches!(key, "command" | "args" | "env" | "headers");
    match value {
        Value::Object(names) if key == "rename" => {
            for (original, exposed) in names {
                redactor.learn_name(original);
                redactor.learn_name(exposed.as_str().unwrap_or_default());
            }
        }
        Value::String(prefix) if key == "prefix" => redactor.learn_name(prefix),
        Value::Object(members) => {
            for (name, member) in members {
                match scalar(member) {
                    Some(text) if key == "headers" => redactor.learn_header(name, &text),
                    Some(text) if key == "auth" && !is_secret_name(name) => {
                        redactor.learn_url(&text)
                    }
                    Some(text) => redactor.learn_variable(name, &text),
                    None => register_key(redactor, name, member),
                }
            }
        }
        Value::Array(items) if holds_words || key.to_lowercase().starts_with("arg") => {
            redactor.learn_arguments(&items.iter().filter_map(scalar).collect::<Vec<_>>());
        }
        Value::Array(items) => items
            .iter()
            .for_each(|item| register_key(redactor, key, item)),
        Value::String(line) if holds_words => {
            let by_space = |_| line.split_whitespace().map(str::to_owned).collect();
            redactor.learn_arguments(&shell_words::split(line).unwrap_or_else(by_space));
        }
        Value::String(text) if key == "url" || text.contains("://") => redactor.learn_url(text),
        Value::String(text) if is_secret_name(key) => redactor.learn_variable(key, text),
        _ => {}
    }
}
