//! Hands the redactor every place of an entry where a secret could be.

use serde_json::Value;

use super::parse::fields::scalar;
use super::{Config, Object};
use crate::redact::{Redactor, is_secret_name};

/// The expanded entries and the variables behind them, also of disabled and invalid ones.
#[derive(Clone, Default)]
pub struct Secrets {
    pub(super) entries: Vec<Object>,
    pub(super) variables: Vec<(String, String)>,
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Secrets")
    }
}

impl Config {
    /// Tells the redactor the secrets of every entry, and the user's patterns.
    pub fn teach(&self, redactor: &Redactor) {
        for (name, value) in &self.secrets.variables {
            redactor.learn_variable(name, value);
        }
        for (key, value) in self.secrets.entries.iter().flatten() {
            teach_key(redactor, key, value);
        }
        for pattern in &self.settings.redact_patterns {
            // Loading has already dropped those that do not compile.
            let _ = redactor.learn_pattern(pattern);
        }
    }
}

/// Unknown and misspelled keys count too, since transcripts hold the entry as it was written.
fn teach_key(redactor: &Redactor, key: &str, value: &Value) {
    match value {
        Value::Object(_) if key == "rename" => {}
        Value::Object(members) => {
            for (name, member) in members {
                match scalar(member) {
                    Some(text) if key == "headers" => redactor.learn_header(name, &text),
                    Some(text) if key == "auth" && !is_secret_name(name) => {
                        redactor.learn_url(&text)
                    }
                    Some(text) => redactor.learn_variable(name, &text),
                    None => teach_key(redactor, name, member),
                }
            }
        }
        Value::Array(items)
            if key.to_lowercase().starts_with("arg")
                || ["command", "env", "headers"].contains(&key) =>
        {
            redactor.learn_arguments(&items.iter().filter_map(scalar).collect::<Vec<_>>());
        }
        Value::Array(items) => items.iter().for_each(|item| teach_key(redactor, key, item)),
        Value::String(line) if ["command", "args", "env", "headers"].contains(&key) => {
            let by_space = |_| line.split_whitespace().map(str::to_owned).collect();
            redactor.learn_arguments(&shell_words::split(line).unwrap_or_else(by_space));
        }
        Value::String(text) if key == "url" || text.contains("://") => redactor.learn_url(text),
        Value::String(text) if is_secret_name(key) => redactor.learn_variable(key, text),
        _ => {}
    }
}
