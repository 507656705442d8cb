//! How probed servers' lists would look to a host, beside those of the rest of the config.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use super::cache;
use super::report::{Report, Step};
use crate::catalog::{Catalog, Member, Pins, ServerKey};
use crate::config::{Config, Entry, EntryState, Server};
use crate::diagnose::Diagnosis;
use crate::downstream::{Context, Offer};
use crate::files::off_thread_in_turn;

/// Beside `trunkline_status`, which is always there.
const SEARCH_TOOLS: usize = 2;

pub struct Names {
    catalog: Catalog,
    damaged_pins: Vec<(ServerKey, Diagnosis)>,
}

impl Names {
    /// Starts from what each server listed last time.
    pub async fn of(context: &Context, config: &Config) -> Self {
        Self::load(context, &config.entries, config.settings.max_name_length).await
    }

    /// The same, as if `server` had replaced the entry of its id, or had been added.
    pub(super) async fn with_candidate(
        context: &Context,
        config: &Config,
        server: &Arc<Server>,
        prefix: Option<&str>,
    ) -> Self {
        let candidate = Entry {
            id: server.id.clone(),
            prefix: prefix.map(str::to_owned),
            file: None,
            written: serde_json::Value::Null,
            state: EntryState::Usable(Arc::clone(server)),
        };
        let mut entries = config.entries.clone();
        match entries.iter_mut().find(|entry| entry.id == server.id) {
            Some(entry) => *entry = candidate,
            None => entries.push(candidate),
        }
        Self::load(context, &entries, config.settings.max_name_length).await
    }

    async fn load(context: &Context, entries: &[Entry], max_name_length: usize) -> Self {
        let offer = Offer::usual(&context.dirs).await;
        let (mut members, mut known, mut damaged_pins) = (Vec::new(), Vec::new(), Vec::new());
        for (entry, key) in entries.iter().zip((0..).map(ServerKey)) {
            let mut member = Member::of(key, entry);
            if let Some(server) = entry.server() {
                let pins = pins_of(context, server).await.unwrap_or_else(|damage| {
                    damaged_pins.push((key, damage));
                    None
                });
                // With nothing recorded yet, the gateway would pin whatever it sees first.
                member.exposure.pin = pins.is_some();
                let (_, cached) = cache::load(context, server, &offer).await;
                known.push((key, pins, cached.listing));
            }
            members.push(member);
        }
        let mut catalog = Catalog::new();
        catalog.configure(members, max_name_length);
        for (key, pins, listing) in known {
            catalog.set_pins(key, pins);
            catalog.set_listing(key, listing.map(Rc::new));
        }
        Self {
            catalog,
            damaged_pins,
        }
    }

    /// Puts what a probe found in the place of what was remembered.
    pub fn update(&mut self, id: &str, report: &Report) {
        if let Some(key) = self.key(id) {
            self.catalog.set_listing(key, report.listing.clone());
        }
    }

    /// The last step of a probe that came as far as the lists.
    pub fn check(&self, id: &str, report: &mut Report) -> Option<Step> {
        let start = Instant::now();
        let key = self.key(id).filter(|_| report.listing.is_some())?;
        let mut warnings = self.catalog.warnings(key);
        let damage = self
            .damaged_pins
            .iter()
            .filter(|(damaged, _)| *damaged == key);
        warnings.extend(damage.map(|(_, damage)| damage.clone()));
        let detail = match self.catalog.prefix(key) {
            "" => "no prefix".to_owned(),
            prefix => format!("{prefix}_…"),
        };
        Some(report.complete("names that fit", start.elapsed(), detail, warnings))
    }

    /// How many tools the host is shown, with the gateway's own.
    pub fn listed_tools(&self) -> usize {
        let catalog = &self.catalog;
        let all: usize = catalog
            .members()
            .map(|(key, _)| catalog.tool_count(key))
            .sum();
        let behind_search: usize = catalog.searchable().iter().map(|(_, count)| count).sum();
        all - behind_search
            + 1
            + if catalog.uses_search() {
                SEARCH_TOOLS
            } else {
                0
            }
    }

    fn key(&self, id: &str) -> Option<ServerKey> {
        self.catalog
            .members()
            .find(|(_, member)| *member == id)
            .map(|(key, _)| key)
    }
}

async fn pins_of(context: &Context, server: &Server) -> Result<Option<Pins>, Diagnosis> {
    if !server.exposure.pin {
        return Ok(None);
    }
    let (dirs, id) = (context.dirs.clone(), server.id.clone());
    off_thread_in_turn(move || Pins::load(&dirs, &id)).await
}
