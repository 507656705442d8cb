//! Reads the files in order and lays them over each other.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::parse::layout::Layout;
use super::parse::settings;
use super::parse::syntax;
use super::parse::text::{read_text, without_bom};
use super::resolve::entry::Origin;
use super::resolve::nesting;
use super::{Config, Entry, EntryState, Launch, MEMO_ID, Problem, Server, Sources};
use crate::files::Dirs;

pub const MAX_SERVERS: usize = 500;
const MAX_WARNINGS: usize = 100;

/// Never fails: what is wrong with a file or an entry is part of the result.
pub fn load(sources: &Sources, dirs: &Dirs) -> Config {
    nesting::note_loaded(sources);
    let mut config = Config::default();
    let mut written = read_files(sources, dirs, &mut config);
    // geek-memo comes first, so that no server added later takes a name or a URI from it.
    written.sort_by_key(|(id, ..)| id != MEMO_ID);
    if written.first().is_none_or(|(id, ..)| id != MEMO_ID) {
        config.entries.push(built_in_memo(dirs));
    }
    let mut servers = 0;
    for (id, value, file) in written {
        let workspace = sources.workspace.as_deref();
        let entry = config.add(
            &id,
            value,
            Origin {
                file,
                workspace,
                dirs,
            },
        );
        if entry.server().is_some() && id != MEMO_ID {
            servers += 1;
            if servers > MAX_SERVERS {
                entry.state = EntryState::Invalid(too_many_servers());
            }
        }
    }
    if let Some(more @ 1..) = config.warnings.len().checked_sub(MAX_WARNINGS) {
        config.warnings.truncate(MAX_WARNINGS);
        config.warnings.push(format!(
            "{more} more warnings about the config are left out"
        ));
    }
    config
}

/// The files that the entries' variables come from.
pub(super) fn env_files(sources: &Sources, dirs: &Dirs) -> Vec<PathBuf> {
    let workspace = sources.workspace.as_deref();
    (read_files(sources, dirs, &mut Config::default()).iter())
        .filter_map(|(_, value, file)| {
            Origin {
                file,
                workspace,
                dirs,
            }
            .env_file_of(value)
        })
        .collect()
}

/// An entry that a later file replaces keeps its place, and so its names.
fn read_files<'a>(
    sources: &'a Sources,
    dirs: &Dirs,
    config: &mut Config,
) -> Vec<(String, Value, &'a Path)> {
    let mut written = Vec::new();
    let mut places = HashMap::new();
    for file in &sources.files {
        let entries = read_file(file, dirs, config).unwrap_or_else(|problem| {
            config.problems.push(problem);
            Vec::new()
        });
        for (id, value) in entries {
            let place = *places.entry(id.clone()).or_insert(written.len());
            let entry = (id, value, file.as_path());
            match written.get_mut(place) {
                Some(earlier) => *earlier = entry,
                None => written.push(entry),
            }
        }
    }
    written
}

fn read_file(
    file: &Path,
    dirs: &Dirs,
    config: &mut Config,
) -> Result<Vec<(String, Value)>, Problem> {
    let text = read_text(file)?;
    let content = without_bom(text.as_deref().unwrap_or_default());
    let Some(root) = syntax::parse(content, file.display())? else {
        config.absent.push(file.to_owned());
        let is_ours = file == dirs.config_file() || file.starts_with(dirs.projects());
        if text.is_none() && !is_ours {
            return Err(Problem::new(
                "config-missing",
                format!("the config file {} does not exist", file.display()),
                "check the path after --config, or create the file with `trunkline add`",
            ));
        }
        return Ok(Vec::new());
    };
    let mut layout = Layout::of(&root);
    let entries = layout.entries();
    for block in &layout.settings {
        layout
            .warnings
            .extend(settings::apply(block, &mut config.settings));
    }
    let located = |warning| format!("{}: {warning}", file.display());
    config.warnings.extend(layout.warnings.iter().map(located));
    Ok(entries)
}

fn built_in_memo(dirs: &Dirs) -> Entry {
    let server = Server::new(MEMO_ID, Launch::Memo { dir: dirs.memo() });
    Entry {
        id: MEMO_ID.into(),
        prefix: None,
        file: None,
        written: Value::Object(Default::default()),
        state: EntryState::Usable(Arc::new(server)),
    }
}

pub fn too_many_servers() -> Problem {
    Problem::new(
        "too-many-servers",
        format!("the config is over the limit of {MAX_SERVERS} servers"),
        "disable or remove some, or split them between two gateways",
    )
}
