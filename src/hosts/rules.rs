//! A host's settings that restrict a server by its id. Behind the gateway they would miss it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::host_file::HostFile;
use super::key_path;
use crate::config::Document;
use crate::diagnose::Diagnosis;
use crate::files::Environment;

/// What hosts put before a server's id in a tool's full name.
const NAME_STARTS: [&str; 4] = ["", "mcp__", "mcp_", "mcp:"];

#[derive(Default)]
pub struct HostRules {
    restrictions: Vec<Setting>,
    allow_lists: Vec<Setting>,
}

struct Setting {
    file: PathBuf,
    key: &'static str,
    value: Value,
}

impl HostRules {
    /// From the user's files and the workspace's. One that does not parse has none.
    pub fn load(file: &HostFile, workspace: Option<&Path>, environment: &Environment) -> Self {
        let (files, mut found) = (&file.host.files, Self::default());
        let scopes = [None].into_iter().chain(workspace.map(Some));
        let usual = scopes.flat_map(|project| HostFile::all(file.host, project, environment));
        for own in usual.map(|usual| usual.path).chain([file.path.clone()]) {
            let beside = files
                .rules
                .files
                .iter()
                .map(|name| own.with_file_name(name));
            for path in beside.chain([own.clone()]) {
                let Ok(document) = Document::open_for(Some(files), &path) else {
                    continue;
                };
                let root = document.value();
                let settings = |key: &&'static str| {
                    let setting = |value: &Value| Setting {
                        file: path.components().collect(),
                        key,
                        value: value.clone(),
                    };
                    Vec::from_iter(key_path::select(&root, key).into_iter().map(setting))
                };
                let keys = (files.rules.keys.iter()).filter(|key| !key.is_empty() || path != own);
                found.restrictions.extend(keys.flat_map(settings));
                found
                    .allow_lists
                    .extend(files.rules.allow_list.iter().flat_map(settings));
            }
        }
        found
    }

    /// Fails if the host would not start the entry of this id.
    pub fn check_allowed(&self, id: &str) -> Result<(), Diagnosis> {
        let lacks_it = |list: &&Setting| {
            let ids = list.value.as_array();
            ids.is_some_and(|ids| !ids.is_empty() && !ids.contains(&id.into()))
        };
        self.allow_lists
            .iter()
            .find(lacks_it)
            .map_or(Ok(()), |list| {
                let cause = format!("{list} does not list \"{id}\", so the host does not start it");
                Err(Diagnosis::new(
                    "host-rule",
                    cause,
                    "add it to that list, and run this again",
                ))
            })
    }

    /// Fails if moving this server would lift a restriction.
    pub fn check_free(&self, id: &str) -> Result<(), Diagnosis> {
        self.check_allowed(id)?;
        let rule =
            (self.restrictions.iter()).find(|rule| restricts(&rule.value, &id.to_lowercase()));
        rule.map_or(Ok(()), |rule| {
            let cause = format!("{rule} has a rule for it, which would not apply behind the gateway");
            let hint = "to move it, take that rule out and import again; \"disabledTools\" in the gateway's config hides tools";
            Err(Diagnosis::new("host-rule", cause, hint))
        })
    }
}

impl std::fmt::Display for Setting {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if !self.key.is_empty() {
            write!(out, "\"{}\" in ", self.key.replace('/', "."))?;
        }
        write!(out, "{}", self.file.display())
    }
}

/// Whether a list has, or an object has a key for, the server or one of its tools.
fn restricts(rules: &Value, id: &str) -> bool {
    let names_it = |name: &str| {
        let name = name.to_lowercase();
        let rest = |start: &&str| name.strip_prefix(start)?.strip_prefix(id);
        (NAME_STARTS.iter().filter_map(rest))
            .any(|rest| rest.is_empty() || rest.starts_with(['_', ':', '*']))
    };
    let allows = |rule: &Value| {
        *rule == true || rule == "allow" || rule["default"] == "allow" || rule["enabled"] == true
    };
    match rules {
        Value::Array(names) => names.iter().filter_map(Value::as_str).any(names_it),
        Value::Object(rules) => rules
            .iter()
            .any(|(name, rule)| names_it(name) && !allows(rule)),
        _ => false,
    }
}
