//! Swaps stored secrets' values for `${secret:NAME}` in a file's strings, and back.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::literal_keys::keys_in;
use super::parse::keys::{SERVER_KEYS, normalised};
use super::parse::template::{
    PLAIN_TILDE, deferred_variables, secret_names, starts_at_home, visit_strings,
};
use super::resolve::deferred::LAUNCH_KEYS;
use super::{Document, Layers, Problem, SecretStore, rewrite_value};
use crate::redact::is_distinctive;

/// A key this long is itself even with letters beside it.
const LONG_KEY_BYTES: usize = 16;

/// Names and values, the longest value first. It has no `Debug`.
#[derive(Clone, Default)]
pub struct StoredValues(Vec<(String, String)>);

impl FromIterator<(String, String)> for StoredValues {
    fn from_iter<All: IntoIterator<Item = (String, String)>>(all: All) -> Self {
        let mut all = Vec::from_iter(all);
        all.sort_by_key(|(_, value)| Reverse(value.len()));
        Self(all)
    }
}

impl StoredValues {
    /// Those of these names that are stored. It may ask the keychain.
    pub fn read(
        store: &SecretStore,
        names: impl IntoIterator<Item = String>,
    ) -> Result<Self, Problem> {
        let read = |name: String| Ok(store.get(&name)?.map(|value| (name, value)));
        let names = BTreeSet::from_iter(names).into_iter();
        names.map(read).filter_map(Result::transpose).collect()
    }

    /// An entry of ours with its secrets' values. It may ask the keychain.
    pub fn fill_entry(store: &SecretStore, entry: &Value) -> Result<Value, Problem> {
        let values = Self::read(store, secret_names(entry))?;
        Ok(rewrite_value(entry, &|name, text| {
            values.put_escaped_values(name, text)
        }))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    pub fn only(&self, names: &[String]) -> Self {
        let named = self.0.iter().filter(|(name, _)| names.contains(name));
        Self(named.cloned().collect())
    }

    /// False if no escaping could hide a value in this file. It spares a large one the full search.
    pub fn may_be_in(&self, file: &str) -> bool {
        self.iter().any(|(_, value)| {
            let runs = value.split(|letter: char| !letter.is_ascii_alphanumeric());
            file.contains(runs.max_by_key(|run| run.len()).unwrap_or_default())
        })
    }

    /// A text stays if it is also where no secret can be, or that entry would stop working.
    pub fn put_references_in(&self, ours: &mut Document) -> Result<(), Problem> {
        let entries = ours.entries().into_iter().map(|(_, entry)| entry);
        let entries = entries.chain([Layers::of([&*ours]).defaults()]);
        let plain = BTreeSet::from_iter(entries.flat_map(|entry| texts_without_secrets(&entry)));
        ours.rewrite_strings(&|name, text| match plain.contains(text) {
            true => text.to_owned(),
            false => self.put_references(name, text),
        })
    }

    /// A [`super::Rewrite`]. A value that could be a word goes only from where a key stands.
    pub fn put_references(&self, name: Option<&str>, text: &str) -> String {
        let mut edits: Vec<(Range<usize>, &str)> = Vec::new();
        for (secret, value) in self.iter().filter(|(_, value)| !value.is_empty()) {
            let mut spellings = vec![value.replace("${", "$${"), value.to_owned()];
            if name.is_none() {
                let quoted = Value::from(value).to_string();
                spellings.push(quoted[1..quoted.len() - 1].to_owned());
            }
            let found = spellings.iter().flat_map(|it| text.match_indices(&**it));
            let is_key = || {
                keys_in(name.unwrap_or_default(), text)
                    .iter()
                    .any(|key| key == value)
            };
            for range in found.map(|(start, found)| start..start + found.len()) {
                let is_apart = |(other, _): &(Range<usize>, _)| {
                    other.end <= range.start || range.end <= other.start
                };
                let is_whole = value.len() >= LONG_KEY_BYTES || is_whole_word(text, &range);
                if edits.iter().all(is_apart)
                    && is_whole
                    && can_hold_reference(&text[..range.start])
                    && (is_distinctive(value) || is_key())
                {
                    edits.push((range, secret));
                }
            }
        }
        edits.sort_by_key(|(range, _)| Reverse(range.start));
        let mut text = text.to_owned();
        for (range, secret) in edits {
            text.replace_range(range, &format!("${{secret:{secret}}}"));
        }
        text
    }

    /// A [`super::Rewrite`] for a host's file. Comments, and secrets that are not here, stay.
    pub fn put_values(&self, name: Option<&str>, text: &str) -> String {
        self.fill(name, text, |value, _| value.to_owned())
    }

    /// The same for a file of ours, where nothing in a value may read as a variable.
    pub fn put_escaped_values(&self, name: Option<&str>, text: &str) -> String {
        self.fill(name, text, |value, is_first| {
            let escaped = value.replace("${", "$${");
            match is_first && starts_at_home(value) {
                true => escaped.replacen('~', PLAIN_TILDE, 1),
                false => escaped,
            }
        })
    }

    fn fill(&self, name: Option<&str>, text: &str, spell: fn(&str, bool) -> String) -> String {
        static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(\$?)\$\{secret:([^{}:]+)(?::-((?:[^{}]|\{[^{}]*\})*))?\}";
            Regex::new(pattern).expect("the pattern is valid")
        });
        let replace = |found: &Captures| {
            let stored = self.iter().find(|(secret, _)| *secret == &found[2]);
            match (stored, found.get(3)) {
                _ if name.is_none() || !found[1].is_empty() => found[0].to_owned(),
                (Some((_, value)), _) => spell(value, found.get_match().start() == 0),
                (None, Some(default)) => self.fill(name, default.as_str(), spell),
                (None, None) => found[0].to_owned(),
            }
        };
        REFERENCE.replace_all(text, replace).into_owned()
    }
}

