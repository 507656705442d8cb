//! A host's filters take only a server's own names for its tools, where ours also take the listed ones.

use std::cell::OnceCell;

use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::output;
use super::run::block_on;
use crate::catalog::Catalog;
use crate::config::{self, Sources};
use crate::downstream::{ClientHello, Context};
use crate::files::Dirs;
use crate::gateway::CachedCatalog;
use crate::known_hosts::Host;
use crate::redact::Redactor;

pub struct OwnToolNames<'a> {
    sources: &'a Sources,
    dirs: &'a Dirs,
    cached: OnceCell<Catalog>,
}

impl<'a> OwnToolNames<'a> {
    pub fn new(sources: &'a Sources, dirs: &'a Dirs) -> Self {
        Self {
            sources,
            dirs,
            cached: OnceCell::new(),
        }
    }

    /// Only in those of the entry's filters that the host can keep.
    pub fn put_in_filters(&self, id: &str, entry: &mut Value, host: &Host) {
        for (key, value) in entry.as_object_mut().into_iter().flatten() {
            let alone = Map::from_iter([(key.clone(), value.clone())]);
            let ours = config::normalise(&alone, &mut Vec::new());
            let is_kept = |key: &&str| ours.contains_key(*key) && host.format.key(key).is_some();
            if let Some(patterns) = value.as_array_mut()
                && config::TOOL_FILTER_KEYS.iter().any(is_kept)
            {
                let written = patterns.iter().filter_map(config::scalar);
                let own = written.flat_map(|pattern| self.own_names(id, pattern));
                *patterns = (IndexSet::<String>::from_iter(own)
                    .into_iter()
                    .map(Value::from))
                .collect();
            }
        }
    }

    fn own_names(&self, id: &str, pattern: String) -> Vec<String> {
        let catalog = self.cached.get_or_init(|| self.load());
        let Some((server, _)) = catalog.members().find(|(_, member)| *member == id) else {
            return vec![pattern];
        };
        if let Some(names) = catalog.own_tool_names(server, &pattern) {
            return names;
        }
        let prefix = format!("{}_", catalog.prefix(server));
        let Some(bare) = pattern.strip_prefix(&prefix).map(String::from) else {
            return vec![pattern];
        };
        output::warn(format_args!(
            "{id}: its tools are not in the cache, so its filter gets both \"{pattern}\" and \"{bare}\"; keep the server's own name for the tool"
        ));
        vec![pattern, bare]
    }

    fn load(&self) -> Catalog {
        let config = config::load(self.sources, self.dirs);
        let environment = self.sources.environment.clone();
        block_on(async {
            let context = Context::new(environment, self.dirs.clone(), Redactor::default());
            let hello = ClientHello::last_used(self.dirs).await;
            CachedCatalog::load(&context, &config, &hello).await.catalog
        })
    }
}
