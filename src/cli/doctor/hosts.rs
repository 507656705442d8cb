//! What can be wrong on the hosts' side: our entry's program has moved, the entry is out of date,
//! servers are left beside it, or there are too many tools.

use std::path::Path;

use crate::cli::run;
use crate::config::Sources;
use crate::diagnose::Diagnosis;
use crate::files::{self, Environment};
use crate::hosts::{self, Installed};
use crate::known_hosts::Host;

/// The problems and the warnings.
pub fn check(sources: &Sources, listed_tools: usize) -> (Vec<Diagnosis>, Vec<Diagnosis>) {
    let installed = hosts::installed(sources.workspace.as_deref(), &sources.environment);
    let problems = (installed.iter())
        .filter_map(|entry| moved_binary(entry, &sources.environment))
        .collect();
    let out_of_date =
        |entry: &Installed| entry.out_of_date(&run::dirs().ok()?, &sources.environment);
    let mut warnings = Vec::from_iter(installed.iter().filter_map(out_of_date));
    // `doctor --config` on a host's own file has just checked them.
    let is_checked = |entry: &Installed| {
        (sources.files.iter()).any(|file| files::resolve(file) == files::resolve(&entry.file.path))
    };
    let left = |entry: &Installed| entry.left_in_host(&run::dirs().ok()?, &sources.environment);
    warnings.extend((installed.iter().filter(|entry| !is_checked(entry))).filter_map(left));
    // With our entry in none of the hosts we know, any of them could be the one.
    let is_used = |host: &&Host| {
        installed.is_empty() || installed.iter().any(|entry| entry.file.host == *host)
    };
    warnings.extend(too_many_tools(
        Host::all().iter().filter(is_used),
        listed_tools,
    ));
    (problems, warnings)
}

fn moved_binary(entry: &Installed, environment: &Environment) -> Option<Diagnosis> {
    // A bare name or a variable is for the host to resolve, in an environment that we cannot see.
    let program = files::expand_home(Path::new(&entry.command));
    if !program.is_absolute() || entry.command.contains("${") || which::which(&program).is_ok() {
        return None;
    }
    let (title, file) = (entry.file.host.title, entry.file.path.display());
    let cause = format!("{title} launches Trunkline from a place where it no longer is");
    let command = entry.file.command("install", environment);
    let hint = format!("run `{command}` to update the entry");
    let evidence = format!("{file} has \"command\": {}", entry.command);
    Some(Diagnosis::new("moved-binary", cause, hint).with_evidence([evidence]))
}

fn too_many_tools<'a>(hosts: impl Iterator<Item = &'a Host>, listed: usize) -> Option<Diagnosis> {
    let passed = |host: &Host| {
        let limit = host.tool_limit.filter(|&limit| listed > limit)?;
        Some(format!("{} takes {limit}", host.title))
    };
    let limits: Vec<_> = hosts.filter_map(passed).collect();
    let cause = format!("the gateway lists {listed} tools, which is past a host's limit");
    let hint = "set \"expose\": \"search\" or \"enabledTools\" on the largest servers; `trunkline list` shows each one's share";
    (!limits.is_empty())
        .then(|| Diagnosis::new("too-many-tools", cause, hint).with_evidence(limits))
}
