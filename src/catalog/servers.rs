//! Every server's catalog, in config order. A *position* is an index in that order.

use foldhash::HashMap;
use indexmap::IndexMap;

use super::server_catalog::ServerCatalog;
use super::{Member, ServerKey, names};

type ByKey = IndexMap<ServerKey, ServerCatalog, foldhash::fast::RandomState>;

#[derive(Default)]
pub struct Servers {
    by_key: ByKey,
    labels: HashMap<String, ServerKey>,
}

impl Servers {
    /// Members that stay keep their listings.
    pub fn configure(&mut self, members: Vec<Member>, max_name_length: usize) {
        let limit = max_name_length.max(names::MIN_LENGTH_LIMIT);
        let prefixes = names::prefixes(&members, limit);
        let mut old = std::mem::take(self).by_key;
        for (member, prefix) in members.into_iter().zip(prefixes) {
            self.labels.insert(prefix.label.clone(), member.key);
            let kept = old.swap_remove(&member.key);
            let mut server = kept.unwrap_or_else(|| ServerCatalog::new(member.clone()));
            server.configure(member, prefix, limit);
            self.by_key.insert(server.key(), server);
        }
    }

    pub fn at_mut(&mut self, position: usize) -> &mut ServerCatalog {
        &mut self.by_key[position]
    }

    /// The server whose URIs are qualified with `label`.
    pub fn by_label(&self, label: &str) -> Option<&ServerCatalog> {
        self.get(self.labels.get(label)?)
    }

    pub fn behind_search(&self) -> impl Iterator<Item = &ServerCatalog> {
        self.values()
            .filter(|server| server.member().exposure.search)
    }
}

impl std::ops::Deref for Servers {
    type Target = ByKey;

    fn deref(&self) -> &ByKey {
        &self.by_key
    }
}
