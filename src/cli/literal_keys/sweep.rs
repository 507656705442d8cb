//! Takes stored values out of our files: configs, install records and backups.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::cli::{Outcome, output};
use crate::config::{self, Document, Project, SecretStore, Sources, StoredValues};
use crate::diagnose::Diagnosis;
use crate::files::{self, Dirs};
use crate::hosts::{self, HostFile, InstallRecord, Installed};
use crate::redact::{is_distinctive, key_finder};

/// The configs that a command names, the user's own, every project's, and those that hosts serve.
pub fn config_files(sources: &Sources, dirs: &Dirs) -> BTreeSet<PathBuf> {
    let environment = &sources.environment;
    let installed = InstallRecord::files(dirs, environment).into_iter();
    let installed = installed.filter_map(|file| Installed::at(file, environment));
    let served = installed.flat_map(|entry| entry.sources(dirs, environment).files);
    // Teammates may use that one, and have not got the secret.
    let mut all = Vec::from_iter(
        served.filter(|file| *file != dirs.config_file() && !hosts::is_tracked(file)),
    );
    all.extend(sources.files.iter().cloned().chain([dirs.config_file()]));
    all.extend(Project::all_files(dirs));
    all.retain(|file| file.exists() && !hosts::is_hosts_own(file, sources));
    all.into_iter().collect()
}

/// Goes on past a file that cannot be changed, and fails at the end. Returns how many it changed.
pub fn sweep(values: &StoredValues, sources: &Sources, dirs: &Dirs) -> Outcome<usize> {
    if values.is_empty() {
        return Ok(0);
    }
    let (configs, mut swept) = (config_files(sources, dirs), Swept::default());
    for file in &configs {
        if files::read(file).is_ok_and(|bytes| !values.may_be_in(&String::from_utf8_lossy(&bytes)))
        {
            continue;
        }
        let change = |it: &mut Document| values.put_references_in(it);
        let edited = Document::edit(dirs, file, change).map_err(|problem| problem.cause);
        swept.add(edited.map(|backup| backup.is_some()));
    }
    swept.copies(values, &dirs.backups(), dirs);
    let changed = swept.outcome()?;
    warn_of_the_rest(values, configs, dirs);
    Ok(changed)
}

/// A host's file may still have a key that was moved earlier, and now its backup and record do.
pub fn sweep_after_host_edit(file: &HostFile, sources: &Sources, dirs: &Dirs) {
    let store = SecretStore::new(dirs, &sources.environment);
    let backups = files::backups_of(dirs, &file.path);
    let sweep = || {
        let (values, mut swept) = (
            StoredValues::read(&store, store.names()?.into_keys())?,
            Swept::default(),
        );
        if !values.is_empty() {
            swept.copies(&values, &backups, dirs);
        }
        swept.outcome()
    };
    match sweep() {
        Ok(0) => {}
        Ok(_) => output::note(
            "  The backup has ${secret:…} in place of stored keys; `trunkline secret expand FILE` prints it with them.",
        ),
        Err(why) => output::report(
            output::WARNING,
            "warning: a stored key may be in the backup",
            &why,
        ),
    }
}

#[derive(Default)]
struct Swept {
    changed: usize,
    failures: Vec<String>,
}

impl Swept {
    fn add(&mut self, has_changed: Result<bool, String>) {
        match has_changed {
            Ok(has_changed) => self.changed += usize::from(has_changed),
            Err(cause) => self.failures.push(cause),
        }
    }

    fn copies(&mut self, values: &StoredValues, backups: &Path, dirs: &Dirs) {
        let rewrite = |name: Option<&str>, text: &str| values.put_references(name, text);
        let backup = |file: &Path| {
            let text = String::from_utf8(files::read(file)?).unwrap_or_default();
            if !values.may_be_in(&text) {
                return Ok(false);
            }
            let new = config::rewrite_strings(&text, is_toml(file), &rewrite);
            match new == text {
                true => Ok(false),
                false => files::write_atomic(file, new.as_bytes()).map(|()| true),
            }
        };
        self.each_below(backups, backup);
        self.each_below(&dirs.installs(), |file| {
            InstallRecord::rewrite_file(dirs, file, &rewrite)
        });
    }

    fn each_below(&mut self, folder: &Path, change: impl Fn(&Path) -> std::io::Result<bool>) {
        for file in files_below(folder) {
            let path = file.display();
            self.add(change(&file).map_err(|error| format!("cannot rewrite {path}: {error}")));
        }
    }

    fn outcome(self) -> Outcome<usize> {
        if self.failures.is_empty() {
            return Ok(self.changed);
        }
        let cause = "the keys are in the store, but some files still have them too";
        let hint = "mend or delete those files, then run `trunkline secret move`";
        Err(Diagnosis::new("key-left-behind", cause, hint).with_evidence(self.failures))
    }
}

pub fn is_toml(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending == "toml")
}

/// A saved result or a memo is not ours to rewrite, not every place in a config takes a secret, and
/// a reference cannot stand for an encoded value.
fn warn_of_the_rest(values: &StoredValues, configs: BTreeSet<PathBuf>, dirs: &Dirs) {
    let values = values.iter().filter(|(_, value)| is_distinctive(value));
    let values = Vec::from_iter(values.map(|(name, value)| (name, value, key_finder(value))));
    let copies = [dirs.backups(), dirs.installs()].map(|folder| files_below(&folder));
    let swept = Vec::from_iter(configs.into_iter().chain(copies.concat()));
    let records = dirs
        .written_by_gateways()
        .into_iter()
        .flat_map(|folder| files_below(&folder));
    // The records are too large to decode, and most were masked in every encoding.
    for (file, is_swept) in records
        .map(|it| (it, false))
        .chain(swept.into_iter().map(|it| (it, true)))
    {
        let (bytes, path) = (files::read(&file).unwrap_or_default(), file.display());
        for (name, value, is_in) in &values {
            if memchr::memmem::find(&bytes, value.as_bytes()).is_some() || is_swept && is_in(&bytes)
            {
                output::warn(format_args!(
                    "{path} still has the value of {name}; edit or delete it"
                ));
            }
        }
    }
}

/// It follows no link.
fn files_below(folder: &Path) -> Vec<PathBuf> {
    let found = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let below = |found: std::fs::DirEntry| match found.file_type() {
        Ok(kind) if kind.is_dir() => files_below(&found.path()),
        Ok(kind) if kind.is_file() => vec![found.path()],
        _ => Vec::new(),
    };
    found.flat_map(below).collect()
}
