//! One server's part of the catalog.

use std::hash::BuildHasher;
use std::rc::Rc;

use foldhash::HashSet;
use foldhash::fast::FixedState;

use super::findings::Findings;
use super::holders::Links;
use super::names::Prefix;
use super::{Kind, Listing, Member, Pins};
use crate::protocol::Era;
use crate::wire::Json;

pub struct Shelf {
    pub member: Member,
    pub prefix: Prefix,
    pub listing: Option<Rc<Listing>>,
    pub era: Option<Era>,
    pub pins: Option<Pins>,
    /// The unlisted URIs in its results: those passed on as they were, and the qualified forms.
    pub links: Links,
    pub qualified_links: Links,
    pub findings: Findings,
    /// Stands for what the host sees of each kind; zero for nothing.
    pub stamps: [u64; 4],
    /// The warnings that have been taken, and whether there may be new ones.
    pub told: HashSet<u64>,
    pub has_news: bool,
    pub items: [Vec<Item>; 4],
}

pub struct Item {
    /// The server's name for a tool or prompt; the URI of a resource or template.
    pub original: String,
    pub spelled: Box<str>,
    pub wanted: String,
    /// `wanted`, unless another has the better claim to that.
    pub name: String,
    pub claim: Claim,
    /// Why a pin holds the tool back.
    pub held: Option<&'static str>,
    /// The resources that the item is, or has as its user interface.
    pub uris: Vec<String>,
    pub uses_tasks: bool,
    pub digest: u64,
    /// Its place in the listing, and its text if that had to be repaired.
    pub position: usize,
    pub mended: Option<String>,
}

/// Among one server's items, the first of these gets a name that several want.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Chosen,
    Exact,
    Derived,
}

pub fn digest(value: impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(value)
}

impl Shelf {
    pub fn new(member: Member) -> Self {
        Self {
            member,
            prefix: Prefix::default(),
            listing: None,
            era: None,
            pins: None,
            links: Links::default(),
            qualified_links: Links::default(),
            findings: Findings::default(),
            stamps: [0; 4],
            told: HashSet::default(),
            has_news: false,
            items: Default::default(),
        }
    }

    pub fn items(&self, kind: Kind) -> &[Item] {
        &self.items[kind as usize]
    }

    pub fn items_mut(&mut self, kind: Kind) -> &mut [Item] {
        &mut self.items[kind as usize]
    }

    /// An item's definition, repaired and under the server's own name.
    pub fn definition<'a>(&'a self, kind: Kind, item: &'a Item) -> Option<Json<'a>> {
        let sent = || self.listing.as_ref()?.items(kind).get(item.position);
        Json::parse(item.mended.as_ref().or_else(sent)?)
    }

    pub fn uris(&self) -> impl Iterator<Item = &str> {
        self.items
            .iter()
            .flatten()
            .flat_map(|item| &item.uris)
            .map(String::as_str)
    }

    /// Whether it can have names outside a namespace of its own.
    pub fn has_bare_names(&self) -> bool {
        self.prefix.text.is_empty() || !self.member.exposure.rename.is_empty()
    }
}
