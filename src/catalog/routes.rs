//! The table of exposed names, and which server gets a name that two want.
//!
//! The earlier entry in the config always wins, so the table is the same whatever the order in
//! which servers answered, and an entry added at the end renames nothing. Prefixes and `rename`
//! are known from the config alone. Only the names of an unprefixed server have to be waited for.

use foldhash::HashMap;

use super::server_catalog::ServerCatalog;
use super::servers::Servers;
use super::{Kind, Route, names};

pub const NAMED: [Kind; 2] = [Kind::Tools, Kind::Prompts];

/// Each exposed name's route, and why a pin withholds it, if one does.
type Table = HashMap<Box<str>, (Route, Option<&'static str>)>;

#[derive(Default)]
pub struct Routes {
    /// For tools and for prompts.
    tables: [Table; 2],
    /// The position of each prefix's owner, and of the first server to `rename` to each name.
    namespaces: HashMap<String, usize>,
    renamed: HashMap<String, usize>,
}

impl Routes {
    /// No routes yet, with the prefixes and the names in `rename` reserved.
    pub fn new(servers: &Servers) -> Self {
        let mut routes = Self::default();
        for (position, server) in servers.values().enumerate().rev() {
            let prefix = server.prefix().text.clone();
            routes.namespaces.insert(prefix, position);
            for name in server.member().exposure.rename.values() {
                let name = names::renamed(name, server.name_limit());
                routes.renamed.insert(name, position);
            }
        }
        routes.namespaces.remove("");
        routes
    }

    pub fn release(&mut self, server: &ServerCatalog) {
        for (table, kind) in self.tables.iter_mut().zip(NAMED) {
            for item in server.items(kind) {
                table.remove(item.name.as_str());
            }
        }
    }

    /// Routes a server's items, and returns their names. Later servers that could want one of the
    /// names must have been released.
    pub fn assign(&mut self, server: &ServerCatalog, position: usize, kind: Kind) -> Vec<String> {
        let mut assigned = vec![String::new(); server.items(kind).len()];
        let mut unnamed: Vec<_> = server
            .items(kind)
            .iter()
            .enumerate()
            .zip(&mut assigned)
            .collect();
        unnamed.sort_by_key(|&((_, item), _)| (item.priority, &item.original));
        // Hashed names come last, so that none takes the name that a sibling prefers.
        for may_hash in [false, true] {
            unnamed.retain_mut(|((index, item), name)| {
                let is_free = |name: &str| self.is_free(kind, name, position);
                **name = item.preferred_name.clone();
                if !is_free(name) {
                    if !may_hash {
                        return true;
                    }
                    if self.is_in_foreign_namespace(name, position) {
                        // A name with no underscore is in no namespace.
                        **name = name.replace('_', "-");
                    }
                    let seed = format!("{}/{}", server.member().id, item.original);
                    **name = names::first_free(name, &seed, server.name_limit(), is_free);
                }
                let route = Route {
                    server: server.key(),
                    original: item.original_json.clone(),
                    listed: server.lists(kind, item),
                    is_app_only: item.is_app_only,
                    is_read_only: item.is_read_only,
                    relies_on_hint: item.is_read_only && server.guards_writes(),
                    needs_confirmation: server.confirms(kind, item),
                    item: *index,
                };
                self.tables[kind as usize].insert(name.as_str().into(), (route, item.withheld));
                false
            });
        }
        assigned
    }

    fn is_free(&self, kind: Kind, name: &str, position: usize) -> bool {
        let renamer = self.renamed.get(name).filter(|_| kind == Kind::Tools);
        renamer.is_none_or(|owner| *owner >= position)
            && !self.is_in_foreign_namespace(name, position)
            && !self.tables[kind as usize].contains_key(name)
    }

    /// Whether a name is in the gateway's namespace or an earlier server's.
    fn is_in_foreign_namespace(&self, name: &str, position: usize) -> bool {
        names::namespace(name).is_some_and(|namespace| {
            let owner = self.namespaces.get(namespace);
            namespace == names::RESERVED || owner.is_some_and(|owner| *owner < position)
        })
    }

    #[inline]
    pub fn get(&self, kind: Kind, exposed: &str) -> Option<&Route> {
        let (route, withheld) = self.tables[kind as usize].get(exposed)?;
        withheld.is_none().then_some(route)
    }

    /// The route of a tool that its pin withholds, and the reason.
    pub fn withheld(&self, exposed: &str) -> Option<(&Route, &'static str)> {
        let (route, withheld) = self.tables[Kind::Tools as usize].get(exposed)?;
        Some((route, (*withheld)?))
    }

    /// The position of the server for which the config reserves a name.
    pub fn reserved_by(&self, exposed: &str) -> Option<usize> {
        let by_prefix = names::namespace(exposed).and_then(|prefix| self.namespaces.get(prefix));
        let owners = by_prefix.into_iter().chain(self.renamed.get(exposed));
        owners.min().copied()
    }

    /// Those that a model may be told of.
    pub fn usable_names(&self) -> impl Iterator<Item = &str> {
        let all = self.tables.iter().flatten();
        all.filter_map(|(name, (route, withheld))| {
            (withheld.is_none() && !route.is_app_only).then_some(&**name)
        })
    }
}
