//! Which server each URI belongs to: by listing it, or by linking to it in a result.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::{ServerKey, glob};

/// Past either bound, a server's oldest link is forgotten.
const MAX_LINKS: usize = 4096;
const MAX_LINK_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Holders {
    /// The servers that list each URI or template. The first is its holder.
    claimants: HashMap<Rc<str>, SmallVec<[ServerKey; 2]>>,
    claims: HashMap<ServerKey, HashSet<Rc<str>>>,
    is_settled: bool,
}

/// Templates that differ only in the names of their variables stand for the same URIs.
fn claim_on(uri: &str) -> Cow<'_, str> {
    if uri.contains('{') {
        glob::literals(uri).collect::<Vec<_>>().join("{}").into()
    } else {
        uri.into()
    }
}

impl Holders {
    pub fn settle(&mut self) {
        self.is_settled = true;
    }

    pub fn claimants(&self, uri: &str) -> &[ServerKey] {
        self.claimants
            .get(&*claim_on(uri))
            .map_or(&[], |claimants| claimants)
    }

    /// Replaces a server's claims, and returns the others that gained or lost a URI by it.
    pub fn claim<'a>(
        &mut self,
        key: ServerKey,
        uris: impl Iterator<Item = &'a str>,
        places: &HashMap<ServerKey, usize>,
    ) -> HashSet<ServerKey> {
        let claims: HashSet<Rc<str>> = uris.map(|uri| claim_on(uri).into()).collect();
        let earlier = self.claims.remove(&key).unwrap_or_default();
        let mut disturbed = HashSet::default();
        for uri in earlier.union(&claims) {
            let claimants = self.claimants.entry(uri.clone()).or_default();
            let holder = claimants.first().copied();
            if !claims.contains(uri) {
                claimants.retain(|claimant| *claimant != key);
            } else if !earlier.contains(uri) {
                claimants.push(key);
            }
            let fixed = usize::from(self.is_settled && claimants.first() == holder.as_ref());
            claimants[fixed..].sort_by_key(|claimant| places.get(claimant));
            if claimants.first() != holder.as_ref() {
                disturbed.extend(holder.into_iter().chain(claimants.first().copied()));
            }
            if claimants.is_empty() {
                self.claimants.remove(uri);
            }
        }
        self.claims.insert(key, claims);
        disturbed.remove(&key);
        disturbed
    }

    /// Drops the claims of the servers that have left the config.
    pub fn keep_only(&mut self, places: &HashMap<ServerKey, usize>) {
        self.claims.retain(|key, _| places.contains_key(key));
        self.claimants.retain(|_, claimants| {
            claimants.retain(|key| places.contains_key(key));
            !claimants.is_empty()
        });
    }
}

/// The unlisted URIs that one server has handed out. It is bounded by itself, so that a server
/// with many links cannot push out another's.
#[derive(Default)]
pub struct Links {
    oldest_first: VecDeque<Rc<str>>,
    known: HashSet<Rc<str>>,
    bytes: usize,
}

impl Links {
    pub fn contains(&self, uri: &str) -> bool {
        self.known.contains(uri)
    }

    pub fn remember(&mut self, uri: &str) {
        if uri.len() > MAX_LINK_BYTES / 16 || self.contains(uri) {
            return;
        }
        let uri: Rc<str> = uri.into();
        self.bytes += uri.len();
        self.known.insert(uri.clone());
        self.oldest_first.push_back(uri);
        while (self.known.len() > MAX_LINKS || self.bytes > MAX_LINK_BYTES)
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.bytes -= oldest.len();
            self.known.remove(&oldest);
        }
    }
}
