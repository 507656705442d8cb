//! `trunkline secret move`, and `secret expand` for the backups that a move has changed.

use std::cell::RefCell;
use std::path::PathBuf;

use serde_json::Value;

use super::store::{self, Key};
use super::sweep::{is_toml, sweep};
use crate::cli::config_files::ConfigFiles;
use crate::cli::run::block_on;
use crate::cli::scope::Scope;
use crate::cli::{Outcome, output};
use crate::config::{self, Document, Layers, Project, SecretStore, StoredValues};
use crate::diagnose::Diagnosis;
use crate::files;
use crate::hosts;
use crate::probe::counted;

#[derive(clap::Args)]
#[command(
    after_help = "Each value is replaced by ${secret:NAME} in every config, backup and install record.

Examples:
  trunkline secret move --dry-run
  trunkline secret move gitlab"
)]
pub struct MoveArgs {
    /// Only the keys of these servers [default: all, in every project]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Show where the keys are, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    scope: Scope,
}

#[derive(clap::Args)]
#[command(after_help = "Example:
  trunkline secret expand BACKUP > restored.json")]
pub struct ExpandArgs {
    /// A backup of a host's file
    file: PathBuf,
}

pub fn move_keys(args: MoveArgs) -> Outcome<()> {
    let files = ConfigFiles::open(&args.scope)?;
    let (sources, dirs) = (&files.sources, &files.dirs);
    if let Some(file) = (sources.files.iter()).find(|file| hosts::is_hosts_own(file, sources)) {
        let cause = format!(
            "{} is a host's own file, where ${{secret:…}} means nothing",
            file.display()
        );
        let hint = "`trunkline install --import --move-secrets` moves its servers and their keys";
        return Err(Diagnosis::usage(cause, hint));
    }
    let entries = entries(&files, &args.ids)?;
    let keys = Key::all_in(entries.iter().map(|(id, entry)| (id.as_str(), entry)));
    if keys.is_empty() {
        output::note("No key is written in plain text there.");
    }
    if args.dry_run {
        keys.iter().for_each(output::note);
        output::note("This was a dry run: nothing was changed.");
        return Ok(());
    }
    // Backups may have what `secret set` stored, or what a move that failed has left.
    let store = SecretStore::new(dirs, &sources.environment);
    let named = entries
        .iter()
        .flat_map(|(_, entry)| config::secret_names(entry));
    let earlier = StoredValues::read(&store, named)?;
    let moved = match keys.is_empty() {
        true => StoredValues::default(),
        false => store::put(&keys, sources, dirs)?,
    };
    let all = moved.iter().chain(earlier.iter());
    let all = all.map(|(name, value)| (name.to_owned(), value.to_owned()));
    if let changed @ 1.. = sweep(&all.collect(), sources, dirs)? {
        let count = counted(changed, "file");
        output::note(format!(
            "Took the values out of {count}: configs, backups and install records."
        ));
    }
    block_on(super::carry_over_lists(&moved, sources, dirs));
    Ok(())
}

/// As each file writes them, since an overlay may hide a key. The defaults count as one.
fn entries(files: &ConfigFiles, ids: &[String]) -> Outcome<Vec<(String, Value)>> {
    let documents = files.sources.files.iter().map(|file| Document::open(file));
    let mut documents = documents.collect::<Result<Vec<_>, _>>()?;
    if files.sources.takes_projects(&files.dirs) {
        for file in Project::all_files(&files.dirs) {
            match Document::open(&file) {
                Ok(document) => documents.push(document),
                Err(why) => output::warn(format_args!("not searched for keys: {}", why.cause)),
            }
        }
    }
    let mut entries = Vec::from_iter(documents.iter().flat_map(Document::entries));
    for id in ids
        .iter()
        .filter(|id| entries.iter().all(|(own, _)| own != *id))
    {
        files.check_known(id)?;
    }
    entries.retain(|(id, _)| ids.is_empty() || ids.contains(id));
    for document in &documents {
        let mut defaults = Layers::of([document]).defaults();
        if let Some(defaults) = defaults.as_object_mut().filter(|_| !ids.is_empty()) {
            let takes = |id: &String, key: &str| {
                let whole = entries
                    .iter()
                    .find(|(own, _)| own == id)
                    .map(|(_, entry)| entry);
                config::Target::of(id, whole.unwrap_or(&Value::Null)).takes_default(key)
            };
            defaults.retain(|key, _| ids.iter().any(|id| takes(id, key)));
        }
        entries.push((config::DEFAULTS_KEY.to_owned(), defaults));
    }
    Ok(entries)
}

pub fn expand(args: ExpandArgs, store: &SecretStore) -> Outcome<()> {
    let text = files::read(&args.file).map_err(|error| error.to_string());
    let text =
        text.and_then(|bytes| String::from_utf8(bytes).map_err(|_| "it is not UTF-8".into()));
    let text = text.map_err(|why| {
        let cause = format!("cannot read {}: {why}", args.file.display());
        Diagnosis::usage(cause, "give the path that was printed after \"backup:\"")
    })?;
    let (is_toml, names) = (is_toml(&args.file), RefCell::new(Vec::new()));
    config::rewrite_strings(&text, is_toml, &|name, text| {
        let found = name.map(|_| config::secret_names(&text.into()));
        names.borrow_mut().extend(found.unwrap_or_default());
        text.to_owned()
    });
    let (names, rewrite) = (names.take(), config::rewrite_strings);
    let values = StoredValues::read(store, names.clone())?;
    if let Some(name) = (names.iter()).find(|name| values.iter().all(|(own, _)| own != *name)) {
        return Err(config::unset_secret(name).into());
    }
    let used = Vec::from_iter(values.iter().map(|(name, _)| name)).join(", ");
    if !used.is_empty() {
        output::note(format!("With the values of {used}, in plain text."));
    }
    output::bytes(rewrite(&text, is_toml, &|name, text| values.put_values(name, text)).as_bytes());
    Ok(())
}
