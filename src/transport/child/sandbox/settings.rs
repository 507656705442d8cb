//! The settings file of srt.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::protected;
use super::rules::{Rules, USES_MOUNTS};
use crate::config::Sandbox;
use crate::files::resolve;

/// `cache` is opened for writing, and `needed` for reading, also inside a hidden folder.
pub fn of(rules: &Rules, cache: &Path, needed: &[PathBuf]) -> Value {
    let (sandbox, own, cache) = (&rules.sandbox, &rules.sandbox.own, cache.to_owned());
    let hidden = Vec::from_iter(own.hidden().cloned().chain(protected::keychains()));
    let files = hidden.iter().filter(|path| !own.folders.contains(path));
    let beside = std::fs::read_dir(&own.sandboxes).into_iter().flatten();
    let beside = beside.flatten().map(|other| other.path());
    // With mounts, a hidden folder cannot be written either.
    let ours = (files.chain(&own.read_only).cloned().chain(beside))
        .map(|path| resolve(&path))
        .filter(|path| *path != cache && !(USES_MOUNTS && rules.is_in_own_folder(path)));
    let elsewhere = (own.folders.iter()).filter(|it| !own.sandboxes.starts_with(it));
    let unasked = protected::opened_by_srt()
        .filter(|path| !rules.may_write(path) && !rules.holds_writable(&resolve(path)));
    let read_only = (sandbox.deny_write.iter().chain(&rules.protected))
        .chain(elsewhere.filter(|_| !USES_MOUNTS))
        .cloned();
    json!({
        "filesystem": {
            "allowWrite": entries(rules.writable.iter().chain([&cache])),
            "denyWrite": entries(read_only.chain(ours).chain(unasked)),
            "allowRead": entries(needed.iter().chain([&cache])),
            "denyRead": entries(sandbox.deny_read.iter().chain(&hidden)),
        },
        "network": {
            "allowedDomains": sandbox.allowed_domains,
            "deniedDomains": sandbox.denied_domains,
        },
    })
}

/// srt reads brackets as a pattern unless it is told otherwise. One too old for that refuses the file.
fn entries(paths: impl Iterator<Item = impl AsRef<Path>>) -> Value {
    let entry = |path: PathBuf| match Sandbox::is_glob(&path) {
        true => json!(path.to_string_lossy()),
        false => json!({"path": path.to_string_lossy(), "literal": true}),
    };
    let real = BTreeSet::from_iter(paths.map(|path| resolve(path.as_ref())));
    real.into_iter().map(entry).collect()
}
