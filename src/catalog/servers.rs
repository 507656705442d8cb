//! Every server's catalog, in config order. A *position* is an index in that order.

use foldhash::HashMap;

use super::server_catalog::ServerCatalog;
use super::{Kind, Member, ServerKey, names};

#[derive(Default)]
pub struct Servers {
    in_order: Vec<ServerCatalog>,
    positions: HashMap<ServerKey, usize>,
    labels: HashMap<String, usize>,
    name_limit: usize,
}

impl Servers {
    /// Members that stay keep their listings.
    pub fn configure(&mut self, members: Vec<Member>, max_name_length: usize) {
        let limit = max_name_length.max(names::MIN_LENGTH_LIMIT);
        let prefixes = names::prefixes(&members, limit);
        let old = std::mem::take(self);
        let keyed = |server: ServerCatalog| (server.key(), server);
        let mut kept: HashMap<_, _> = old.in_order.into_iter().map(keyed).collect();
        for (position, (member, prefix)) in members.into_iter().zip(prefixes).enumerate() {
            self.positions.insert(member.key, position);
            self.labels.insert(prefix.label.clone(), position);
            let server = kept.remove(&member.key);
            let mut server = server.unwrap_or_else(|| ServerCatalog::new(member.clone()));
            if server.set_config(member, prefix) || old.name_limit != limit {
                server.rebuild_items(limit);
            }
            self.in_order.push(server);
        }
        self.name_limit = limit;
    }

    pub fn name_limit(&self) -> usize {
        self.name_limit
    }

    pub fn position(&self, key: ServerKey) -> Option<usize> {
        self.positions.get(&key).copied()
    }

    pub fn at_mut(&mut self, position: usize) -> &mut ServerCatalog {
        &mut self.in_order[position]
    }

    pub fn by_key(&self, key: ServerKey) -> Option<&ServerCatalog> {
        self.get(self.position(key)?)
    }

    /// The server whose URIs are qualified with `label`.
    pub fn by_label(&self, label: &str) -> Option<&ServerCatalog> {
        self.get(*self.labels.get(label)?)
    }

    /// The id of each server that is behind search, with its number of tools.
    pub fn searchable(&self) -> Vec<(&str, usize)> {
        let searched = self.iter().filter(|server| server.uses_search());
        searched
            .map(|server| (&*server.member().id, server.usable(Kind::Tools).count()))
            .collect()
    }
}

impl std::ops::Deref for Servers {
    type Target = [ServerCatalog];

    fn deref(&self) -> &[ServerCatalog] {
        &self.in_order
    }
}
