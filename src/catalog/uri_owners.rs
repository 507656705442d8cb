//! Which servers list each URI, and which have linked to one in a result.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::{ServerKey, glob};
use crate::protocol::resources::percent_decoded;

/// Past either bound, a server's oldest link is forgotten.
const MAX_LINKS: usize = 4096;
const MAX_LINK_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct UriOwners {
    /// The servers that list each URI or template. The first is its owner.
    claimants: HashMap<Rc<str>, SmallVec<[ServerKey; 2]>>,
    claims: HashMap<ServerKey, HashSet<Rc<str>>>,
    /// The unlisted URIs in each server's results, by `Form`.
    links: [HashMap<ServerKey, Links>; 2],
    /// Whether an owner keeps its URI even when an earlier server lists it too.
    is_frozen: bool,
}

/// How a URI was passed on to the host.
#[derive(Clone, Copy)]
pub enum Form {
    Plain,
    Qualified,
}

/// Templates that differ only in the names of their variables stand for the same URIs.
fn normalized(uri: &str) -> Cow<'_, str> {
    if uri.contains('{') {
        Vec::from_iter(glob::literals(uri).map(percent_decoded))
            .join("{}")
            .into()
    } else {
        percent_decoded(uri)
    }
}

impl UriOwners {
    pub fn freeze(&mut self) {
        self.is_frozen = true;
    }

    pub fn claimants(&self, uri: &str) -> &[ServerKey] {
        let claimants = self.claimants.get(&*normalized(uri));
        claimants.map_or(&[], |claimants| claimants)
    }

    /// Replaces a server's claims, and returns the others that gained or lost a URI.
    pub fn claim<'a>(
        &mut self,
        key: ServerKey,
        uris: impl Iterator<Item = &'a str>,
        position: impl Fn(ServerKey) -> Option<usize>,
    ) -> HashSet<ServerKey> {
        let claims: HashSet<Rc<str>> = uris.map(|uri| normalized(uri).into()).collect();
        let earlier = self.claims.remove(&key).unwrap_or_default();
        let mut affected = HashSet::default();
        for uri in earlier.union(&claims) {
            let claimants = self.claimants.entry(uri.clone()).or_default();
            let owner = claimants.first().copied();
            if !claims.contains(uri) {
                claimants.retain(|claimant| *claimant != key);
            } else if !earlier.contains(uri) {
                claimants.push(key);
            }
            let fixed = usize::from(self.is_frozen && claimants.first() == owner.as_ref());
            claimants[fixed..].sort_by_key(|claimant| position(*claimant));
            if claimants.first() != owner.as_ref() {
                affected.extend(owner.into_iter().chain(claimants.first().copied()));
            }
            if claimants.is_empty() {
                self.claimants.remove(uri);
            }
        }
        self.claims.insert(key, claims);
        affected.remove(&key);
        affected
    }

    /// Forgets the servers that have left the config.
    pub fn retain(&mut self, stays: impl Fn(ServerKey) -> bool) {
        self.claims.retain(|key, _| stays(*key));
        for links in &mut self.links {
            links.retain(|key, _| stays(*key));
        }
        self.claimants.retain(|_, claimants| {
            claimants.retain(|key| stays(*key));
            !claimants.is_empty()
        });
    }

    pub fn remember_link(&mut self, key: ServerKey, form: Form, uri: &str) {
        let links = self.links[form as usize].entry(key).or_default();
        links.remember(&percent_decoded(uri));
    }

    /// The servers that have linked to a URI, in no order.
    pub fn linkers(&self, form: Form, uri: &str) -> impl Iterator<Item = ServerKey> {
        let (all, uri) = (self.links[form as usize].iter(), percent_decoded(uri));
        all.filter_map(move |(key, links)| links.known.contains(&*uri).then_some(*key))
    }
}

/// Each server has its own bound, so that one with many links cannot evict another's.
#[derive(Default)]
struct Links {
    oldest_first: VecDeque<Rc<str>>,
    known: HashSet<Rc<str>>,
    bytes: usize,
}

impl Links {
    fn remember(&mut self, uri: &str) {
        if uri.len() > MAX_LINK_BYTES / 16 || self.known.contains(uri) {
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

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: [ServerKey; 2] = [ServerKey(0), ServerKey(1)];

    fn claim(owners: &mut UriOwners, key: ServerKey) -> Vec<ServerKey> {
        let position = |key: ServerKey| Some(key.0 as usize);
        Vec::from_iter(owners.claim(key, ["x://1"].into_iter(), position))
    }

    #[test]
    fn an_earlier_server_takes_a_uri_and_the_loser_is_returned() {
        let mut owners = UriOwners::default();
        assert_eq!(claim(&mut owners, KEYS[1]), []);
        assert_eq!(claim(&mut owners, KEYS[0]), [KEYS[1]]);
        assert_eq!(owners.claimants("x://1"), KEYS);
    }

    #[test]
    fn a_removed_server_loses_its_claims_and_links() {
        let mut owners = UriOwners::default();
        for key in KEYS {
            claim(&mut owners, key);
            owners.remember_link(key, Form::Plain, "x://2");
        }
        owners.retain(|key| key == KEYS[1]);
        assert_eq!(owners.claimants("x://1"), [KEYS[1]]);
        assert!(owners.linkers(Form::Plain, "x://2").eq([KEYS[1]]));
        assert_eq!(owners.linkers(Form::Qualified, "x://2").count(), 0);
    }
}
