//! Loads the config files in order. A later file overrides an earlier one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::layers::{Layers, Merged, is_overlay};
use super::parse::layout::Layout;
use super::parse::text::{read_text, without_bom};
use super::parse::{settings, syntax};
use super::resolve::{entry, nesting};
use super::{
    Config, Entry, EntryState, Launch, MEMO_ID, Origin, Problem, Project, ProjectChanges,
    SANDBOX_FLAG, SANDBOX_KEY, Sandbox, SecretStore, Sources, guard_keys, secret_names,
};
use crate::files::Dirs;

pub const MAX_SERVERS: usize = 500;
const MAX_WARNINGS: usize = 100;

/// Never fails: what is wrong with a file or an entry is part of the result.
pub fn load(sources: &Sources, dirs: &Dirs) -> Config {
    nesting::note_loaded(sources);
    let (mut config, project) = (Config::default(), sources.project(dirs));
    let layers = read_files(sources, project.as_ref(), dirs, &mut config);
    if sources.workspace.is_none() && sources.takes_projects(dirs) {
        config.project_changes = ProjectChanges::read(dirs);
    }
    let last = config.files.last().cloned();
    let project_file = last.filter(|file| file.starts_with(dirs.projects()));
    let has_guard = |file| matches!(read_text(file), Ok(Some(it)) if guard_keys::count_in(&it) > 0);
    let unreadable = config.unreadable.clone();
    let broken = (unreadable.iter().map(PathBuf::as_path))
        .filter(|file| project_file.as_deref() == Some(file) || has_guard(file))
        .map(|file| (file, ProjectChanges::of_broken(file)));
    let broken = Vec::from_iter(broken);
    let mut servers = 0;
    for (id, mut merged) in entries(&layers) {
        // It stays as a disabled entry, so that the others' prefixes do not change.
        if !sources.serves(id) {
            if !merged.written.is_object() {
                merged.written = Value::Object(Default::default());
            }
            merged.written["disabled"] = true.into();
        }
        // A top-level `sandbox` has denials for every sandboxed server.
        let is_sandboxed = merged.written[SANDBOX_FLAG] == true;
        let may_restrict = |named: &ProjectChanges| {
            named.may_change_launch(id) || is_sandboxed && named.has_entry(SANDBOX_KEY)
        };
        let broken = (broken.iter().rfind(|(_, named)| may_restrict(named))).map(|(file, _)| *file);
        if (project_file.as_deref())
            .is_some_and(|it| broken == Some(it) || merged.has_keys_from(it))
        {
            config.in_project.insert(id.to_owned());
        }
        let entry = config.add_merged(
            id,
            &merged,
            origin(&merged, sources, project.as_ref(), dirs),
        );
        if project_file.as_ref() == Some(&merged.file) {
            adapt_to_project(entry, project.as_ref());
        }
        if let (Some(file), EntryState::Usable(_)) = (broken, &entry.state) {
            entry.state = EntryState::Invalid(broken_file(file, dirs));
        }
        if entry.server().is_some() && id != MEMO_ID {
            servers += 1;
            if servers > MAX_SERVERS {
                entry.state = EntryState::Invalid(too_many_servers());
            }
        }
    }
    hide_env_files(&mut config, || variable_files(sources, dirs));
    let is_unknown =
        |id: &&String| config.entry(id).is_none() && !config.project_changes.has_entry(id);
    let unknown = Vec::from_iter(sources.only.iter().filter(is_unknown));
    let warning = |id| format!("--only names {id}, but the config has no such server");
    config
        .warnings
        .splice(0..0, unknown.into_iter().map(warning));
    if let Some(more @ 1..) = config.warnings.len().checked_sub(MAX_WARNINGS) {
        config.warnings.truncate(MAX_WARNINGS);
        let notice = format!("{more} more warnings about the config are left out");
        config.warnings.push(notice);
    }
    config
}

/// The files that the entries' variables come from.
pub(super) fn variable_files(sources: &Sources, dirs: &Dirs) -> Vec<PathBuf> {
    let project = sources.project(dirs);
    let layers = read_files(sources, project.as_ref(), dirs, &mut Config::default());
    let files_of = |(_, merged): (_, Merged)| {
        let origin = origin(&merged, sources, project.as_ref(), dirs);
        let has_secrets = !secret_names(&merged.written).is_empty();
        let secrets = has_secrets.then(|| SecretStore::new(dirs, &sources.environment).file());
        [entry::env_file_of(&merged.written, origin), secrets]
    };
    entries(&layers).flat_map(files_of).flatten().collect()
}

