//! How probed servers' lists would look to a host, beside those of the rest of the config.

use std::collections::BTreeMap;
use std::time::Instant;

use super::report::{Report, Step};
use crate::catalog::{Catalog, Cost, ServerKey};
use crate::config::Config;
use crate::diagnose::Diagnosis;
use crate::downstream::{ClientHello, Context};
use crate::gateway::{CachedCatalog, write_own_tools};
use crate::wire::Json;

pub struct Names {
    catalog: Catalog,
    max_name_length: usize,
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
            max_name_length: config.settings.max_name_length,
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

    /// Of all that the host is shown, with the gateway's own tools.
    pub fn cost(&self) -> Cost {
        let catalog = &self.catalog;
        let servers = catalog
            .members()
            .map(|(key, _)| Cost::of_server(catalog, key));
        let (mut cost, mut own) = (servers.sum::<Cost>(), r#"{"tools":["#.to_owned());
        write_own_tools(catalog, &mut own);
        own += "]}";
        let own = Json::parse(&own).unwrap_or(Json::EMPTY_OBJECT);
        own.items_of("tools")
            .for_each(|tool| cost.add_tool(tool.raw()));
        cost
    }

    /// None for a server that has never listed, or has just failed.
    pub fn cost_of(&self, id: &str) -> Option<Cost> {
        let key = self.key(id).filter(|key| self.catalog.has_listing(*key))?;
        Some(Cost::of_server(&self.catalog, key))
    }

    /// What `cost` would be with these servers behind search.
    pub fn cost_with_search(&mut self, ids: &[&str]) -> Cost {
        let configured = self.catalog.configured();
        let mut changed = configured.clone();
        for member in &mut changed {
            member.exposure.search |= ids.contains(&&*member.id);
        }
        self.catalog.configure(changed, self.max_name_length);
        let cost = self.cost();
        self.catalog.configure(configured, self.max_name_length);
        cost
    }

    fn key(&self, id: &str) -> Option<ServerKey> {
        let mut members = self.catalog.members();
        members.find_map(|(key, member)| (member == id).then_some(key))
    }
}
