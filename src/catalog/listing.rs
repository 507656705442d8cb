//! One server's lists, exactly as it sent them.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::wire::Json;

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
}

impl Listing {
    pub fn items(&self, kind: Kind) -> &[String] {
        &self.lists[kind as usize]
    }

    pub fn set(&mut self, kind: Kind, definitions: Vec<String>) {
        self.lists[kind as usize] = definitions;
    }

    pub fn tool_names(&self) -> impl Iterator<Item = Cow<'_, str>> {
        (self.items(Kind::Tools).iter()).filter_map(|sent| Json::parse(sent)?.text("name"))
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &String> {
        self.instructions.iter().chain(self.lists.iter().flatten())
    }

    /// Changes the instructions and each definition. None if any change fails.
    pub(super) fn try_map(mut self, change: impl Fn(&str) -> Option<String>) -> Option<Self> {
        for text in (self.instructions.iter_mut()).chain(self.lists.iter_mut().flatten()) {
            *text = change(text)?;
        }
        Some(self)
    }
}
