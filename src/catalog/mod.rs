//! The merged view of all servers: names, URIs, filters, repair, pins, search and the cache.

pub mod cache;
mod findings;
mod glob;
mod holders;
mod listing;
mod lists;
mod merge;
mod names;
mod pins;
mod repair;
mod routes;
mod search;
mod shelf;
mod stock;
#[cfg(test)]
mod tests;
mod uris;
mod warnings;

pub use listing::{Kind, Listing};
pub use lists::Shown;
pub use merge::Catalog;
pub use pins::{Difference, Pins};
pub use repair::result_faults;

use crate::config::{Entry, Exposure};

/// A server's number. The gateway gives each id one, once and for all.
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
        let nothing = || Exposure {
            enabled_tools: Some(Vec::new()),
            ..Exposure::default()
        };
        Self {
            key,
            id: entry.id.clone(),
            prefix: entry.prefix.clone(),
            exposure: entry
                .server()
                .map_or_else(nothing, |server| server.exposure.clone()),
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

/// Where an exposed name leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub server: ServerKey,
    /// The name as the server spelled it: a JSON string, quotes included.
    pub original: Box<str>,
    /// False for a tool that is behind search.
    pub listed: bool,
}
