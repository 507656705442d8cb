//! The merged view of all servers: names, URIs, filters, repair, pins, search and the cache.

mod listing;

pub use listing::{Kind, Listing};

/// A server's number. The gateway gives each id one, once and for all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ServerKey(pub u32);
