//! The entries that run once in each of several windows, and what `share` would save.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::memory::{ABOUT, Memory, Processes, megabytes};
use crate::cli::output::{self, BOLD, PLAIN, Text};
use crate::cli::set;
use crate::config::{Project, Sources};
use crate::files::{self, Dirs, Environment};
use crate::gateway::{Shareable, Snapshot};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Advice {
    id: String,
    processes: usize,
    processes_if_shared: usize,
    memory_bytes: Option<u64>,
    saving_bytes: Option<u64>,
    command: String,
}

struct PrivateCopy<'a> {
    gateway: &'a Snapshot,
    pid: u32,
    entry: &'a Shareable,
}

pub fn find(dirs: &Dirs, gateways: &[Snapshot], processes: &Processes) -> Vec<Advice> {
    let mut by_entry = BTreeMap::<_, Vec<PrivateCopy>>::new();
    for gateway in gateways {
        // `set` would take such an id for a flag or a change.
        let is_settable = |id: &str| !id.starts_with('-') && !id.contains('=');
        for server in gateway.servers.iter().filter(|it| is_settable(&it.id)) {
            if let (Some(pid), Some(entry)) = (server.pid, &server.shareable) {
                let copies = by_entry.entry((&server.id, &entry.file)).or_default();
                copies.push(PrivateCopy {
                    gateway,
                    pid,
                    entry,
                });
            }
        }
    }
    let mut all = Vec::from_iter(
        (by_entry.iter()).filter_map(|((id, _), copies)| advise(id, copies, dirs, processes)),
    );
    all.sort_by_key(|advice| std::cmp::Reverse(advice.saving_bytes));
    all
}

/// `None` if no two of an entry's copies would merge.
fn advise(id: &str, copies: &[PrivateCopy], dirs: &Dirs, processes: &Processes) -> Option<Advice> {
    let project = copies.iter().find_map(|copy| project_of(copy, dirs));
    let by_workspace = project.is_some() || copies.iter().any(|copy| copy.entry.needs_project);
    let (mut groups, mut alone) = (BTreeMap::<_, Vec<u32>>::new(), Vec::new());
    for copy in copies {
        let workspace = copy.gateway.workspace.as_ref().filter(|_| by_workspace);
        match workspace.map(|folder| files::resolve(folder.as_ref())) {
            None if by_workspace => alone.push(vec![copy.pid]),
            folder => (groups.entry((&copy.entry.fingerprint, folder)).or_default()).push(copy.pid),
        }
    }
    let groups = Vec::from_iter(groups.into_values().chain(alone));
    if groups.len() == copies.len() {
        return None;
    }
    let measure = |pids: &Vec<u32>| -> Option<Vec<Memory>> {
        (pids.iter().map(|pid| processes.memory_of_tree(*pid))).collect()
    };
    let memory: Option<Vec<_>> = groups.iter().map(measure).collect();
    Some(Advice {
        id: id.to_owned(),
        processes: copies.len(),
        processes_if_shared: groups.len(),
        memory_bytes: (memory.as_ref()).map(|all| all.iter().flatten().map(|it| it.used).sum()),
        saving_bytes: memory.map(|all| all.iter().map(|group| saving(group)).sum()),
        command: command(id, copies.first()?, project, by_workspace, dirs)?,
    })
}

/// The largest copy stays, and takes over the pages that they all map.
fn saving(copies: &[Memory]) -> u64 {
    let private = copies.iter().map(|memory| memory.private);
    private.clone().sum::<u64>() - private.max().unwrap_or_default()
}

/// The project whose own file has the entry. It may be a folder above the window's.
fn project_of(copy: &PrivateCopy, dirs: &Dirs) -> Option<Project> {
    let around = Project::around(copy.gateway.workspace.as_ref()?.as_ref(), dirs);
    (around.into_iter()).find(|project| project.file == Path::new(&copy.entry.file))
}

/// It edits the entry's own file, which all these windows read, whatever they lay over it.
fn command(
    id: &str,
    copy: &PrivateCopy,
    project: Option<Project>,
    by_workspace: bool,
    dirs: &Dirs,
) -> Option<String> {
    let is_in_project = project.is_some();
    let (file, workspace) = match project {
        Some(project) => (dirs.config_file(), Some(project.folder)),
        None => (PathBuf::from(&copy.entry.file), None),
    };
    let sources = Sources {
        files: vec![file],
        workspace,
        environment: Environment::of_process(),
        only: Vec::new(),
    };
    let change = match by_workspace {
        true => "share=workspace",
        false => "share=true",
    };
    set::command_for((id, change), &sources, dirs, is_in_project)
}

pub fn show(all: &[Advice]) {
    if all.is_empty() {
        return;
    }
    (Text::new(PLAIN, "\n").push(BOLD, "Could be shared")).data();
    for advice in all {
        let Advice { id, command, .. } = advice;
        let (now, then) = (advice.processes, advice.processes_if_shared);
        let figures = advice.memory_bytes.zip(advice.saving_bytes);
        let saving = figures.map_or_else(String::new, |(used, saved)| {
            let (used, saved) = (megabytes(used), megabytes(saved));
            format!(", and save {ABOUT} {saved} of {used}")
        });
        output::data(format!(
            "{id} runs in {now} windows, once in each. Sharing would leave {then}{saving}:\n  {command}"
        ));
    }
    output::data(
        "\nA shared server inherits only the basic variables, and all its windows see its state: read docs/sharing.md first.\nWith share=false, a server is left out here.",
    );
}
