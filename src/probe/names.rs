//! How probed servers' lists would look to a host, beside those of the rest of the config.

use std::collections::BTreeMap;
use std::time::Instant;

use super::report::{Report, Step};
use crate::catalog::{Catalog, ServerKey};
use crate::config::Config;
use crate::diagnose::Diagnosis;
use crate::downstream::{ClientHello, Context};
use crate::gateway::CachedCatalog;

/// How many tools the gateway has of its own.
const STATUS_TOOLS: usize = 1;
const SEARCH_TOOLS: usize = 2;

pub struct Names {
    catalog: Catalog,
    damaged_pins: BTreeMap<String, Diagnosis>,
}

impl Names {
    /// Starts from what each server listed last time.
    pub async fn of(context: &Context, config: &Config) -> Self {
        let hello = ClientHello::last_used(&context.dirs).await;
        let CachedCatalog {
            catalog,
            damaged_pins,
        } = CachedCatalog::load(context, config, &hello).await;
        Self {
            catalog,
            damaged_pins,
        }
    }

    /// Puts what a probe found in the place of the cached listing.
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
        warnings.extend(self.damaged_pins.get(id).cloned());
        let detail = match self.catalog.prefix(key) {
            "" => "no prefix".to_owned(),
            prefix => format!("{prefix}_…"),
        };
        Some(report.complete("names that fit", start.elapsed(), detail, warnings))
    }

    /// How many tools the host is shown, with the gateway's own.
    pub fn listed_tools(&self) -> usize {
        let catalog = &self.catalog;
        let all = catalog.members().map(|(key, _)| catalog.tool_count(key));
        let behind_search: usize = catalog.searchable().iter().map(|(_, count)| count).sum();
        let own = STATUS_TOOLS + SEARCH_TOOLS * usize::from(catalog.uses_search());
        all.sum::<usize>() - behind_search + own
    }

    fn key(&self, id: &str) -> Option<ServerKey> {
        let mut members = self.catalog.members();
        members.find_map(|(key, member)| (member == id).then_some(key))
    }
}
