//! The merged view of all servers: names, URIs, filters, repair, pins, search and the cache.

pub mod cache;
mod cost;
mod definition;
mod exposed;
mod findings;
pub mod glob;
mod instructions;
mod items;
mod listing;
mod merge;
mod names;
mod pins;
mod repair;
mod routes;
mod search;
mod server_catalog;
mod servers;
#[cfg(test)]
mod tests;
mod tool_filter;
mod tool_names;
mod uri_fields;
mod uri_owners;
mod uris;
mod warnings;

pub use cost::{Cost, estimated_tokens};
pub use listing::{Kind, Listing};
pub use merge::{Catalog, Shown};
pub use pins::{Difference, Pins};
pub use repair::result_faults;
pub use search::SearchIndex;

use crate::config::{Entry, Exposure};

/// Identifies a server. The gateway gives each id one key, and never reuses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ServerKey(pub u32);

/// One entry of the config. A disabled one is a member too, so that it keeps its prefix.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub key: ServerKey,
    pub id: String,
    pub prefix: Option<String>,
    pub exposure: Exposure,
}

impl Member {
    /// The filters of an entry that is not usable are unknown, so it exposes no tool.
    pub fn of(key: ServerKey, entry: &Entry) -> Self {
        let exposure = entry.server().map(|server| server.exposure.clone());
        Self {
            key,
            id: entry.id.clone(),
            prefix: entry.prefix.clone(),
            exposure: exposure.unwrap_or_else(|| Exposure {
                enabled_tools: Some(Vec::new()),
                ..Exposure::default()
            }),
        }
    }
}

/// Which lists the host would now see differently.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    pub tools: bool,
    pub prompts: bool,
    pub resources: bool,
}

impl std::ops::BitOrAssign for Changes {
    fn bitor_assign(&mut self, other: Self) {
        self.tools |= other.tools;
        self.prompts |= other.prompts;
        self.resources |= other.resources;
    }
}

/// The server and original name behind an exposed name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub server: ServerKey,
    /// The name as the server spelled it: a JSON string, quotes included.
    pub original: Box<str>,
    /// False for a tool that is behind search.
    pub listed: bool,
    pub is_app_only: bool,
    /// By the server's own word.
    pub is_read_only: bool,
    /// Whether a guard lets it pass on that word alone.
    pub relies_on_hint: bool,
    pub needs_confirmation: bool,
    /// Its index among its server's items.
    item: usize,
}
