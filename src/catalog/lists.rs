//! The merged lists and instructions, as a host is shown them.

use std::fmt::Write;

use super::shelf::{Item, Shelf};
use super::{Catalog, Kind, ServerKey, uris};
use crate::protocol::Era;
use crate::wire::{Splice, quote};

/// Instructions go into every conversation, so one server cannot have more of it than this.
const MAX_INSTRUCTION_BYTES: usize = 64 << 10;

/// One item of a server's, for a report.
pub struct Shown<'a> {
    /// The server's own name for it, or its own URI.
    pub original: &'a str,
    pub definition: String,
    /// False for a tool that is behind search.
    pub listed: bool,
}

impl Shelf {
    /// The items that can be used, whether they are listed or behind search.
    pub(super) fn usable(&self, kind: Kind) -> impl Iterator<Item = &Item> {
        self.items(kind).iter().filter(|item| item.held.is_none())
    }

    pub(super) fn listed(&self, kind: Kind) -> impl Iterator<Item = &Item> {
        self.usable(kind)
            .take(if self.lists(kind) { usize::MAX } else { 0 })
    }

    fn lists(&self, kind: Kind) -> bool {
        kind != Kind::Tools || !self.member.exposure.search
    }
}

impl Catalog {
    /// Appends the definitions, with commas between them and no brackets around.
    pub fn write_list(&self, kind: Kind, host: Era, out: &mut String) {
        let mut separator = "";
        for shelf in &self.shelves {
            for definition in shelf
                .listed(kind)
                .filter_map(|item| self.exposed(shelf, kind, item, Some(host)))
            {
                out.push_str(std::mem::replace(&mut separator, ","));
                out.push_str(&definition);
            }
        }
    }

    pub fn shown(&self, key: ServerKey, kind: Kind) -> Vec<Shown<'_>> {
        let Some(shelf) = self.shelf(key) else {
            return Vec::new();
        };
        let shown = shelf.usable(kind).filter_map(|item| {
            let definition = self.exposed(shelf, kind, item, None)?;
            Some(Shown {
                original: &item.original,
                definition,
                listed: shelf.lists(kind),
            })
        });
        shown.collect()
    }

    /// A definition under its exposed name, or None if a host of that era could not use it.
    pub(super) fn exposed(
        &self,
        shelf: &Shelf,
        kind: Kind,
        item: &Item,
        host: Option<Era>,
    ) -> Option<String> {
        let definition = shelf.definition(kind, item)?;
        let mut splice = Splice::new(definition.raw());
        let is_named = matches!(kind, Kind::Tools | Kind::Prompts);
        let is_bridged = host
            .zip(shelf.era)
            .is_some_and(|(host, server)| host != server);
        for (key, value) in definition.members() {
            match &*key.as_str()? {
                "name" if is_named => splice.replace(value, quote(&item.name)),
                "name" if !shelf.prefix.text.is_empty() => {
                    splice.replace(
                        value,
                        format!("\"{}_{}", shelf.prefix.text, &value.raw()[1..]),
                    );
                }
                // Tasks are not bridged between eras.
                "execution" if kind == Kind::Tools && is_bridged => {
                    if value
                        .get("taskSupport")
                        .is_some_and(|support| support.is("required"))
                    {
                        return None;
                    }
                    splice.remove_member(key, value);
                }
                "outputSchema"
                    if kind == Kind::Tools
                        && host == Some(Era::Legacy)
                        && !value
                            .get("type")
                            .is_some_and(|of_type| of_type.is("object")) =>
                {
                    splice.remove_member(key, value);
                }
                _ => {}
            }
        }
        if !item.uris.is_empty() {
            let own = definition.get(kind.identity()).filter(|_| !is_named);
            for uri in own.into_iter().chain(uris::of_interface(definition)) {
                if let Some(qualified) = self.qualified_if_listed(shelf, &uri.as_str()?) {
                    splice.replace(uri, quote(&qualified));
                }
            }
        }
        Some(splice.finish())
    }

    /// Each server's instructions, under a heading that says what its names begin with.
    pub fn instructions(&self) -> String {
        let sections = self
            .shelves
            .iter()
            .filter_map(|shelf| self.instructions_of(shelf.member.key));
        sections.collect::<Vec<_>>().join("\n\n")
    }

    pub fn instructions_of(&self, key: ServerKey) -> Option<String> {
        let shelf = self.shelf(key)?;
        let text = shelf.listing.as_ref()?.instructions.as_deref()?.trim();
        let text = &text[..text.floor_char_boundary(MAX_INSTRUCTION_BYTES)];
        let mut section = match shelf.prefix.text.as_str() {
            "" => format!("## {}", shelf.prefix.label),
            prefix => format!("## {prefix} (its tools and prompts are named {prefix}_<name>)"),
        };
        write!(section, "\n\n{text}").ok()?;
        (!text.is_empty()).then_some(section)
    }

    pub fn prefix(&self, key: ServerKey) -> &str {
        self.shelf(key).map_or("", |shelf| &shelf.prefix.text)
    }

    /// How many of a server's tools can be called.
    pub fn tool_count(&self, key: ServerKey) -> usize {
        self.shelf(key)
            .map_or(0, |shelf| shelf.usable(Kind::Tools).count())
    }

    /// Every member with its id, in config order.
    pub fn members(&self) -> impl Iterator<Item = (ServerKey, &str)> {
        self.shelves
            .iter()
            .map(|shelf| (shelf.member.key, shelf.member.id.as_str()))
    }

    /// Depends on the config alone, so that a host that lists once has the search tools.
    pub fn uses_search(&self) -> bool {
        self.shelves
            .iter()
            .any(|shelf| shelf.member.exposure.search)
    }

    /// The id of each server that is behind search, with its number of tools.
    pub fn searchable(&self) -> Vec<(&str, usize)> {
        let searched = self
            .shelves
            .iter()
            .filter(|shelf| shelf.member.exposure.search);
        searched
            .map(|shelf| (shelf.member.id.as_str(), shelf.usable(Kind::Tools).count()))
            .collect()
    }
}
