//! The table of exposed names, and who gets a name that two servers want.
//!
//! The earlier entry in the config always wins, so the table is the same whatever the order in
//! which servers answered, and an entry added at the end renames nothing. Prefixes and `rename`
//! are known from the config alone. Only the names of an unprefixed server have to be waited for.

use foldhash::HashMap;

use super::findings::{Fault, nearest, quoted};
use super::shelf::Shelf;
use super::{Catalog, Kind, Route, ServerKey, names};
use crate::protocol::Diagnosis;

const NAMED: [Kind; 2] = [Kind::Tools, Kind::Prompts];

#[derive(Default)]
pub struct Routes {
    /// For tools and for prompts.
    tables: [HashMap<Box<str>, Slot>; 2],
    /// The place in the config of each prefix's owner, and of the first to `rename` to each name.
    namespaces: HashMap<String, usize>,
    chosen: HashMap<String, usize>,
}

struct Slot {
    route: Route,
    held: Option<&'static str>,
}

impl Routes {
    pub fn reserving(shelves: &[Shelf], limit: usize) -> Self {
        let mut routes = Self::default();
        for (place, shelf) in shelves.iter().enumerate().rev() {
            routes.namespaces.insert(shelf.prefix.text.clone(), place);
            let chosen = shelf.member.exposure.rename.values();
            routes
                .chosen
                .extend(chosen.map(|name| (names::chosen(name, limit), place)));
        }
        routes.namespaces.remove("");
        routes
    }

    pub fn release(&mut self, shelf: &Shelf) {
        for (table, kind) in self.tables.iter_mut().zip(NAMED) {
            for item in shelf.items(kind) {
                table.remove(item.name.as_str());
            }
        }
    }

    /// Names a shelf's items. No later shelf that could want one of the names may hold any.
    pub fn claim(&mut self, shelf: &mut Shelf, place: usize, limit: usize) {
        let (server, id, is_searched) = (
            shelf.member.key,
            shelf.member.id.clone(),
            shelf.member.exposure.search,
        );
        for kind in NAMED {
            let mut items: Vec<_> = shelf.items_mut(kind).iter_mut().collect();
            // Stepping aside comes last, so that it cannot take what a sibling wants.
            items.sort_by(|a, b| (a.claim, &a.original).cmp(&(b.claim, &b.original)));
            for stepping_aside in [false, true] {
                items.retain_mut(|item| {
                    let is_free = |name: &str| self.is_free(kind, name, place);
                    item.name = match is_free(&item.wanted) {
                        true => item.wanted.clone(),
                        false if stepping_aside => {
                            // With no underscore it is in nobody's namespace.
                            let trespasses = self.trespasses(&item.wanted, place);
                            let stem = if trespasses {
                                item.wanted.replace('_', "-")
                            } else {
                                item.wanted.clone()
                            };
                            names::first_free(
                                &stem,
                                &format!("{id}/{}", item.original),
                                limit,
                                is_free,
                            )
                        }
                        false => return true,
                    };
                    let listed = kind != Kind::Tools || !is_searched;
                    let route = Route {
                        server,
                        original: item.spelled.clone(),
                        listed,
                    };
                    self.tables[kind as usize].insert(
                        item.name.as_str().into(),
                        Slot {
                            route,
                            held: item.held,
                        },
                    );
                    false
                });
            }
        }
    }

    fn is_free(&self, kind: Kind, name: &str, place: usize) -> bool {
        let is_chosen =
            kind == Kind::Tools && self.chosen.get(name).is_some_and(|owner| *owner < place);
        !is_chosen
            && !self.trespasses(name, place)
            && !self.tables[kind as usize].contains_key(name)
    }

    /// Whether a name is in the gateway's namespace or an earlier server's.
    fn trespasses(&self, name: &str, place: usize) -> bool {
        names::namespace(name).is_some_and(|namespace| {
            namespace == names::RESERVED
                || self
                    .namespaces
                    .get(namespace)
                    .is_some_and(|owner| *owner < place)
        })
    }

    #[inline]
    fn get(&self, kind: Kind, exposed: &str) -> Option<&Route> {
        let slot = self.tables[kind as usize].get(exposed)?;
        slot.held.is_none().then_some(&slot.route)
    }
}

impl Catalog {
    #[inline]
    pub fn tool(&self, exposed: &str) -> Option<&Route> {
        self.routes.get(Kind::Tools, exposed)
    }

    pub fn prompt(&self, exposed: &str) -> Option<&Route> {
        self.routes.get(Kind::Prompts, exposed)
    }

    /// Why a pinned tool has no route.
    pub fn withheld(&self, exposed: &str) -> Option<Diagnosis> {
        let slot = self.routes.tables[Kind::Tools as usize].get(exposed)?;
        let evidence = format!("tool {} {}", quoted(exposed), slot.held?);
        let id = &self.shelf(slot.route.server)?.member.id;
        Some(Fault::Pinned.diagnosis(id).with_evidence([evidence]))
    }

    /// The server that has a name, or failing that, the one that the config gives it to.
    pub fn likely_owner(&self, exposed: &str) -> Option<ServerKey> {
        let Routes {
            tables,
            namespaces,
            chosen,
        } = &self.routes;
        if let Some(slot) = tables.iter().find_map(|table| table.get(exposed)) {
            return Some(slot.route.server);
        }
        let by_prefix = names::namespace(exposed).and_then(|namespace| namespaces.get(namespace));
        let place = by_prefix.into_iter().chain(chosen.get(exposed)).min()?;
        Some(self.shelves[*place].member.key)
    }

    /// The earlier unprefixed servers with no tools yet, which may still take a name from this one.
    pub fn rivals(&self, key: ServerKey) -> impl Iterator<Item = ServerKey> {
        let earlier = self
            .shelves
            .iter()
            .take_while(move |shelf| shelf.member.key != key);
        let unknown = earlier
            .filter(|shelf| shelf.prefix.text.is_empty() && shelf.items(Kind::Tools).is_empty());
        unknown.map(|shelf| shelf.member.key)
    }

    /// The tool or prompt that an unknown name was probably meant to be.
    pub fn suggest(&self, exposed: &str) -> Option<String> {
        let slots = self.routes.tables.iter().flatten();
        let names = slots.filter(|(name, slot)| slot.held.is_none() && ***name != *exposed);
        nearest(exposed, names.map(|(name, _)| &**name)).map(str::to_owned)
    }
}
