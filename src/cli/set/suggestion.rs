//! The `set` command that another command suggests.

use std::path::Path;

use crate::config::{Project, Sources};
use crate::files::{self, Dirs};
use crate::hosts::HostFile;
use crate::known_hosts::Host;

/// Quoted for the shell. `target` is an id, or `--all`.
pub fn command_for(
    (target, change): (&str, &str),
    sources: &Sources,
    dirs: &Dirs,
    is_in_project: bool,
) -> Option<String> {
    let mut command = format!("trunkline set {} {change}", shell_words::quote(target));
    let flags = scope_flags(sources, dirs, is_in_project)?;
    command.extend((flags.iter()).map(|word| format!(" {}", shell_words::quote(word))));
    Some(command)
}

/// What makes `set` edit the same config. None for a host's own file, where the key does nothing.
fn scope_flags(sources: &Sources, dirs: &Dirs, is_in_project: bool) -> Option<Vec<String>> {
    let (workspace, edited) = (sources.workspace.as_deref(), sources.edit_target());
    let mut hosts_files = Host::all()
        .iter()
        .flat_map(|host| {
            [None, workspace].map(|project| HostFile::all(host, project, &sources.environment))
        })
        .flatten();
    if hosts_files.any(|file| files::resolve(&file.path) == files::resolve(edited)) {
        return None;
    }
    let edits_project = workspace.is_some_and(|folder| Project::at(folder, dirs).file == edited);
    let named = &sources.files[..sources.files.len() - usize::from(edits_project)];
    let mut flags = Vec::new();
    for file in named.iter().filter(|_| named != [dirs.config_file()]) {
        flags.extend(["--config".to_owned(), file.display().to_string()]);
    }
    if edits_project || is_in_project {
        flags.push("--project".to_owned());
        let here = sources.environment.cwd().map(files::resolve);
        let holds_here =
            |folder: &Path| here.is_some_and(|here| here.starts_with(files::resolve(folder)));
        if let Some(folder) = workspace.filter(|folder| !holds_here(folder)) {
            flags.extend(["--workspace".to_owned(), folder.display().to_string()]);
        }
    }
    Some(flags)
}
