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
    let mut refused = Vec::new();
    for (id, entry) in entries {
        let concerns = review.concerns(&id, &entry);
        if concerns.is_empty() || config::normalised(&entry)["disabled"] == true {
            continue;
        }
        let heading = format!("{} would add and run:", install.file.path.display());
        consent::show(&heading, &id, &consent::without_keys(&entry), &concerns);
        let is_settled = install.args.yes || install.args.dry_run;
        if !consent::ask(
            "Do you trust it, and want it behind the gateway?",
            is_settled,
        )? {
            refused.push(id);
        }
    }
    Ok(refused)
}
