//! From a server's listing to its items: checked, filtered, and given the names that they would
//! have if the server were alone.

use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::findings::{Fault, Findings, quoted};
use super::tool_filter::ToolFilter;
use super::{Kind, Listing, Pins, names};
use crate::config::Exposure;

/// A tool, prompt, resource or template that passed the checks and filters.
pub struct Item {
    /// The server's name for a tool or prompt; the URI of a resource or template.
    pub original: String,
    /// `original` as the JSON string that the server sent.
    pub original_json: Box<str>,
    pub preferred_name: String,
    /// `preferred_name`, unless another item has that.
    pub name: String,
    pub priority: NamePriority,
    /// Why the tool's pin withholds it.
    pub withheld: Option<&'static str>,
    /// The item's own URI, and those of its MCP App.
    pub uris: Vec<String>,
    pub uses_tasks: bool,
    /// A tool that an MCP App calls, and that is not for the model.
    pub is_app_only: bool,
    pub is_read_only: bool,
    pub digest: u64,
    /// Its index in the listing, and its text if that had to be repaired.
    pub position: usize,
    pub repaired: Option<String>,
}

/// Among one server's items, the first of these gets a name that several want.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum NamePriority {
    Renamed,
    Exact,
    Derived,
}

pub fn digest(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// All that a server's items depend on.
pub struct ItemSource<'a> {
    pub listing: &'a Listing,
    pub exposure: &'a Exposure,
    pub filter: &'a ToolFilter,
    pub pins: Option<&'a Pins>,
    pub prefix: &'a str,
    pub name_limit: usize,
}

impl ItemSource<'_> {
    pub fn items(&self, kind: Kind, findings: &mut Findings) -> Vec<Item> {
        let mut items = self.validate(kind, findings);
        if kind.is_named() {
            self.propose_names(kind, &mut items, findings);
        }
        items
    }

    fn validate(&self, kind: Kind, findings: &mut Findings) -> Vec<Item> {
        let mut first_of = HashMap::default();
        let mut items = Vec::new();
        let texts = self.listing.items(kind);
        for (position, definition) in self.listing.definitions(kind).iter().enumerate() {
            let Some(definition) = definition else {
                let (noun, key) = (kind.noun(), kind.identity());
                let evidence = format!("{noun} number {}: it has no `{key}`", position + 1);
                findings.add(Fault::Withheld, evidence);
                continue;
            };
            let (original, sent) = (definition.original.as_str(), &texts[position]);
            let mut report = |fault, rest: &str| findings.add_about(fault, kind, original, rest);
            if let Some(first) = first_of.get(original) {
                if *first != sent {
                    report(Fault::Repeated, "");
                }
                continue;
            }
            first_of.insert(original, sent);
            if kind == Kind::Tools && !self.allows(original) {
                continue;
            }
            let repair = match &definition.repair {
                Ok(repair) => repair,
                Err(flaw) => {
                    report(Fault::Withheld, &format!(": {flaw}"));
                    continue;
                }
            };
            for flaw in &repair.flaws {
                report(Fault::Repaired, &format!(": {flaw}"));
            }
            // A tool behind search reaches the model as text.
            if self.lists(original) {
                for (rule, found) in &definition.broken_api_rules {
                    report(Fault::Schema(*rule), &format!(" has {found}"));
                }
            }
            let withheld = match self.pins {
                _ if kind != Kind::Tools || !self.exposure.pin => None,
                Some(pins) => pins.mismatch(original, &self.listing.pin_digests()[position]),
                None => Some("cannot be checked against its pin"),
            };
            // When pins could not be loaded, the code that loads them reports why.
            if let Some(reason) = withheld.filter(|_| self.pins.is_some()) {
                report(Fault::Pinned, &format!(" {reason}"));
            }
            items.push(Item {
                uris: definition.uris.clone(),
                original: original.to_owned(),
                original_json: definition.original_json.clone(),
                preferred_name: String::new(),
                name: String::new(),
                priority: NamePriority::Exact,
                withheld,
                uses_tasks: definition.uses_tasks,
                is_app_only: definition.is_app_only,
                is_read_only: definition.is_read_only,
                digest: definition.digest,
                position,
                repaired: repair.text.clone(),
            });
        }
        items
    }

    fn allows(&self, tool: &str) -> bool {
        self.filter.hidden_by(tool).is_none()
    }

    fn lists(&self, tool: &str) -> bool {
        !self.exposure.search || self.filter.is_always_listed(tool)
    }

    fn propose_names(&self, kind: Kind, items: &mut [Item], findings: &mut Findings) {
        let (prefix, limit) = (self.prefix, self.name_limit);
        let mut wanted_by = HashMap::<String, usize>::default();
        for item in items.iter_mut() {
            let rename = self.filter.renamed(&item.original);
            if let Some(rename) = rename.filter(|_| kind == Kind::Tools) {
                let name = names::renamed(rename, limit);
                if *rename != name {
                    let evidence = format!("rename: {} is exposed as {name}", quoted(rename));
                    findings.add(Fault::Shortened, evidence);
                }
                (item.preferred_name, item.priority) = (name, NamePriority::Renamed);
            } else {
                let name = names::cleaned(prefix, &item.original);
                if !names::is_exact(&name, prefix, &item.original, limit) {
                    item.priority = NamePriority::Derived;
                }
                item.preferred_name = name;
            }
            *wanted_by.entry(item.preferred_name.clone()).or_default() += 1;
        }
        let is_derived = |item: &&mut Item| item.priority == NamePriority::Derived;
        for item in items.iter_mut().filter(is_derived) {
            let name = &mut item.preferred_name;
            let (too_long, shared) = (name.len() > limit, wanted_by[name] > 1);
            if too_long || shared {
                *name = names::with_hash(name, &item.original, limit);
            }
            let fault = match (too_long, shared) {
                (false, true) => Fault::NameClash,
                (false, false) if item.original.is_ascii() => continue,
                _ => Fault::Shortened,
            };
            let rest = format!(" is exposed as {name}");
            findings.add_about(fault, kind, &item.original, &rest);
        }
    }
}
