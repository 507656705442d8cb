//! From a server's listing to its items: checked, filtered, and given the names that they would
//! have if the server were alone.

use foldhash::HashMap;

use super::findings::{Fault, Findings, nearest, quoted};
use super::shelf::{Claim, Item, Shelf, digest};
use super::{Kind, Listing, glob, names, repair, uris};
use crate::wire::Json;

impl Shelf {
    /// Makes the items anew from the listing, the config and the pins.
    pub fn restock(&mut self, limit: usize) {
        self.findings = Findings::default();
        self.items = Default::default();
        let Some(listing) = self.listing.clone() else {
            return;
        };
        for kind in Kind::ALL {
            let mut items = self.admit(&listing, kind);
            if matches!(kind, Kind::Tools | Kind::Prompts) {
                self.propose_names(kind, &mut items, limit);
            }
            self.items[kind as usize] = items;
        }
    }

    fn admit(&mut self, listing: &Listing, kind: Kind) -> Vec<Item> {
        let mut first_of = HashMap::default();
        let mut items = Vec::new();
        for (position, sent) in listing.items(kind).iter().enumerate() {
            let identified = Json::parse(sent).and_then(|definition| {
                let spelled = definition.get(kind.identity())?;
                Some((
                    definition,
                    spelled,
                    spelled.as_str().filter(|name| !name.is_empty())?,
                ))
            });
            let Some((definition, spelled, original)) = identified else {
                let (noun, key) = (kind.noun(), kind.identity());
                self.findings.add(
                    Fault::Withheld,
                    format!("{noun} number {}: it has no `{key}`", position + 1),
                );
                continue;
            };
            let subject = || format!("{} {}", kind.noun(), quoted(&original));
            if let Some(first) = first_of.get(&original) {
                if *first != sent {
                    self.findings.add(Fault::Repeated, subject());
                }
                continue;
            }
            first_of.insert(original.clone(), sent);
            if kind == Kind::Tools && !self.allows(&original) {
                continue;
            }
            let repair = match repair::repair(kind, definition) {
                Ok(repair) => repair,
                Err(flaw) => {
                    self.findings
                        .add(Fault::Withheld, format!("{}: {flaw}", subject()));
                    continue;
                }
            };
            for flaw in repair.flaws {
                self.findings
                    .add(Fault::Repaired, format!("{}: {flaw}", subject()));
            }
            let held = match &self.pins {
                _ if kind != Kind::Tools || !self.member.exposure.pin => None,
                Some(pins) => pins.objection(listing, &original, sent),
                None => Some("cannot be checked against its pin"),
            };
            // With no pins at all, the reason is for whoever loads them to report.
            if let Some(reason) = held.filter(|_| self.pins.is_some()) {
                self.findings
                    .add(Fault::Pinned, format!("{} {reason}", subject()));
            }
            let own_uri = matches!(kind, Kind::Resources | Kind::Templates).then_some(spelled);
            let uris = own_uri.into_iter().chain(uris::of_interface(definition));
            items.push(Item {
                uris: uris.filter_map(Json::as_str).map(Into::into).collect(),
                original: original.into_owned(),
                spelled: spelled.raw().into(),
                wanted: String::new(),
                name: String::new(),
                claim: Claim::Exact,
                held,
                uses_tasks: kind == Kind::Tools && definition.get("execution").is_some(),
                digest: digest(sent),
                position,
                mended: repair.text,
            });
        }
        // A server that has greeted but not yet listed has no tools, which is no fault of a filter.
        if kind == Kind::Tools && !first_of.is_empty() {
            self.report_unmatched(&first_of.keys().map(AsRef::as_ref).collect::<Vec<_>>());
        }
        items
    }

    fn allows(&self, tool: &str) -> bool {
        let any =
            |patterns: &Vec<String>| patterns.iter().any(|pattern| glob::matches(pattern, tool));
        let exposure = &self.member.exposure;
        exposure.enabled_tools.as_ref().is_none_or(any) && !any(&exposure.disabled_tools)
    }

    fn report_unmatched(&mut self, tools: &[&str]) {
        let exposure = &self.member.exposure;
        let evidence = |key: &str, written: &str| {
            let guess = nearest(written, tools.iter().copied());
            let guess = guess.map(|tool| format!(" (did you mean {}?)", quoted(tool)));
            format!("{key}: {}{}", quoted(written), guess.unwrap_or_default())
        };
        let enabled = exposure
            .enabled_tools
            .iter()
            .flatten()
            .map(|pattern| ("enabledTools", pattern));
        for (key, pattern) in enabled.chain(
            exposure
                .disabled_tools
                .iter()
                .map(|pattern| ("disabledTools", pattern)),
        ) {
            if !tools.iter().any(|tool| glob::matches(pattern, tool)) {
                self.findings
                    .add(Fault::UnmatchedFilter, evidence(key, pattern));
            }
        }
        for name in exposure
            .rename
            .keys()
            .filter(|name| !tools.contains(&name.as_str()))
        {
            self.findings
                .add(Fault::UnmatchedRename, evidence("rename", name));
        }
    }

    fn propose_names(&mut self, kind: Kind, items: &mut [Item], limit: usize) {
        let prefix = &self.prefix.text;
        let mut wanted_by = HashMap::<String, usize>::default();
        for item in items.iter_mut() {
            let chosen = self
                .member
                .exposure
                .rename
                .get(&item.original)
                .filter(|_| kind == Kind::Tools);
            item.wanted = chosen.map_or_else(
                || names::cleaned(prefix, &item.original),
                |name| names::chosen(name, limit),
            );
            let unprefixed = &item.wanted[if prefix.is_empty() || chosen.is_some() {
                0
            } else {
                prefix.len() + 1
            }..];
            item.claim = match chosen {
                Some(_) => Claim::Chosen,
                None if unprefixed == item.original && item.wanted.len() <= limit => Claim::Exact,
                None => Claim::Derived,
            };
            *wanted_by.entry(item.wanted.clone()).or_default() += 1;
            if let Some(chosen) = chosen.filter(|chosen| **chosen != item.wanted) {
                self.findings.add(
                    Fault::Shortened,
                    format!("rename: {} is exposed as {}", quoted(chosen), item.wanted),
                );
            }
        }
        for item in items.iter_mut().filter(|item| item.claim == Claim::Derived) {
            let (too_long, shared) = (item.wanted.len() > limit, wanted_by[&item.wanted] > 1);
            if too_long || shared {
                item.wanted = names::with_hash(&item.wanted, &item.original, limit);
            }
            if too_long || shared || !item.original.is_ascii() {
                let fault = if shared && !too_long {
                    Fault::NameClash
                } else {
                    Fault::Shortened
                };
                self.findings.add(
                    fault,
                    format!(
                        "{} {} is exposed as {}",
                        kind.noun(),
                        quoted(&item.original),
                        item.wanted
                    ),
                );
            }
        }
    }
}
