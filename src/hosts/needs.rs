//! What our entry has to ask of a host, so that the servers behind it get what they would directly.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{key_path, spelling};
use crate::config::{self, Layers, Origin, PASSED_VARIABLES, Project, Sources, passed_names};
use crate::files::Dirs;
use crate::known_hosts::{Forwarding, Host, Quirk, Reference};

/// Every host passes these on.
const BASIC_VARIABLES: [&str; 6] = ["HOME", "PATH", "SHELL", "TMPDIR", "USER", "USERPROFILE"];
/// The host would have used these to reach a remote server, and now the gateway does.
const NETWORK_VARIABLES: [&str; 10] = [
    "ALL_PROXY",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "all_proxy",
    "https_proxy",
    "http_proxy",
    "no_proxy",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
];
/// The lowest and the highest of the hosts' own limits for a call. Raising ours must not lower one.
const USUAL_CALL_LIMITS_MS: (f64, f64) = (60_000.0, 600_000.0);

#[derive(Clone, Default)]
pub struct Needs {
    variables: BTreeSet<String>,
    longest_call_ms: f64,
}

impl Needs {
    /// A file that does not parse needs nothing.
    pub fn of(sources: &Sources, dirs: &Dirs) -> Self {
        let mut needs = Self::default();
        let mut add_served = |files: &[PathBuf], only_from: Option<&PathBuf>| {
            let layers = Layers::read(files);
            let served = layers.ids().filter(|id| sources.serves(id));
            for entry in served.filter_map(|id| layers.get(id)) {
                if only_from.is_none_or(|file| entry.has_keys_from(file)) {
                    needs.add(
                        &entry.written,
                        entry.origin(sources.origin(&entry.file, dirs)),
                    );
                }
            }
        };
        add_served(&sources.files, None);
        // The user's own entry serves every project.
        if sources.takes_projects(dirs) {
            for project in Project::all_files(dirs) {
                add_served(&[dirs.config_file(), project.clone()], Some(&project));
            }
        }
        needs
    }

    pub fn add(&mut self, written: &Value, origin: Origin) {
        let Some(members) = written
            .as_object()
            .filter(|_| !config::is_disabled(written))
        else {
            return;
        };
        let entry = Value::from(config::normalise(members, &mut Vec::new()));
        let mut names = config::inherited_variables(members, origin);
        names.extend(passed_names(written).map(str::to_owned));
        if entry.get("url").is_some() {
            let is_set = |name: &&str| origin.environment.variables().any(|(own, _)| own == *name);
            names.extend(
                NETWORK_VARIABLES
                    .into_iter()
                    .filter(is_set)
                    .map(str::to_owned),
            );
        }
        names.retain(|name| !BASIC_VARIABLES.contains(&name.as_str()));
        self.variables.extend(names);
        let limit = key_path::number(&entry, "callTimeoutMs");
        self.longest_call_ms = self.longest_call_ms.max(limit.unwrap_or_default());
    }

    /// Adds to our entry what it lacks, and names that. Nothing is taken out: the user may have put it there.
    pub fn apply(&self, host: &Host, entry: &mut Value) -> Vec<String> {
        let mut added = Vec::new();
        let waiting: Value = host.format.waiting.parse().unwrap_or_default();
        raise(entry, "", &waiting, &mut added);
        let (lowest, highest) = USUAL_CALL_LIMITS_MS;
        let has_limit = self.longest_call_ms > lowest && !host.format.has(Quirk::NoCallLimit);
        if let Some(timeout) = host.format.call_timeout.filter(|_| has_limit) {
            let limit = key_path::number(entry, timeout.key).unwrap_or_default();
            if limit * (timeout.unit_ms as f64) < self.longest_call_ms {
                spelling::put_timeout(entry, timeout, self.longest_call_ms.max(highest));
                added.push(format!("a longer \"{}\"", timeout.key));
            }
        }
        for name in &self.variables {
            if forward(host, entry, name) {
                added.push(format!("the variable {name}"));
            }
        }
        added
    }
}

/// Sets each of the wanted values that is missing, or is a smaller number.
fn raise(entry: &mut Value, path: &str, wanted: &Value, added: &mut Vec<String>) {
    if let Some(members) = wanted.as_object() {
        for (key, value) in members {
            raise(
                entry,
                format!("{path}/{key}").trim_start_matches('/'),
                value,
                added,
            );
        }
    } else if key_path::get(entry, path).is_none()
        || key_path::number(entry, path) < key_path::number(wanted, "")
    {
        key_path::put(entry, path, wanted.clone());
        added.push(format!("\"{path}\": {wanted}"));
    }
}

/// Whether the entry had to be changed to pass this variable on.
fn forward(host: &Host, entry: &mut Value, name: &str) -> bool {
    if entry["env"].get(name).is_some() || passed_names(entry).any(|passed| passed == name) {
        return false;
    }
    match host.format.forwarding {
        Forwarding::None => return false,
        Forwarding::Only(kept_back) if !kept_back.contains(&name) => return false,
        Forwarding::ByName => {
            let mut names = entry[PASSED_VARIABLES]
                .as_array()
                .cloned()
                .unwrap_or_default();
            names.push(name.into());
            entry[PASSED_VARIABLES] = names.into();
        }
        Forwarding::ByReference | Forwarding::Only(_) => {
            // With no default, a host leaves the reference to an unset variable as its value.
            let has_defaults = host.format.references.contains(&Reference::WithDefault);
            let reference = format!("${{{name}{}}}", if has_defaults { ":-" } else { "" });
            key_path::put(entry, &format!("env/{name}"), json!(reference));
        }
    }
    true
}
