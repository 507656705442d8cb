//! Puts an entry together from the defaults, its own keys and the changes that later files make.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::parse::confirm;
use super::parse::defaults::{self, Target};
use super::parse::keys::{
    PASSED_VARIABLES, TOOL_FILTER_KEYS, is_disabled, is_known_key, is_launchable, is_same_member,
    near_miss, normalise,
};
use super::parse::layout::SETTINGS_KEY;
use super::parse::sandbox_block::{SANDBOX_KEY, file_level_defaults, merge_sandbox};
use super::parse::template::is_relative;
use super::{Document, KeyOrigin, MEMO_ID, Object, Origin};

/// Lists that add up, so that no layer lifts another's restriction.
pub const ADDED_KEYS: [&str; 2] = ["disabledTools", confirm::KEY];
pub const PATH_KEYS: [&str; 3] = ["cwd", "envFile", "dir"];

/// The entries and defaults of some files, as they are written.
#[derive(Clone, Default)]
pub struct Layers {
    /// For each id, its last whole entry and then the overlays on that.
    entries: IndexMap<String, Vec<Layer>>,
    defaults: Vec<Layer>,
}

#[derive(Clone)]
struct Layer {
    value: Value,
    file: PathBuf,
}

/// One entry with all its keys, and its variables still unexpanded.
#[derive(Default)]
pub struct Merged {
    pub written: Value,
    /// The file of its whole entry. Empty for the built-in geek-memo if it has none.
    pub file: PathBuf,
    /// Where each key was last set. Empty if there was nothing to merge.
    pub keys: Vec<KeyOrigin>,
    pub(super) default_patterns: Vec<String>,
    pub(super) warnings: Vec<String>,
}

impl Layers {
    pub fn of<'a>(documents: impl IntoIterator<Item = &'a Document>) -> Self {
        let mut layers = Self::default();
        for document in documents {
            let (file, root) = (document.path(), document.value());
            let beside = file_level_defaults(&root, &mut Vec::new());
            for block in [&root[SETTINGS_KEY]].into_iter().chain(&beside) {
                layers.add_defaults(block, file, &mut Vec::new());
            }
            for (id, value) in document.entries() {
                layers.add_entry(id, value, file);
            }
        }
        layers
    }

    /// Leaves out a file that does not parse.
    pub fn read(files: &[PathBuf]) -> Self {
        let documents = files.iter().filter_map(|file| Document::open(file).ok());
        Self::of(&Vec::from_iter(documents))
    }

    /// Returns whether this `trunkline` block has any.
    pub(super) fn add_defaults(
        &mut self,
        block: &Value,
        file: &Path,
        warnings: &mut Vec<String>,
    ) -> bool {
        let keys = defaults::read(block, warnings);
        let has_any = !keys.is_empty();
        let (value, file) = (keys.into(), file.to_owned());
        self.defaults
            .extend(has_any.then_some(Layer { value, file }));
        has_any
    }

    /// An entry that is replaced keeps its position, and therefore its exposed names.
    pub(super) fn add_entry(&mut self, id: String, value: Value, file: &Path) {
        let is_overlay = is_overlay(&id, &value);
        let layers = self.entries.entry(id).or_default();
        if !is_overlay || layers.iter().any(|layer| !layer.value.is_object()) {
            layers.clear();
        }
        let file = file.to_owned();
        layers.push(Layer { value, file });
    }

    /// The ids that the files have, in order.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    pub fn get(&self, id: &str) -> Option<Merged> {
        match self.entries.get(id).and_then(|layers| layers.split_first()) {
            Some((base, overlays)) => Some(self.merge(id, base, overlays)),
            None => (id == MEMO_ID).then(|| self.with_defaults(id, json!({}), Path::new(""))),
        }
    }

    /// What an entry would be if it were added to this file.
    pub fn with_defaults(&self, id: &str, value: Value, file: &Path) -> Merged {
        let file = file.to_owned();
        self.merge(id, &Layer { value, file }, &[])
    }

    /// As they would be with these entries written to this file, which is the last.
    pub fn with_entries(&self, entries: &[(String, Value)], file: &Path) -> Self {
        let mut changed = self.clone();
        for (id, value) in entries {
            let layers = changed.entries.entry(id.clone()).or_default();
            layers.retain(|layer| layer.file != file);
            changed.add_entry(id.clone(), value.clone(), file);
        }
        changed
    }

    /// Those of all the files together.
    pub fn defaults(&self) -> Value {
        let mut all = Object::new();
        for Layer { value, file } in &self.defaults {
            let keys = value.as_object().cloned().unwrap_or_default();
            Merged::default().lay(&mut all, keys, file, true);
        }
        all.into()
    }

    pub fn is_disabled(&self, id: &str) -> bool {
        self.get(id)
            .is_some_and(|entry| is_disabled(&entry.written))
    }

    /// Each key of the defaults and of the overlays, with the id that it is for, if only one.
    /// A whole entry counts as a `command`.
    pub(super) fn changes(&self) -> Vec<(Option<&str>, String)> {
        let keys = |layer: &Layer| in_our_spelling(&layer.value, &mut Vec::new()).into_iter();
        let mut changes =
            Vec::from_iter((self.defaults.iter().flat_map(keys)).map(|(key, _)| (None, key)));
        for (id, layers) in &self.entries {
            for layer in layers {
                let whole = (!is_overlay(id, &layer.value)).then(|| "command".to_owned());
                let keys = keys(layer).map(|(key, _)| key).chain(whole);
                changes.extend(keys.map(|key| (Some(id.as_str()), key)));
            }
        }
        changes
    }

    fn merge(&self, id: &str, base: &Layer, overlays: &[Layer]) -> Merged {
        let mut merged = Merged {
            file: base.file.clone(),
            ..Merged::default()
        };
        let mut entry = Object::new();
        for layer in self.defaults.iter().filter(|_| base.value.is_object()) {
            let target = Target::of(id, &base.value);
            let mut keys = layer.value.as_object().cloned().unwrap_or_default();
            keys.retain(|key, _| target.takes_default(key));
            merged.lay(&mut entry, keys, &layer.file, true);
        }
        if entry.is_empty() && overlays.is_empty() {
            merged.written = base.value.clone();
            return merged;
        }
        let filters = TOOL_FILTER_KEYS.iter().chain(&["alwaysListedTools"]);
        let patterns = filters.filter_map(|key| entry.get(*key)?.as_array());
        let patterns = patterns.flatten().filter_map(Value::as_str);
        merged.default_patterns = patterns.map(str::to_owned).collect();
        for layer in [base].into_iter().chain(overlays) {
            let keys = in_our_spelling(&layer.value, &mut merged.warnings);
            merged.lay(&mut entry, keys, &layer.file, false);
        }
        // An entry that a later file turns off leaves its prefix to that file's own servers.
        if let Some(last) = overlays.last().map(|layer| &layer.value)
            && is_disabled(last)
            && last.get("prefix").is_none()
        {
            entry.shift_remove("prefix");
        }
        merged.written = entry.into();
        merged
    }
}

