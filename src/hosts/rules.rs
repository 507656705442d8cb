//! A host's settings that restrict a server by its id. Behind the gateway they would miss it.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde_json::Value;

use super::host_file::HostFile;
use super::key_path;
use crate::config::Document;
use crate::diagnose::Diagnosis;
use crate::files::Environment;
use crate::known_hosts::Quirk;

/// What hosts put before a server's id in a tool's full name.
const NAME_STARTS: [&str; 3] = ["", "mcp__", "mcp_"];

#[derive(Default)]
pub struct HostRules {
    restrictions: Vec<Setting>,
    allow_lists: Vec<Setting>,
    /// The ids that another of the host's files also defines, in another way, and that file.
    overridden: Vec<(String, PathBuf)>,
    takes_bare_names: bool,
}

struct Setting {
    file: PathBuf,
    key: &'static str,
    value: Value,
}

impl HostRules {
    /// From the user's files and the projects'. One that does not parse has none.
    pub fn load(file: &HostFile, workspace: Option<&Path>, environment: &Environment) -> Self {
        let files = &file.host.files;
        let scopes = [None].into_iter().chain(workspace.map(Some));
        let usual = Vec::from_iter(
            scopes.flat_map(|project| HostFile::all(file.host, project, environment)),
        );
        let mut found = Self {
            overridden: overridden(file, &usual),
            takes_bare_names: file.host.format.has(Quirk::RulesTakeBareNames),
            ..Self::default()
        };
        let paths = usual.into_iter().map(|usual| usual.path);
        for own in IndexSet::<PathBuf>::from_iter(
            paths.chain([file.path.clone()]).chain(project_files(file)),
        ) {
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
        if let Some(rule) = self.rule_for(id) {
            return Err(rule.would_lapse("it"));
        }
        let other = self.overridden.iter().find(|(other, _)| other == id);
        other.map_or(Ok(()), |(_, file)| {
            let cause = format!(
                "{} overrides or disables it, which would not apply behind the gateway",
                file.display()
            );
            let hint = "to move it, keep one of the two entries and import again";
            Err(Diagnosis::new("host-rule", cause, hint))
        })
    }

    /// Fails if a rule names one of a server's tools without the server's id.
    pub fn check_tool(&self, name: &str) -> Result<(), Diagnosis> {
        let lists_it = |rule: &&Setting| {
            (rule.value.as_array()).is_some_and(|names| names.contains(&name.into()))
        };
        let rule = self
            .restrictions
            .iter()
            .find(lists_it)
            .filter(|_| self.takes_bare_names);
        rule.map_or(Ok(()), |rule| {
            Err(rule.would_lapse(&format!("its tool {name}")))
        })
    }

    /// For a server that is behind the gateway already, as another host's import can put it there.
    pub fn missed(&self, id: &str, title: &str) -> Option<Diagnosis> {
        let rule = self.rule_for(id)?;
        let cause = format!(
            "{title} gets {id} through the gateway, where the rule for it in {rule} does not apply"
        );
        let hint = "write the rule for the gateway's names of its tools, or hide them with \"disabledTools\" in the gateway's config";
        Some(Diagnosis::new("host-rule", cause, hint))
    }

    fn rule_for(&self, id: &str) -> Option<&Setting> {
        self.restrictions
            .iter()
            .find(|rule| restricts(&rule.value, id))
    }
}

/// The files of each project that the user's file lists, as the user's servers run in them all.
fn project_files(file: &HostFile) -> Vec<PathBuf> {
    let files = &file.host.files;
    let key = files.projects_key.filter(|_| file.project.is_none());
    let projects = key.and_then(|key| file.open().ok()?.value()[key].as_object().cloned());
    let folders = projects.iter().flat_map(|projects| projects.keys());
    folders
        .flat_map(|folder| {
            files
                .project
                .iter()
                .map(move |name| Path::new(folder).join(name))
        })
        .collect()
}

/// A project's files count, and those beside this one. The user's others belong to other editions of the host.
fn overridden(file: &HostFile, usual: &[HostFile]) -> Vec<(String, PathBuf)> {
    let entries = |file: &HostFile| file.open().map_or(vec![], |document| document.entries());
    let is_read_too = |other: &&HostFile| {
        other.identity() != file.identity()
            && (other.project.is_some() || other.path.parent() == file.path.parent())
    };
    let own = entries(file);
    let mut found = Vec::new();
    for other in usual.iter().filter(is_read_too) {
        let different = entries(other)
            .into_iter()
            .filter(|entry| !own.contains(entry));
        found.extend(different.map(|(id, _)| (id, other.path.clone())));
    }
    found
}

impl Setting {
    fn would_lapse(&self, subject: &str) -> Diagnosis {
        let cause =
            format!("{self} has a rule for {subject}, which would not apply behind the gateway");
        let hint = "to move it, take that rule out and import again; \"disabledTools\" in the gateway's config hides tools";
        Diagnosis::new("host-rule", cause, hint)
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
    let names_it = |name: &str| may_name(name, id);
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

/// Whether a name or a glob could stand for the server, or for a tool of it.
fn may_name(rule: &str, id: &str) -> bool {
    // Hosts put `_` for what a tool's name cannot hold.
    let is_replaced = |letter: char| !letter.is_ascii_alphanumeric() && letter != '-';
    let (rule, id) = (rule.to_lowercase().replace(':', "_"), id.to_lowercase());
    let spellings = [id.replace(':', "_"), id.replace(is_replaced, "_")].map(|id| id + "_");
    // These match the gateway's names as they did the server's.
    if rule.starts_with('*')
        || NAME_STARTS
            .iter()
            .any(|start| rule.strip_prefix(start) == Some("*"))
    {
        return false;
    }
    let mut rests = NAME_STARTS
        .iter()
        .filter_map(|start| rule.strip_prefix(start));
    rests.any(|rest| {
        spellings
            .iter()
            .any(|start| match rest.split_once(['*', '?']) {
                Some((head, _)) => head.starts_with(start) || start.starts_with(head),
                None => format!("{rest}_").starts_with(start),
            })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_names_a_server_as_its_host_spells_it() {
        for (rule, id, expected) in [
            ("mcp__my_db__go", "my.db", true),
            ("mcp__my_db", "My DB", true),
            ("mcp:db:go", "db", true),
            ("mcp______go", "地图", true),
            ("d*", "db", true),
            ("d?_go", "db", true),
            ("db_delete*", "db", true),
            ("mcp__*__go", "db", true),
            ("mcp__db2__go", "db", false),
            ("mcp__other__*", "地图", false),
            ("Bash(rm *)", "bash", false),
            ("dc*", "db", false),
            ("*_go", "db", false),
            ("mcp__*", "db", false),
        ] {
            assert_eq!(may_name(rule, id), expected, "{rule} {id}");
        }
    }
}
