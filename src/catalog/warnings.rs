//! A server's warnings: its own findings, and its clashes with other servers.

use foldhash::{HashMap, HashSet};

use super::findings::{Fault, Findings, quoted};
use super::items::digest;
use super::server_catalog::ServerCatalog;
use super::servers::Servers;
use super::uris::UriResolver;
use super::{Kind, ServerKey, names};
use crate::protocol::Diagnosis;

/// Bounds the memory for a server whose warnings keep changing. Past it, old ones may repeat.
const MAX_REMEMBERED_WARNINGS: usize = 256;

/// Hands out each warning once.
#[derive(Default)]
pub struct NewWarnings {
    /// The servers that have changed since the last `take`.
    changed: HashSet<ServerKey>,
    reported: HashMap<ServerKey, HashSet<u64>>,
}

impl NewWarnings {
    pub fn mark_changed(&mut self, key: ServerKey) {
        self.changed.insert(key);
    }

    pub fn retain(&mut self, stays: impl Fn(ServerKey) -> bool) {
        self.reported.retain(|key, _| stays(*key));
    }

    pub fn take(
        &mut self,
        servers: &Servers,
        uris: UriResolver<'_>,
    ) -> Vec<(ServerKey, Diagnosis)> {
        let changed = std::mem::take(&mut self.changed);
        let mut new = Vec::new();
        for server in servers.values().filter(|one| changed.contains(&one.key())) {
            let reported = self.reported.entry(server.key()).or_default();
            if reported.len() > MAX_REMEMBERED_WARNINGS {
                reported.clear();
            }
            let mut findings = findings(uris, server);
            // Whether these matter depends on the model, and hosts show all of stderr as errors.
            findings.retain(|fault| !matches!(fault, Fault::Schema(_)));
            for warning in findings.into_diagnoses(&server.member().id) {
                if reported.insert(digest((&warning.code, &warning.evidence))) {
                    new.push((server.key(), warning));
                }
            }
        }
        new
    }
}

pub fn of(uris: UriResolver<'_>, server: &ServerCatalog) -> Vec<Diagnosis> {
    findings(uris, server).into_diagnoses(&server.member().id)
}

fn findings(uris: UriResolver<'_>, server: &ServerCatalog) -> Findings {
    let Some(mut findings) = server.findings().cloned() else {
        return Findings::default();
    };
    if let Some(wanted) = &server.prefix().clashed_with {
        let reason = match wanted.eq_ignore_ascii_case(names::RESERVED) {
            true => "is reserved",
            false => "belongs to an earlier entry",
        };
        let evidence = format!("{wanted} {reason}, so this one is {}", server.prefix().text);
        findings.add(Fault::PrefixClash, evidence);
    }
    for kind in Kind::ALL {
        for item in server.items(kind) {
            let (name, preferred) = (&item.name, &item.preferred_name);
            if name != preferred {
                let rest = format!(" is exposed as {name}, since {preferred} is not free");
                findings.add_about(Fault::NameClash, kind, &item.original, &rest);
            }
            let is_of_app = kind == Kind::Tools && (item.is_app_only || !item.uris.is_empty());
            if is_of_app && !server.prefix().text.is_empty() && *name != item.original {
                let rest = format!(" is exposed as {name}");
                findings.add_about(Fault::PrefixedApp, kind, &item.original, &rest);
            }
            for uri in &item.uris {
                if let Some(qualified) = uris.qualified_if_taken(server, uri) {
                    let rest = format!(" is at {}", quoted(&qualified));
                    findings.add_about(Fault::UriClash, kind, &item.original, &rest);
                }
            }
        }
    }
    findings
}
