//! A server's warnings: its own findings, and its clashes with other servers.

use super::findings::{Fault, quoted};
use super::shelf::digest;
use super::{Catalog, Kind, ServerKey, names};
use crate::protocol::Diagnosis;

/// A server whose warnings keep changing is heard again after this many.
const MAX_REMEMBERED_WARNINGS: usize = 256;

impl Catalog {
    /// The warnings that have not been taken before.
    pub fn take_warnings(&mut self) -> Vec<(ServerKey, Diagnosis)> {
        let mut news = Vec::new();
        for place in 0..self.shelves.len() {
            if !std::mem::take(&mut self.shelves[place].has_news) {
                continue;
            }
            let key = self.shelves[place].member.key;
            let warnings = self.warnings(key);
            let told = &mut self.shelves[place].told;
            if told.len() > MAX_REMEMBERED_WARNINGS {
                told.clear();
            }
            let untold = warnings
                .into_iter()
                .filter(|warning| told.insert(digest((&warning.code, &warning.evidence))));
            news.extend(untold.map(|warning| (key, warning)));
        }
        news
    }

    pub fn warnings(&self, key: ServerKey) -> Vec<Diagnosis> {
        let Some(shelf) = self.shelf(key).filter(|shelf| shelf.listing.is_some()) else {
            return Vec::new();
        };
        let mut findings = shelf.findings.clone();
        if let Some(wanted) = &shelf.prefix.instead_of {
            let reason = if wanted.eq_ignore_ascii_case(names::RESERVED) {
                "is reserved"
            } else {
                "belongs to an earlier entry"
            };
            findings.add(
                Fault::PrefixClash,
                format!("{wanted} {reason}, so this one is {}", shelf.prefix.text),
            );
        }
        for kind in Kind::ALL {
            for item in shelf.items(kind) {
                let subject = || format!("{} {}", kind.noun(), quoted(&item.original));
                if item.name != item.wanted {
                    findings.add(
                        Fault::NameClash,
                        format!(
                            "{} is exposed as {}, since {} is not free",
                            subject(),
                            item.name,
                            item.wanted
                        ),
                    );
                }
                for qualified in item
                    .uris
                    .iter()
                    .filter_map(|uri| self.qualified_if_listed(shelf, uri))
                {
                    findings.add(
                        Fault::UriClash,
                        format!("{} is at {}", subject(), quoted(&qualified)),
                    );
                }
            }
        }
        findings.into_diagnoses(&shelf.member.id)
    }
}
