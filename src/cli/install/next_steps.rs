//! What is left for the user to do after `install`.

use super::installation::Installation;
use crate::cli::output::{self, WARNING};
use crate::config::{Document, Sources};
use crate::files::Dirs;
use crate::hosts::{self, GatewayEntry, HostFile, Move};
use crate::known_hosts::Host;

pub fn show(install: &Installation, theirs: &Document, moves: &[Move], is_import: bool) {
    let title = install.file.host.title;
    let rules = install.rules();
    if let Err(why) = rules.check_allowed(&GatewayEntry::key(theirs)) {
        output::report(WARNING, "warning", &why);
    }
    if !moves.is_empty() {
        output::note(format_args!(
            "The moved tools have new names, so {title} will ask for their approvals again."
        ));
    }
    show_other_servers(install, theirs, is_import);
    let undo = install.command("uninstall");
    output::note(format_args!(
        "Restart {title} if it does not show the gateway. To undo: {undo}"
    ));
}

/// Says where the host has servers that this run did not look at.
pub fn show_other_servers(install: &Installation, theirs: &Document, is_import: bool) {
    let (file, environment) = (&install.file, &install.sources.environment);
    let has_servers = |document: &Document| {
        (document.entries().iter()).any(|(id, entry)| !GatewayEntry::is(id, entry))
    };
    if !is_import {
        if has_servers(theirs) {
            let command = install.command("install");
            output::note(format_args!(
                "To move its other servers behind the gateway: {command} --import"
            ));
        }
        return;
    }
    for other in HostFile::all(file.host, file.project.as_deref(), environment) {
        if other.path != file.path && other.open().is_ok_and(|document| has_servers(&document)) {
            let (path, command) = (other.path.display(), other.command("install", environment));
            output::note(format_args!(
                "{path} has servers too. To move them: {command} --import"
            ));
        }
    }
    let root = theirs.value();
    let projects = (file.host.files.projects_key).and_then(|key| root[key].as_object());
    for (folder, project) in projects.into_iter().flatten() {
        let servers = project[file.host.files.section]
            .as_object()
            .into_iter()
            .flatten();
        let ids = Vec::from_iter(servers.map(|(id, _)| id.as_str())).join(", ");
        if !ids.is_empty() {
            let Host { name, title, .. } = file.host;
            output::note(format_args!(
                "{title} has these for {folder} alone: {ids}. To move them, run this there: trunkline install {name} --project --import"
            ));
        }
    }
}

pub fn warn_of_other_hosts(sources: &Sources, dirs: &Dirs) {
    for entry in hosts::installed(sources.workspace.as_deref(), &sources.environment) {
        if let Some(why) = entry.out_of_date(dirs, &sources.environment) {
            output::report(WARNING, "warning", &why);
        }
    }
}

pub fn warn_of_missed_rules(sources: &Sources, dirs: &Dirs) {
    let (workspace, environment) = (sources.workspace.as_deref(), &sources.environment);
    for entry in hosts::installed(workspace, environment) {
        for why in entry.missed_rules(workspace, dirs, environment) {
            output::report(WARNING, "warning", &why);
        }
    }
}
