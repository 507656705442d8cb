//! Gives each key a name in the store.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::sweep::config_files;
use crate::cli::{Outcome, output};
use crate::config::{self, Document, LiteralKey, SecretStore, Sources, StoredValues};
use crate::diagnose::Diagnosis;
use crate::files::{self, Dirs};

const MAX_NAME_LETTERS: usize = 48;

/// It displays as its place.
pub struct Key {
    pub id: String,
    literal: LiteralKey,
}

impl Key {
    pub fn all_in<'a>(entries: impl IntoIterator<Item = (&'a str, &'a Value)>) -> Vec<Self> {
        let mut keys: Vec<Self> = Vec::new();
        for (id, entry) in entries {
            for literal in config::literal_keys(entry) {
                // Each project has the user's own entries again.
                if !keys
                    .iter()
                    .any(|key| key.id == id && key.literal == literal)
                {
                    let id = id.to_owned();
                    keys.push(Self { id, literal });
                }
            }
        }
        keys
    }

    /// `gitlab-token` for gitlab's `GITLAB_TOKEN`, and `maps-authorization` for a header.
    fn name(&self) -> String {
        let text = format!("{} {}", self.id, self.literal.label).to_lowercase();
        let words = text.split(|letter: char| !letter.is_alphanumeric());
        let words = indexmap::IndexSet::<&str>::from_iter(words.filter(|word| !word.is_empty()));
        let name = Vec::from_iter(words).join("-");
        let name = String::from_iter(name.chars().take(MAX_NAME_LETTERS));
        config::check_secret_name(&name).map_or("key".to_owned(), |()| name)
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}: {}", self.id, self.literal.place)
    }
}

/// Equal values share a name, also with one that is stored already. No stored value changes.
pub fn put(keys: &[Key], sources: &Sources, dirs: &Dirs) -> Outcome<StoredValues> {
    let store = SecretStore::new(dirs, &sources.environment);
    // Two moves at once must not choose one name.
    let _lock = files::lock(dirs, &dirs.secrets()).map_err(|error| {
        let cause = format!("cannot lock {}: {error}", dirs.secrets().display());
        let hint = "check that the disk has room, and that the folder is yours";
        Diagnosis::new("secrets-unwritable", cause, hint)
    })?;
    let mut taken = BTreeSet::from_iter(store.names()?.into_keys());
    let mut names = BTreeMap::new();
    for name in taken.iter().rev() {
        match store.get(name) {
            Ok(value) => names.extend(value.map(|value| (value, name.clone()))),
            // It would take as long again for each of the others.
            Err(why) if matches!(why.code, "keychain-locked" | "keychain-timeout") => {
                return Err(why.into());
            }
            // It keeps its name, and is no reason to leave a key in plain text.
            Err(_) => {}
        }
    }
    // An entry that waits for a secret of some name must not get another server's key.
    for file in config_files(sources, dirs) {
        taken.extend(
            Document::open(&file)
                .iter()
                .flat_map(|it| config::secret_names(&it.value())),
        );
    }
    let (mut moved, mut places) = (BTreeMap::new(), BTreeSet::new());
    for key in keys {
        let value = &key.literal.value;
        if !names.contains_key(value) {
            let (stem, mut number) = (key.name(), 1);
            let mut name = stem.clone();
            while !taken.insert(name.clone()) {
                number += 1;
                name = format!("{stem}-{number}");
            }
            places.insert(store.set(&name, value)?.to_string());
            if store.get(&name)?.as_ref() != Some(value) {
                let cause = format!("the store does not give back what was stored as {name}");
                let hint = "check the keychain, or set TRUNKLINE_KEYCHAIN=off to use a file";
                return Err(Diagnosis::new("secrets-unwritable", cause, hint));
            }
            names.insert(value.clone(), name);
        }
        let name = &names[value];
        output::note(format_args!("{key} is now ${{secret:{name}}}"));
        moved.insert(name.clone(), value.clone());
    }
    (places.iter()).for_each(|place| output::note(format_args!("Stored in {place}.")));
    Ok(moved.into_iter().collect())
}
