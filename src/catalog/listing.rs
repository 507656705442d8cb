//! One server's lists, exactly as it sent them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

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
    lists: [Vec<String>; 4],
    /// For each tool in which the cache masked a secret, the digest of its unmasked text, for pins.
    unmasked_digests: BTreeMap<String, String>,
}

impl Listing {
    pub fn items(&self, kind: Kind) -> &[String] {
        &self.lists[kind as usize]
    }

    pub fn set(&mut self, kind: Kind, definitions: Vec<String>) {
        self.lists[kind as usize] = definitions;
    }

    pub(super) fn unmasked_digest(&self, tool: &str) -> Option<&String> {
        self.unmasked_digests.get(tool)
    }

    pub(super) fn keep_unmasked_digest(&mut self, tool: &str, digest: String) {
        self.unmasked_digests.insert(tool.to_owned(), digest);
    }
}