impl Merged {
    pub fn origin<'a>(&'a self, context: Origin<'a>) -> Origin<'a> {
        Origin {
            file: &self.file,
            keys: &self.keys,
            ..context
        }
    }

    pub fn has_keys_from(&self, file: &Path) -> bool {
        self.file == file || self.keys.iter().any(|key| key.file == file)
    }

    /// The keys that only the defaults set.
    pub fn default_keys(&self) -> Vec<&str> {
        let defaults = self.keys.iter().filter(|key| key.is_default);
        defaults.map(|key| key.name.as_str()).collect()
    }

    /// The entry as its own file would have to write it, to mean the same alone.
    pub fn standalone(&self) -> Value {
        let mut entry = self.written.clone();
        for KeyOrigin { name, file, .. } in &self.keys {
            if PATH_KEYS.contains(&name.as_str())
                && file.parent() != self.file.parent()
                && let Some(path) = entry[name].as_str().filter(|path| is_relative(path))
            {
                entry[name] = file.with_file_name(path).to_string_lossy().into();
            }
        }
        entry
    }

    fn lay(&mut self, entry: &mut Object, keys: Object, file: &Path, is_default: bool) {
        for (name, mut value) in keys {
            if let Some(earlier) = entry.get_mut(&name).filter(|_| name == confirm::KEY) {
                confirm::align(earlier, &mut value);
            }
            let adds_up = ADDED_KEYS.contains(&name.as_str());
            match (entry.get_mut(&name), value) {
                (Some(rules), more) if name == SANDBOX_KEY => merge_sandbox(rules, more),
                (Some(Value::Array(list)), Value::Array(mut more)) if adds_up => {
                    more.retain(|item| !list.contains(item));
                    list.extend(more);
                }
                // It is no list, and has to be reported.
                (Some(_), Value::Array(_)) if adds_up => continue,
                (Some(Value::Object(members)), Value::Object(more)) => {
                    members
                        .retain(|old, _| !more.keys().any(|new| is_same_member(&name, old, new)));
                    members.extend(more);
                }
                (_, value) => drop(entry.insert(name.clone(), value)),
            }
            self.keys.retain(|key| key.name != name);
            self.keys.push(KeyOrigin {
                name,
                file: file.to_owned(),
                is_default,
            });
        }
    }
}

/// Whether it only changes an earlier file's entry. A broken attempt at a whole entry does not.
pub fn is_overlay(id: &str, written: &Value) -> bool {
    let Some(members) = written.as_object() else {
        return false;
    };
    let is_slip = |(key, value): (&String, &Value)| {
        let is_wrapped = key == "mcpServers" || !is_known_key(key) && is_launchable(value);
        is_wrapped || near_miss(key, &["command", "url"]).is_some()
    };
    // Its folder is to the built-in geek-memo what a command is to others.
    let is_whole_memo = id == MEMO_ID && (members.is_empty() || members.contains_key("dir"));
    !is_launchable(written) && !is_whole_memo && !members.iter().any(is_slip)
}

/// [`normalise`], but with the two keys that say nothing in an entry alone.
fn in_our_spelling(written: &Value, warnings: &mut Vec<String>) -> Object {
    let members = written.as_object();
    let mut keys = members.map_or_else(Object::new, |members| normalise(members, warnings));
    if written["enabled"] == true {
        keys.entry("disabled").or_insert(false.into());
    }
    let passed = written.get(PASSED_VARIABLES).cloned();
    keys.extend(passed.map(|names| (PASSED_VARIABLES.to_owned(), names)));
    keys
}
