//! Masks secrets before anything is written.
//!
//! [`Redactor`] collects the config's secrets; [`Rules`] is a snapshot of them. Most text
//! holds nothing to mask, so one cheap pass (`prefilter`) decides whether the rest runs at all.

mod assignments;
mod decode;
mod flags;
mod json;
mod key_spans;
mod learn;
mod mask;
mod names;
mod prefilter;
mod private_keys;
mod references;
mod rules;
mod stand_ins;
mod terminal;
#[cfg(test)]
mod tests;
mod token_formats;
mod values;
mod words;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use regex::bytes::Regex;

pub use key_spans::{is_distinctive, key_finder, key_spans};
use mask::Tag;
pub use mask::placeholders;
pub use names::is_secret_name;
pub use private_keys::PrivateKeys;
pub use references::References;
pub use rules::Rules;
pub use stand_ins::is_sample_value;
pub use terminal::printable;

/// A shorter value would be found in every message. It is still masked under a secret-like key.
const MIN_SECRET_BYTES: usize = 4;
/// Enough of any token or assignment to recognise it.
const MIN_LOOKAHEAD: usize = 1024;
/// How many times longer escaping can make a secret: `<` becomes `\\u003c`.
const MAX_EXPANSION: usize = 8;

/// The secrets of one run. Clones share them.
#[derive(Clone, Default)]
pub struct Redactor {
    known: Arc<Mutex<KnownSecrets>>,
    longest_secret: Arc<AtomicUsize>,
}

#[derive(Default)]
struct KnownSecrets {
    encodings: BTreeMap<Vec<u8>, Tag>,
    /// The encodings that are masked even if they are a common word.
    stored: BTreeSet<Vec<u8>>,
    /// Texts that stay readable, even if a secret is all or part of one.
    names: BTreeSet<Vec<u8>>,
    patterns: Vec<Regex>,
    /// Built on first use, and dropped whenever a secret, name or pattern is added.
    rules: Option<Arc<Rules>>,
}

impl Redactor {
    /// Masks this value from now on, in any encoding.
    pub fn learn_secret(&self, secret: &str) {
        let secret = secret.trim();
        if secret.len() < MIN_SECRET_BYTES || stand_ins::stands_for_a_value(secret.as_bytes()) {
            return;
        }
        let tag = Tag::of(secret.as_bytes());
        let mut encodings = vec![secret.into(), secret.replace(' ', "+").into_bytes()];
        // Private keys are often set with a literal `\n`, which the server then decodes.
        encodings.extend(decode::backslashes(secret.as_bytes()).map(|decoded| decoded.bytes));
        let mut known = self.known();
        for encoding in encodings {
            // Stderr is masked a line at a time, so each long line has to be known alone.
            let lines = encoding.split(|&byte| byte == b'\n');
            let long_lines = lines
                .map(<[u8]>::trim_ascii)
                .filter(|line| line.len() >= 16);
            for form in long_lines.chain([&encoding[..]]) {
                if form.len() >= MIN_SECRET_BYTES && !known.encodings.contains_key(form) {
                    known.encodings.insert(form.to_vec(), tag);
                    known.rules = None;
                }
            }
        }
        self.longest_secret.fetch_max(secret.len(), Relaxed);
    }

    /// A value that the user has declared a secret, so it is one however short or ordinary.
    pub fn learn_stored(&self, secret: &str) {
        let secret = secret.trim();
        self.learn_secret(secret);
        self.learn_variable("secret", secret);
        let mut known = self.known();
        if !secret.is_empty() && known.stored.insert(secret.into()) {
            (known.encodings).insert(secret.into(), Tag::of(secret.as_bytes()));
            known.rules = None;
        }
    }

    /// A server's id or prefix. A secret in it is masked only where a password would stand.
    pub fn learn_name(&self, name: &str) {
        let mut known = self.known();
        if known.names.insert(name.into()) {
            known.rules = None;
        }
    }

    /// The same for names that a server chooses, which cannot unmask a strong secret.
    pub fn learn_tool_names<'a>(&self, names: impl Iterator<Item = &'a str>) {
        let rules = self.rules();
        for name in names {
            for span in rules.find(name.as_bytes()) {
                let secret = name.get(span.range);
                if let Some(word) = secret.filter(|word| words::could_be_in_name(word.as_bytes())) {
                    self.learn_name(word);
                }
            }
        }
    }

    /// Masks every match of the user's regex, or its first group if it has one.
    pub fn learn_pattern(&self, pattern: &str) -> Result<(), regex::Error> {
        let mut known = self.known();
        if known.patterns.iter().all(|old| old.as_str() != pattern) {
            known.patterns.push(Regex::new(pattern)?);
            known.rules = None;
        }
        Ok(())
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.rules().text(text)
    }

    /// Masks inside the strings of a JSON text, which stays valid and otherwise byte for byte.
    pub fn json<'a>(&self, json: &'a str) -> Cow<'a, str> {
        self.rules().json(json)
    }

    /// A snapshot, for masking many texts without taking a lock for each.
    pub fn rules(&self) -> Arc<Rules> {
        let known = &mut *self.known();
        let build = || {
            Arc::new(Rules::new(
                &known.encodings,
                &known.stored,
                &known.names,
                &known.patterns,
            ))
        };
        Arc::clone(known.rules.get_or_insert_with(build))
    }

    /// How many bytes past a cut must be seen to recognise a secret that lies across it.
    pub fn lookahead(&self) -> usize {
        MIN_LOOKAHEAD + MAX_EXPANSION * self.longest_secret.load(Relaxed)
    }

    fn known(&self) -> MutexGuard<'_, KnownSecrets> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
