//! One server's lists, exactly as it sent them.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::definition::Definition;
use super::pins;

/// Checking this much takes about a millisecond.
const LARGE_BYTES: usize = 32 << 10;

/// One of the four lists that a server can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Tools,
    Prompts,
    Resources,
    Templates,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Tools, Self::Prompts, Self::Resources, Self::Templates];

    /// The request that fetches the list.
    pub fn method(self) -> &'static str {
        match self {
            Self::Tools => "tools/list",
            Self::Prompts => "prompts/list",
            Self::Resources => "resources/list",
            Self::Templates => "resources/templates/list",
        }
    }

    /// The member of the result that holds the list.
    pub fn field(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Prompts => "prompts",
            Self::Resources => "resources",
            Self::Templates => "resourceTemplates",
        }
    }

    /// The member that tells one item from another.
    pub fn identity(self) -> &'static str {
        match self {
            Self::Tools | Self::Prompts => "name",
            Self::Resources => "uri",
            Self::Templates => "uriTemplate",
        }
    }

    /// Whether its items are addressed by name, and not by URI.
    pub fn is_named(self) -> bool {
        matches!(self, Self::Tools | Self::Prompts)
    }

    /// What messages call one item of the list.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Tools => "tool",
            Self::Prompts => "prompt",
            Self::Resources => "resource",
            Self::Templates => "resource template",
        }
    }
}

/// A server's instructions and the JSON text of its definitions, duplicates and invalid ones included.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    pub instructions: Option<String>,
    lists: [Arc<List>; 4],
}

/// Copies of a listing share it, and so what has been worked out from its texts.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
struct List {
    texts: Vec<String>,
    #[serde(skip)]
    definitions: OnceLock<Vec<Option<Definition>>>,
    #[serde(skip)]
    pin_digests: OnceLock<Vec<String>>,
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        self.texts == other.texts
    }
}

impl Eq for List {}

impl std::fmt::Debug for List {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.texts.fmt(formatter)
    }
}

impl Listing {
    pub fn items(&self, kind: Kind) -> &[String] {
        &self.lists[kind as usize].texts
    }

    pub fn set(&mut self, kind: Kind, texts: Vec<String>) {
        if self.items(kind) != texts {
            self.lists[kind as usize] = Arc::new(List {
                texts,
                ..List::default()
            });
        }
    }

    /// Whether it is worth a turn on another thread to [`Self::prepare`] it.
    pub fn is_large(&self) -> bool {
        self.texts().map(String::len).sum::<usize>() > LARGE_BYTES
    }

    /// Does now what a catalog would otherwise do when it is given this listing or a copy.
    pub fn prepare(&self, is_pinned: bool) {
        for kind in Kind::ALL {
            self.definitions(kind);
        }
        if is_pinned {
            self.pin_digests();
        }
    }

    /// One for each of [`Self::items`].
    pub(super) fn definitions(&self, kind: Kind) -> &[Option<Definition>] {
        let read = |sent: &String| Definition::read(kind, sent);
        let definitions = &self.lists[kind as usize].definitions;
        definitions.get_or_init(|| self.items(kind).iter().map(read).collect())
    }

    /// One for each tool.
    pub(super) fn pin_digests(&self) -> &[String] {
        let tools = &self.lists[Kind::Tools as usize];
        (tools.pin_digests)
            .get_or_init(|| tools.texts.iter().map(|sent| pins::digest(sent)).collect())
    }

    pub fn tool_names(&self) -> impl Iterator<Item = &str> {
        let tools = self.definitions(Kind::Tools).iter().flatten();
        tools.map(|tool| tool.original.as_str())
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &String> {
        let lists = self.lists.iter().flat_map(|list| &list.texts);
        self.instructions.iter().chain(lists)
    }

    /// Changes the instructions and each definition. None if any change fails.
    pub(super) fn try_map(mut self, change: impl Fn(&str) -> Option<String>) -> Option<Self> {
        if let Some(text) = &mut self.instructions {
            *text = change(text)?;
        }
        for kind in Kind::ALL {
            let changed = self.items(kind).iter().map(|text| change(text));
            self.set(kind, changed.collect::<Option<_>>()?);
        }
        Some(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_prepared_on_a_copy_is_kept_until_that_list_changes() {
        let tools = |name: &str| vec![format!(r#"{{"name":"{name}"}}"#)];
        let is_prepared = |listing: &Listing| {
            let tools = &listing.lists[Kind::Tools as usize];
            tools.definitions.get().is_some() && tools.pin_digests.get().is_some()
        };
        let mut listing = Listing::default();
        listing.set(Kind::Tools, tools("a"));
        listing.clone().prepare(true);
        listing.set(Kind::Tools, tools("a"));
        listing.set(Kind::Prompts, tools("b"));
        assert!(is_prepared(&listing));
        listing.set(Kind::Tools, tools("b"));
        assert!(!is_prepared(&listing) && listing.tool_names().eq(["b"]));
    }
}