/// From a sandbox, since they hold other servers' keys and can make those servers run any code.
fn hide_env_files(config: &mut Config, all: impl FnOnce() -> Vec<PathBuf>) {
    let all = std::cell::LazyCell::new(all);
    for entry in &mut config.entries {
        if let EntryState::Usable(server) = &mut entry.state
            && let Some(Sandbox { own, .. }) = Arc::make_mut(server).launch.sandbox_mut()
        {
            let others = all.iter().filter(|file| !own.read_only.contains(file));
            own.other_env_files = others.cloned().collect();
        }
    }
}

/// geek-memo comes first, so that no server added later takes a name or a URI from it.
fn entries(layers: &Layers) -> impl Iterator<Item = (&str, Merged)> {
    let ids = [MEMO_ID]
        .into_iter()
        .chain(layers.ids().filter(|id| *id != MEMO_ID));
    ids.filter_map(|id| Some((id, layers.get(id)?)))
}

/// To a project's file, the workspace is the project, also in a window on one of its subfolders.
fn origin<'a>(
    merged: &'a Merged,
    sources: &'a Sources,
    project: Option<&'a Project>,
    dirs: &'a Dirs,
) -> Origin<'a> {
    let mut origin = merged.origin(sources.origin(&merged.file, dirs));
    if let Some(project) = project.filter(|project| merged.has_keys_from(&project.file)) {
        origin.workspace = Some(&project.folder);
    }
    origin
}

/// For an entry that only a project's file has.
fn adapt_to_project(entry: &mut Entry, found: Option<&Project>) {
    match (&mut entry.state, found) {
        // It was proven there, and hosts start the user's own gateway elsewhere.
        (EntryState::Usable(server), Some(project)) => {
            let server = Arc::make_mut(server);
            server.take_default_folder(&entry.written);
            if let Launch::Command(command) = &mut server.launch {
                command.cwd.get_or_insert_with(|| project.folder.clone());
            }
        }
        (EntryState::Invalid(problem), _)
            if entry.id != MEMO_ID && is_overlay(&entry.id, &entry.written) =>
        {
            problem.hint = format!(
                "it changes a server that your own config does not have; add that, or run `trunkline remove {} --project`",
                shell_words::quote(&entry.id)
            );
        }
        _ => {}
    }
}

fn read_files(
    sources: &Sources,
    project: Option<&Project>,
    dirs: &Dirs,
    config: &mut Config,
) -> Layers {
    let mut layers = Layers::default();
    for file in (sources.files.iter()).chain(project.map(|project| &project.file)) {
        config.files.push(file.clone());
        if let Err(problem) = read_file(file, dirs, &mut layers, config) {
            config.problems.push(problem);
            config.unreadable.push(file.clone());
        }
    }
    layers
}

fn read_file(
    file: &Path,
    dirs: &Dirs,
    layers: &mut Layers,
    config: &mut Config,
) -> Result<(), Problem> {
    let text = read_text(file)?;
    let content = without_bom(text.as_deref().unwrap_or_default());
    config.guard_keys += guard_keys::count_in(content);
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
        return Ok(());
    };
    let mut layout = Layout::of(&root);
    let entries = layout.entries();
    let mut is_filled = !entries.is_empty();
    for (id, value) in entries {
        layers.add_entry(id, value, file);
    }
    for block in &layout.settings {
        settings::apply(block, &mut config.settings, &mut layout.warnings);
        is_filled |= layers.add_defaults(block, file, &mut layout.warnings);
    }
    config.filled.extend(is_filled.then(|| file.to_owned()));
    let located = |warning| format!("{}: {warning}", file.display());
    config.warnings.extend(layout.warnings.iter().map(located));
    Ok(())
}

fn broken_file(file: &Path, dirs: &Dirs) -> Problem {
    let (code, which) = match file.starts_with(dirs.projects()) {
        true => ("project-unreadable", "the project's file"),
        false => ("guard-unreadable", "a config file"),
    };
    let cause =
        format!("it is not started, because {which}, which may restrict it, cannot be read");
    Problem::new(code, cause, format!("correct or delete {}", file.display()))
}

pub fn too_many_servers() -> Problem {
    Problem::new(
        "too-many-servers",
        format!("the config is over the limit of {MAX_SERVERS} servers"),
        "disable or remove some, or split them between two gateways",
    )
}
