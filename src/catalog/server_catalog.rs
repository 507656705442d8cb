//! One server's part of the catalog: what it listed, and the items made from that.

use std::rc::Rc;

use super::findings::Findings;
use super::items::{Item, ItemSource};
use super::names::Prefix;
use super::tool_filter::ToolFilter;
use super::{Kind, Listing, Member, Pins, ServerKey};
use crate::protocol::Era;
use crate::wire::Json;

pub struct ServerCatalog {
    member: Member,
    prefix: Prefix,
    name_limit: usize,
    listing: Option<Rc<Listing>>,
    era: Option<Era>,
    pins: Option<Pins>,
    findings: Findings,
    filter: ToolFilter,
    items: [Vec<Item>; 4],
}

impl ServerCatalog {
    pub fn new(member: Member) -> Self {
        Self {
            member,
            prefix: Prefix::default(),
            name_limit: 0,
            listing: None,
            era: None,
            pins: None,
            findings: Findings::default(),
            filter: ToolFilter::default(),
            items: Default::default(),
        }
    }

    pub fn configure(&mut self, member: Member, prefix: Prefix, name_limit: usize) {
        if (&self.member, &self.prefix, self.name_limit) != (&member, &prefix, name_limit) {
            (self.member, self.prefix, self.name_limit) = (member, prefix, name_limit);
            self.rebuild_items();
        }
    }

    /// This and `set_pins` return whether anything changed, which calls for `rebuild_items`.
    pub fn set_listing(&mut self, listing: Option<Rc<Listing>>) -> bool {
        std::mem::replace(&mut self.listing, listing) != self.listing
    }

    pub fn set_pins(&mut self, pins: Option<Pins>) -> bool {
        std::mem::replace(&mut self.pins, pins) != self.pins
    }

    pub fn set_era(&mut self, era: Era) {
        self.era = Some(era);
    }

    /// Makes the items from the listing, the config and the pins. They have no names until `set_names`.
    pub fn rebuild_items(&mut self) {
        (self.items, self.findings, self.filter) = Default::default();
        if let Some(listing) = &self.listing {
            let (exposure, naming) = (&self.member.exposure, (&*self.prefix.text, self.name_limit));
            self.filter = ToolFilter::new(listing, exposure, naming, &mut self.findings);
            let source = ItemSource {
                listing,
                exposure,
                filter: &self.filter,
                pins: self.pins.as_ref(),
                prefix: &self.prefix.text,
                name_limit: self.name_limit,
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

    pub fn filter(&self) -> &ToolFilter {
        &self.filter
    }

    /// Its tools then have no `outputSchema`, which a cut result would not match.
    pub fn caps_results(&self) -> bool {
        self.member.exposure.max_result_bytes.is_some()
    }

    pub fn name_limit(&self) -> usize {
        self.name_limit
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

    pub fn has_listing(&self) -> bool {
        self.listing.is_some()
    }

    pub fn listed(&self, kind: Kind) -> impl Iterator<Item = &Item> {
        self.usable(kind).filter(move |item| self.lists(kind, item))
    }

    pub fn searchable(&self) -> impl Iterator<Item = &Item> {
        let tools = self.usable(Kind::Tools);
        tools.filter(|tool| !self.lists(Kind::Tools, tool))
    }

    /// False for a tool that is behind search. One for an app alone never is: the host keeps it from
    /// the model, and lets the app call it only if it is listed.
    pub fn lists(&self, kind: Kind, item: &Item) -> bool {
        kind != Kind::Tools
            || !self.member.exposure.search
            || item.is_app_only
            || self.filter.is_always_listed(&item.original)
    }

    pub fn confirms(&self, kind: Kind, item: &Item) -> bool {
        let is_write = self.member.exposure.confirm.writes && !item.is_read_only;
        kind == Kind::Tools && (is_write || self.filter.is_confirmed(&item.original))
    }

    pub fn guards_writes(&self) -> bool {
        self.member.exposure.read_only || self.member.exposure.confirm.writes
    }

    /// An item's definition, repaired and under the server's own name.
    pub fn definition<'a>(&'a self, kind: Kind, item: &'a Item) -> Option<Json<'a>> {
        Json::parse(self.definition_text(kind, item)?)
    }

    pub fn definition_text<'a>(&'a self, kind: Kind, item: &'a Item) -> Option<&'a str> {
        let sent = || self.listing.as_ref()?.items(kind).get(item.position);
        Some(item.repaired.as_ref().or_else(sent)?)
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
