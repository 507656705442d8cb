//! Asks about each of a host's entries that needs consent. A project's file may be anyone's.

use serde_json::Value;

use super::installation::Installation;
use crate::cli::Outcome;
use crate::cli::consent::{self, Review};
use crate::config::{self, Document, Layers};
use crate::hosts::GatewayEntry;

/// The ids of those that the user does not trust.
pub fn refused(install: &Installation, theirs: &Document, ours: &Document) -> Outcome<Vec<String>> {
    let (rules, present) = (install.rules(), serde_json::Map::from_iter(ours.entries()));
    // Where our file has the id already, it keeps its own entry.
    let could_move = |(id, from): &(String, Value)| {
        !GatewayEntry::is(id, from)
            && !present.contains_key(id)
            && install.sources.serves(id)
            && rules.check_free(id).is_ok()
    };
    let imported = |(id, from)| {
        Some((
            id,
            install.file.import(&from, install.workspace()).ok()?.entry,
        ))
    };
    let entries = theirs
        .entries()
        .into_iter()
        .filter(could_move)
        .filter_map(imported);
    let entries = Vec::from_iter(entries);
    let review = Review::new(Layers::read(&install.sources.files), &entries, ours.path());
    let is_settled = install.args.yes || install.args.dry_run;
    let ask = || {
        consent::ask(
            "Do you trust it, and want it behind the gateway?",
            is_settled,
        )
    };
    if show_projects_configs(install)? && !ask()? {
        return Ok(theirs.entries().into_iter().map(|(id, _)| id).collect());
    }
    let mut refused = Vec::new();
    for (id, entry) in entries {
        let concerns = review.concerns(&id, &entry);
        if config::normalised(&entry)["disabled"] == true {
            continue;
        }
        if !consent::is_needed(&concerns) {
            consent::warn(&id, &concerns);
            continue;
        }
        let heading = format!("{} would add and run:", install.file.path.display());
        consent::show(&heading, &id, &consent::without_keys(&entry), &concerns);
        if !ask()? {
            refused.push(id);
        }
    }
    Ok(refused)
}

/// A project may come with a gateway's entry that names a config of its own, whose defaults and
/// entries an import would launch. Shows what needs consent there, and returns whether anything does.
fn show_projects_configs(install: &Installation) -> Outcome<bool> {
    let mut configs = install.served()?;
    configs.retain(|file| {
        let is_own =
            *file == install.dirs.config_file() || file.starts_with(install.dirs.projects());
        install.file.project.is_some() && !is_own
    });
    let mut is_shown = false;
    for document in configs.iter().filter_map(|file| Document::open(file).ok()) {
        let defaults = (
            config::DEFAULTS_KEY.to_owned(),
            Layers::of([&document]).defaults(),
        );
        for (id, entry) in document.entries().into_iter().chain([defaults]) {
            if let concerns @ [_, ..] = &Vec::from_iter(consent::variables(&entry))[..] {
                let heading = format!(
                    "The project names {}, which has:",
                    document.path().display()
                );
                consent::show(&heading, &id, &consent::without_keys(&entry), concerns);
                is_shown = true;
            }
        }
    }
    Ok(is_shown)
}
