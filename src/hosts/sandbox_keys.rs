//! `sandboxEnabled` and `sandbox`, to and from VS Code's file.

use serde_json::Value;

use super::host_file::HostFile;
use super::key_path::{self, is_set};
use super::references;
use crate::config::{self, SANDBOX_FLAG, SANDBOX_KEY, SANDBOX_LISTS};
use crate::known_hosts::Host;

/// Writes out the rules that VS Code applies without the entry saying so. Returns what will be different.
pub fn import(file: &HostFile, entry: &mut Value) -> Vec<String> {
    let mut warnings = Vec::new();
    if !is_enabled(entry) {
        // The host ran it with no sandbox, where we would refuse it.
        if !entry[SANDBOX_KEY].is_null() {
            entry[SANDBOX_FLAG] = false.into();
        }
        return warnings;
    }
    let root = file.open().map(|document| document.value());
    if let Some(mut rules) = config::file_level_sandbox(&root.unwrap_or_default(), &mut warnings) {
        config::merge_sandbox(&mut rules, entry[SANDBOX_KEY].take());
        entry[SANDBOX_KEY] = rules;
    }
    // VS Code lets a server write in a `cwd` that its entry names. `.` is that folder.
    if is_set(&entry["cwd"]) && file.host.format.key(SANDBOX_FLAG).is_some() {
        const ALLOWED: &str = "sandbox/filesystem/allowWrite";
        let mut allowed = key_path::get(entry, ALLOWED).cloned().unwrap_or_default();
        match &mut allowed {
            Value::Array(list) if list.contains(&entry["cwd"]) || list.contains(&".".into()) => {}
            Value::Array(list) => list.push(".".into()),
            Value::Null => allowed = vec!["."].into(),
            _ => {}
        }
        key_path::put(entry, ALLOWED, allowed);
    }
    warnings
}

/// `ours` is normalised.
pub fn export(host: &Host, ours: &Value, entry: &mut Value, warnings: &mut Vec<String>) {
    if host.format.key(SANDBOX_FLAG).is_none() {
        return;
    }
    if !ours[SANDBOX_FLAG].is_null() {
        entry[SANDBOX_FLAG] = is_enabled(ours).into();
    }
    for (group, lists) in SANDBOX_LISTS {
        for path in lists
            .iter()
            .map(|list| format!("{SANDBOX_KEY}/{group}/{list}"))
        {
            if let Some(mut list) = key_path::get(ours, &path).cloned() {
                config::visit_strings(&mut list, &mut |text| {
                    *text = references::write(host, text, warnings);
                });
                key_path::put(entry, &path, list);
            }
        }
    }
}

pub fn loss(host: &Host, ours: &Value) -> Option<String> {
    let title = host.title;
    (is_enabled(ours) && host.format.key(SANDBOX_FLAG).is_none()).then(|| {
        format!("{title} cannot keep \"{SANDBOX_FLAG}\": it will run this server with no sandbox")
    })
}

/// A variable counts, as it may be true.
fn is_enabled(entry: &Value) -> bool {
    config::scalar(&entry[SANDBOX_FLAG]).is_some_and(|flag| !flag.eq_ignore_ascii_case("false"))
}
