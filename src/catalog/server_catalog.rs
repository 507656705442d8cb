//! One server's part of the catalog: what it listed, and the items made from that.

use std::rc::Rc;

use super::findings::Findings;
use super::items::{Item, ItemSource};
use super::names::Prefix;
use super::{Kind, Listing, Member, Pins, ServerKey};
use crate::protocol::Era;
use crate::wire::Json;

pub struct ServerCatalog {
    member: Member,
    prefix: Prefix,
    listing: Option<Rc<Listing>>,
    era: Option<Era>,
    pins: Option<Pins>,
    findings: Findings,
    items: [Vec<Item>; 4],
}

impl ServerCatalog {
    pub fn new(member: Member) -> Self {
        Self {
            member,
            prefix: Prefix::default(),
            listing: None,
            era: None,
            pins: None,
            findings: Findings::default(),
            items: Default::default(),
        }
    }

    /// This and the next two return whether anything changed, which calls for `rebuild_items`.
    pub fn set_config(&mut self, member: Member, prefix: Prefix) -> bool {
        replace(&mut self.member, member) | replace(&mut self.prefix, prefix)
    }

    pub fn set_listing(&mut self, listing: Option<Rc<Listing>>) -> bool {
        replace(&mut self.listing, listing)
    }

    pub fn set_pins(&mut self, pins: Option<Pins>) -> bool {
        replace(&mut self.pins, pins)
    }

    pub fn set_era(&mut self, era: Era) {
        self.era = Some(era);
    }

    /// Makes the items from the listing, the config and the pins. They have no names until `set_names`.
    pub fn rebuild_items(&mut self, name_limit: usize) {
        (self.items, self.findings) = Default::default();
        if let Some(listing) = &self.listing {
            let source = ItemSource {
                listing,
                exposure: &self.member.exposure,
                pins: self.pins.as_ref(),
                prefix: &self.prefix.text,
                name_limit,
            };
            self.items = Kind::ALL.map(|kind| source.items(kind, &mut self.findings));
        }
    }

    pub fn set_names(&mut self, kind: Kind, names: Vec<String>) {
        for (item, name) in self.items[kind as usize].iter_mut().zip(names) {
            item.name = name;
        }
    }

    pub fn key(&self) -> ServerKey {
        self.member.key
    }

    pub fn member(&self) -> &Member {
        &self.member
    }

    pub fn prefix(&self) -> &Prefix {
        &self.prefix
    }

    pub fn era(&self) -> Option<Era> {
        self.era
    }

    pub fn instructions(&self) -> Option<&str> {
        self.listing.as_ref()?.instructions.as_deref()
    }

    /// The faults in its own lists. None until it has a listing.
    pub fn findings(&self) -> Option<&Findings> {
        self.listing.as_ref().map(|_| &self.findings)
    }

    pub fn items(&self, kind: Kind) -> &[Item] {
        &self.items[kind as usize]
    }

    /// The items that no pin withholds, whether they are listed or behind search.
    pub fn usable(&self, kind: Kind) -> impl Iterator<Item = &Item> {
        let items = self.items(kind).iter();
        items.filter(|item| item.withheld.is_none())
    }

    pub fn listed(&self, kind: Kind) -> impl Iterator<Item = &Item> {
        self.usable(kind).take_while(move |_| self.lists(kind))
    }

    /// False for tools that are behind search.
    pub fn lists(&self, kind: Kind) -> bool {
        kind != Kind::Tools || !self.uses_search()
    }

    pub fn uses_search(&self) -> bool {
        self.member.exposure.search
    }

    /// An item's definition, repaired and under the server's own name.
    pub fn definition<'a>(&'a self, kind: Kind, item: &'a Item) -> Option<Json<'a>> {
        let sent = || self.listing.as_ref()?.items(kind).get(item.position);
        Json::parse(item.repaired.as_ref().or_else(sent)?)
    }

    pub fn uris(&self) -> impl Iterator<Item = &str> {
        let items = self.items.iter().flatten();
        items.flat_map(|item| &item.uris).map(String::as_str)
    }

    /// Whether it can have names outside a namespace of its own.
    pub fn has_unprefixed_names(&self) -> bool {
        self.prefix.text.is_empty() || !self.member.exposure.rename.is_empty()
    }
}

fn replace<T: PartialEq>(field: &mut T, value: T) -> bool {
    std::mem::replace(field, value) != *field
}
