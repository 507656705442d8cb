//! What one server offers, exactly as it said it.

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

    /// One item of the list, in a message.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Tools => "tool",
            Self::Prompts => "prompt",
            Self::Resources => "resource",
            Self::Templates => "resource template",
        }
    }
}

/// A server's instructions and the JSON text of its definitions, repeats and rubbish included.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    pub instructions: Option<String>,
    lists: [Vec<String>; 4],
    /// For each tool in which the cache masked a secret, what a pin knows the true text by.
    pub(super) unmasked_digests: BTreeMap<String, String>,
}

impl Listing {
    pub fn items(&self, kind: Kind) -> &[String] {
        &self.lists[kind as usize]
    }

    pub fn set(&mut self, kind: Kind, definitions: Vec<String>) {
        self.lists[kind as usize] = definitions;
    }
}
