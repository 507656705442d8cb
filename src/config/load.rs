//! Loads the config files in order. A later file overrides an earlier one.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::parse::layout::Layout;
use super::parse::text::{read_text, without_bom};
use super::parse::{settings, syntax};
use super::resolve::{entry, nesting};
use super::{Config, Entry, EntryState, Launch, MEMO_ID, Origin, Problem, Server, Sources};
use crate::files::Dirs;

pub const MAX_SERVERS: usize = 500;
const MAX_WARNINGS: usize = 100;

/// Never fails: what is wrong with a file or an entry is part of the result.
pub fn load(sources: &Sources, dirs: &Dirs) -> Config {
    nesting::note_loaded(sources);
    let mut config = Config::default();
    let mut written = read_files(sources, dirs, &mut config);
    // geek-memo comes first, so that no server added later takes a name or a URI from it.
    match written.get_index_of(MEMO_ID) {
        Some(index) => written.move_index(index, 0),
        None => config.entries.push(built_in_memo(dirs)),
    }
    let mut servers = 0;
    for (id, (value, origin)) in written {
        let entry = config.add(&id, value, origin);
        if entry.server().is_some() && id != MEMO_ID {
            servers += 1;
            if servers > MAX_SERVERS {
                entry.state = EntryState::Invalid(too_many_servers());
            }
        }
    }
    if let Some(more @ 1..) = config.warnings.len().checked_sub(MAX_WARNINGS) {
        config.warnings.truncate(MAX_WARNINGS);
        let notice = format!("{more} more warnings about the config are left out");
        config.warnings.push(notice);
    }
    config
}

/// The files that the entries' variables come from.
pub(super) fn env_files(sources: &Sources, dirs: &Dirs) -> Vec<PathBuf> {
    (read_files(sources, dirs, &mut Config::default()).values())
        .filter_map(|(value, origin)| entry::env_file_of(value, *origin))
        .collect()
}

/// An entry that a later file replaces keeps its position, and therefore its exposed names.
fn read_files<'a>(
    sources: &'a Sources,
    dirs: &'a Dirs,
    config: &mut Config,
) -> IndexMap<String, (Value, Origin<'a>)> {
    let mut written = IndexMap::new();
    for file in &sources.files {
        let origin = sources.origin(file, dirs);
        let with_origin = |(id, value)| (id, (value, origin));
        match read_file(origin, config) {
            Ok(entries) => written.extend(entries.into_iter().map(with_origin)),
            Err(problem) => config.problems.push(problem),
        }
    }
    written
}

fn read_file(origin: Origin, config: &mut Config) -> Result<Vec<(String, Value)>, Problem> {
    let Origin { file, dirs, .. } = origin;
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
        settings::apply(block, &mut config.settings, &mut layout.warnings);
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
