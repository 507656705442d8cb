//! Masks secrets before anything is written.
//!
//! [`Redactor`] collects the config's secrets; [`Rules`] is what it knows at one moment. Most text
//! holds nothing to mask, so one cheap pass (`prefilter`) decides whether the rest runs at all.

mod assignments;
mod decode;
mod incremental;
mod json;
mod learn;
mod mask;
mod names;
mod prefilter;
mod rules;
mod terminal;
#[cfg(test)]
mod tests;
mod token_formats;
mod values;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use regex::bytes::Regex;

pub use incremental::Sequence;
use mask::Tag;
pub use mask::placeholders;
pub use names::is_secret_name;
pub use rules::Rules;
pub use terminal::printable;

/// A shorter value would be found in every message. It is still masked under a secret-like key.
const SHORTEST_SECRET: usize = 4;
/// Enough of any token shape or assignment to recognise it.
const LEAST_REACH: usize = 1024;
/// How many times longer escaping can make a secret: `<` becomes `\\u003c`.
const WORST_EXPANSION: usize = 8;

/// Knows the secrets of one run. Clones share what they learn.
#[derive(Clone, Default)]
pub struct Redactor(Arc<Shared>);

#[derive(Default)]
struct Shared {
    knowledge: Mutex<Knowledge>,
    longest_secret: AtomicUsize,
}

#[derive(Default)]
struct Knowledge {
    spellings: BTreeMap<Vec<u8>, Tag>,
    patterns: Vec<Regex>,
    /// Built on first use, and dropped whenever something new is learnt.
    rules: Option<Arc<Rules>>,
}

impl Redactor {
    /// Masks this value from now on, wherever and however it is spelled.
    pub fn learn_secret(&self, secret: &str) {
        let secret = secret.trim();
        if secret.len() < SHORTEST_SECRET {
            return;
        }
        let tag = Tag::of(secret.as_bytes());
        let mut spellings = vec![secret.into(), secret.replace(' ', "+").into_bytes()];
        // Private keys are often set with a literal `\n`, which the server then decodes.
        spellings.extend(decode::backslashes(secret.as_bytes()).map(|decoded| decoded.bytes));
        let mut knowledge = self.knowledge();
        for spelling in spellings {
            // Stderr is masked a line at a time, so each long line has to be known alone.
            let lines = spelling.split(|&byte| byte == b'\n');
            for line in lines
                .map(<[u8]>::trim_ascii)
                .filter(|line| line.len() >= 16)
            {
                knowledge.add(line, tag);
            }
            if spelling.len() >= SHORTEST_SECRET {
                knowledge.add(&spelling, tag);
            }
        }
        self.0
            .longest_secret
            .fetch_max(secret.len(), Ordering::Relaxed);
    }

    /// Masks every match of the user's regex, or its first group if it has one.
    pub fn learn_pattern(&self, pattern: &str) -> Result<(), regex::Error> {
        let mut knowledge = self.knowledge();
        if knowledge.patterns.iter().all(|old| old.as_str() != pattern) {
            knowledge.patterns.push(Regex::new(pattern)?);
            knowledge.rules = None;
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

    /// What is known now, for masking many texts without taking a lock for each.
    pub fn rules(&self) -> Arc<Rules> {
        let mut knowledge = self.knowledge();
        let Knowledge {
            spellings,
            patterns,
            rules,
        } = &mut *knowledge;
        Arc::clone(rules.get_or_insert_with(|| Arc::new(Rules::new(spellings, patterns))))
    }

    /// How many bytes past a cut must be seen to recognise a secret that lies across it.
    pub fn lookahead(&self) -> usize {
        LEAST_REACH + WORST_EXPANSION * self.0.longest_secret.load(Ordering::Relaxed)
    }

    fn knowledge(&self) -> MutexGuard<'_, Knowledge> {
        self.0
            .knowledge
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl Knowledge {
    fn add(&mut self, spelling: &[u8], tag: Tag) {
        if !self.spellings.contains_key(spelling) {
            self.spellings.insert(spelling.to_vec(), tag);
            self.rules = None;
        }
    }
}
