//! The catalog as the cache has it, with no server launched.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::catalog::{Catalog, Pins, ServerKey};
use crate::config::Config;
use crate::diagnose::Diagnosis;
use crate::downstream::{CachedState, ClientHello, Context, prepare};

pub struct CachedCatalog {
    pub catalog: Catalog,
    /// By server id.
    pub damaged_pins: BTreeMap<String, Diagnosis>,
}

impl CachedCatalog {
    pub async fn load(context: &Context, config: &Config, hello: &ClientHello) -> Self {
        let (mut stored, mut damaged_pins) = (BTreeMap::new(), BTreeMap::new());
        for (index, entry) in config.entries.iter().enumerate() {
            if let Some(server) = entry.server() {
                let id = entry.id.clone();
                let pins = match server.exposure.pin {
                    true => context.on_disk(move |dirs, _| Pins::load(dirs, &id)).await,
                    false => Ok(None),
                };
                let pins = pins.unwrap_or_else(|damage| {
                    damaged_pins.insert(entry.id.clone(), damage);
                    None
                });
                let mut cached = CachedState::load(context, server, hello).await;
                let nearest = cached.take_nearest();
                let listing = cached.get().listing.clone().or(nearest);
                if let Some(listing) = &listing {
                    prepare(context, listing, pins.is_some()).await;
                }
                stored.insert(index, (pins, listing));
            }
        }
        let is_pinned = |index| matches!(stored.get(&index), Some((Some(_), _)));
        let max_name_length = config.settings.max_name_length;
        let mut catalog = Catalog::preview(&config.entries, max_name_length, is_pinned);
        for (index, (pins, listing)) in stored {
            let key = ServerKey(index as u32);
            catalog.set_pins(key, pins);
            catalog.set_listing(key, listing.map(Rc::new));
        }
        Self {
            catalog,
            damaged_pins,
        }
    }
}
