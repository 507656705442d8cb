//! Masks one record for publication, and removes its body if that is private.

use std::sync::Arc;

use crate::redact::{Redactor, Rules};
use crate::report::home::Home;
use crate::transcript::{Record, outline};
use crate::wire::{Json, Splice, quote};

/// The format's own fields, which a user's pattern for numbers or names must not mask.
const UNMASKED_FIELDS: [&str; 6] = ["time", "type", "server", "call", "ms", "bytes"];

pub struct Scrubber {
    rules: Arc<Rules>,
    home: Home,
}

impl Scrubber {
    pub fn new(redactor: &Redactor) -> Self {
        Self {
            rules: redactor.rules(),
            home: Home::of_user(),
        }
    }

    pub fn record(&self, record: &Record, is_private: bool) -> String {
        let mut edits = Splice::new(record.line());
        for (key, value) in record.json().members() {
            if is_private && key.is("head") {
                edits.remove_member(key, value);
            } else if is_private && key.is("msg") {
                edits.replace(value, self.json(&outline(value.raw()).json));
                edits.set(record.json(), "cut", "true");
            } else if !UNMASKED_FIELDS.iter().any(|name| key.is(name)) {
                edits.replace(value, self.json(value.raw()));
            }
        }
        edits.finish()
    }

    pub fn text(&self, text: &str) -> String {
        Json::parse(&self.json(&quote(text)))
            .and_then(Json::as_str)
            .unwrap_or_default()
            .into()
    }

    fn json(&self, json: &str) -> String {
        self.home.shorten(&self.rules.json(json)).into()
    }
}