/// Those of the keys that take no secret, and of the variables that such a key or a `${cmd:…}` uses.
fn texts_without_secrets(entry: &Value) -> Vec<String> {
    let (mut entry, mut texts) = (normalised(entry), Vec::new());
    for key in SERVER_KEYS.iter().filter(|key| !LAUNCH_KEYS.contains(key)) {
        if let Some(value) = entry.get_mut(*key) {
            visit_strings(value, &mut |text| texts.push(text.clone()));
        }
    }
    let users = [texts.concat(), deferred_variables(&entry).concat()].concat();
    let users = users.replace("${env:", "${").replace(":-", "}");
    let env = entry["env"].as_object().into_iter().flatten();
    let used = env.filter(|(name, _)| users.contains(&format!("${{{name}}}")));
    texts.extend(used.filter_map(|(_, value)| Some(value.as_str()?.to_owned())));
    texts
}

/// `-pPASSWORD` is two words.
fn is_whole_word(text: &str, range: &Range<usize>) -> bool {
    let (before, after) = (&text[..range.start], &text[range.end..]);
    let is_in_word = |letter: char| letter.is_ascii_alphanumeric();
    (!before.ends_with(is_in_word) || before.ends_with("-p")) && !after.starts_with(is_in_word)
}

/// Not after a `$`, which would escape it, nor inside a variable but for its default.
fn can_hold_reference(before: &str) -> bool {
    let is_in_variable = before.rsplit_once("${").is_some_and(|(earlier, inside)| {
        !earlier.ends_with('$') && !inside.contains('}') && !inside.contains(":-")
    });
    !before.ends_with('$') && !is_in_variable
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values() -> StoredValues {
        let all = [
            ("short", "Tok3n-1x"),
            ("long", "Tok3n-1x-more"),
            ("word", "tiger"),
            ("odd", "a1${b}\"Cd"),
        ];
        StoredValues::from_iter(all.map(|(name, value)| (name.into(), value.into())))
    }

    #[test]
    fn a_reference_takes_a_values_place_only_where_it_means_the_same() {
        for (name, text, expected) in [
            (
                "A",
                "Tok3n-1x-more Tok3n-1x",
                "${secret:long} ${secret:short}",
            ),
            ("A", "${B:-Tok3n-1x}", "${B:-${secret:short}}"),
            ("PASSWORD", "tiger", "${secret:word}"),
            ("DB", "pg://me:tiger@db", "pg://me:${secret:word}@db"),
            ("A", "a1$${b}\"Cd", "${secret:odd}"),
        ] {
            let found = values().put_references(Some(name), text);
            assert_eq!(found, expected);
            assert_eq!(values().put_escaped_values(Some(name), &found), text);
        }
        for same in [
            "tiger",
            "Tok3n-1x0",
            "$Tok3n-1x",
            "${Tok3n-1x}",
            "$${secret:word}",
        ] {
            assert_eq!(values().put_references(Some("ANIMAL"), same), same);
            assert_eq!(values().put_values(Some("ANIMAL"), same), same);
        }
    }

    #[test]
    fn a_comment_loses_its_key_and_does_not_get_it_back() {
        let comment = values().put_references(None, r#"// "K": "a1${b}\"Cd""#);
        assert_eq!(comment, r#"// "K": "${secret:odd}""#);
        assert_eq!(values().put_values(None, &comment), comment);
    }
}
