//! The catalog's state, and how a change to one server is worked into it.

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;

use super::holders::Holders;
use super::routes::Routes;
use super::shelf::{Shelf, digest};
use super::{Changes, Kind, Listing, Member, Pins, ServerKey, names, search};
use crate::protocol::Era;

#[derive(Default)]
pub struct Catalog {
    /// In config order.
    pub(super) shelves: Vec<Shelf>,
    pub(super) places: HashMap<ServerKey, usize>,
    pub(super) labels: HashMap<String, usize>,
    pub(super) routes: Routes,
    pub(super) holders: Holders,
    /// Built by the first search after a change.
    pub(super) index: Option<search::Index>,
    name_limit: usize,
}

impl Catalog {
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes all the config's entries, in order. Those that stay keep their listings.
    pub fn configure(&mut self, members: Vec<Member>, max_name_length: usize) -> Changes {
        let before = self.stamps();
        let limit = max_name_length.max(names::SHORTEST_LIMIT);
        let prefixes = names::prefixes(&members, limit);
        let mut old: HashMap<_, _> = self
            .shelves
            .drain(..)
            .map(|shelf| (shelf.member.key, shelf))
            .collect();
        for (member, prefix) in members.into_iter().zip(prefixes) {
            let mut shelf = old
                .remove(&member.key)
                .unwrap_or_else(|| Shelf::new(member.clone()));
            if (&shelf.member, &shelf.prefix, self.name_limit) != (&member, &prefix, limit) {
                (shelf.member, shelf.prefix) = (member, prefix);
                shelf.restock(limit);
            }
            self.shelves.push(shelf);
        }
        self.name_limit = limit;
        let placed = || self.shelves.iter().zip(0..);
        self.places = placed()
            .map(|(shelf, place)| (shelf.member.key, place))
            .collect();
        self.labels = placed()
            .map(|(shelf, place)| (shelf.prefix.label.clone(), place))
            .collect();
        self.routes = Routes::reserving(&self.shelves, limit);
        self.index = None;
        self.holders.keep_only(&self.places);
        for place in 0..self.shelves.len() {
            self.claim_uris(place);
        }
        self.claim_names(0..self.shelves.len());
        self.changes_since(before)
    }

    pub fn set_listing(&mut self, key: ServerKey, listing: Option<Rc<Listing>>) -> Changes {
        self.update(key, |shelf| {
            std::mem::replace(&mut shelf.listing, listing) != shelf.listing
        })
    }

    /// A pinned server with no pins has all its tools withheld.
    pub fn set_pins(&mut self, key: ServerKey, pins: Option<Pins>) -> Changes {
        self.update(key, |shelf| {
            std::mem::replace(&mut shelf.pins, pins) != shelf.pins
        })
    }

    pub fn set_era(&mut self, key: ServerKey, era: Era) -> Changes {
        let before = self.stamps();
        if let Some(&place) = self.places.get(&key) {
            self.shelves[place].era = Some(era);
            self.restamp(place);
        }
        self.changes_since(before)
    }

    /// The host has been shown URIs: from now on the holder of one keeps it.
    pub fn settle(&mut self) {
        self.holders.settle();
    }

    pub(super) fn shelf(&self, key: ServerKey) -> Option<&Shelf> {
        self.shelves.get(*self.places.get(&key)?)
    }

    /// `change` says whether it changed anything.
    fn update(&mut self, key: ServerKey, change: impl FnOnce(&mut Shelf) -> bool) -> Changes {
        let Some(&place) = self.places.get(&key) else {
            return Changes::default();
        };
        if !change(&mut self.shelves[place]) {
            return Changes::default();
        }
        let before = self.stamps();
        // Only bare names can take something from a later server.
        let last = if self.shelves[place].has_bare_names() {
            self.shelves.len()
        } else {
            place + 1
        };
        for shelf in &self.shelves[place..last] {
            self.routes.release(shelf);
        }
        self.shelves[place].restock(self.name_limit);
        if self.shelves[place].member.exposure.search {
            self.index = None;
        }
        let disturbed = self.claim_uris(place);
        self.claim_names(place..last);
        for place in disturbed {
            self.restamp(place);
        }
        self.changes_since(before)
    }

    /// Returns the places of the servers that gained or lost a URI by it.
    fn claim_uris(&mut self, place: usize) -> Vec<usize> {
        let shelf = &self.shelves[place];
        let disturbed = self
            .holders
            .claim(shelf.member.key, shelf.uris(), &self.places);
        disturbed
            .iter()
            .filter_map(|key| self.places.get(key).copied())
            .collect()
    }

    fn claim_names(&mut self, places: Range<usize>) {
        for place in places {
            self.routes
                .claim(&mut self.shelves[place], place, self.name_limit);
            self.restamp(place);
        }
    }

    fn restamp(&mut self, place: usize) {
        let shelf = &self.shelves[place];
        let stamps = Kind::ALL.map(|kind| {
            shelf.listed(kind).fold(0, |stamp, item| {
                let uris: Vec<_> = item
                    .uris
                    .iter()
                    .map(|uri| self.qualified_if_listed(shelf, uri))
                    .collect();
                let name = if item.name.is_empty() {
                    &shelf.prefix.text
                } else {
                    &item.name
                };
                let era = shelf
                    .era
                    .filter(|_| item.uses_tasks)
                    .map(|era| era == Era::Modern);
                digest((stamp, item.digest, name, uris, era))
            })
        });
        self.shelves[place].stamps = stamps;
        self.shelves[place].has_news = true;
    }

    fn stamps(&self) -> [u64; 4] {
        let mut stamps = Kind::ALL.map(|kind| {
            let own = self.shelves.iter().map(|shelf| shelf.stamps[kind as usize]);
            own.filter(|stamp| *stamp != 0)
                .fold(0, |all, stamp| digest((all, stamp)))
        });
        // The gateway's search tool says which servers it covers.
        stamps[Kind::Tools as usize] ^= digest(self.searchable());
        stamps
    }

    fn changes_since(&self, before: [u64; 4]) -> Changes {
        let now = self.stamps();
        let changed = |kind: Kind| before[kind as usize] != now[kind as usize];
        Changes {
            tools: changed(Kind::Tools),
            prompts: changed(Kind::Prompts),
            resources: changed(Kind::Resources) || changed(Kind::Templates),
        }
    }
}
