//! `trunkline uninstall`: gives the host its servers back, and removes the gateway's entry.

use std::path::Path;
use std::process::ExitCode;

use serde_json::json;

use super::install::{Consent, Place};
use super::scope::Scope;
use super::{Outcome, changes, output};
use crate::config::{Document, MEMO_ID};
use crate::hosts::{Export, GatewayEntry, Ledger, Move};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trunkline uninstall
  trunkline uninstall vscode --project --yes")]
pub struct Args {
    /// cursor, claude-desktop, vscode or windsurf
    #[arg(default_value = "cursor")]
    host: String,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args) -> Outcome {
    let mut place = Place::new(&args.host, &args.scope)?;
    let (path, host) = (place.file.path.clone(), place.file.host);
    let Some((key, entry)) = GatewayEntry::find(&Document::open(&path)?) else {
        output::note(format_args!(
            "{} does not have the gateway; nothing to change.",
            path.display()
        ));
        return Ok(ExitCode::SUCCESS);
    };
    let served = GatewayEntry::configs(&entry);
    if args.scope.config.is_empty() && !served.is_empty() {
        place.sources.files = served;
    }
    let mut planned = place.open()?;
    place.check_not_shared(&args.consent)?;

    let ours = Document::open(place.sources.edited())?;
    let ledger = Ledger::load(&place.dirs, &place.file);
    let moves = plan(&place, &ours, &planned, &ledger);
    let change_host = |theirs: &mut Document| {
        moves
            .iter()
            .try_for_each(|server| server.copy(&ours, theirs, host.section))?;
        theirs.remove(&key)
    };
    change_host(&mut planned)?;
    changes::show(&planned);
    if let Some(refusal) = args.consent.ask("Make this change?")? {
        return Ok(refusal);
    }
    // The host's side is written first, so that a server is never in neither file.
    changes::save(&place.dirs, &path, "Removed the gateway from", change_host)?;

    let was_imported = |server: &&Move| ledger.moves.iter().any(|import| import.id == server.id);
    let imported: Vec<&Move> = moves.iter().filter(was_imported).collect();
    let workspace = place.sources.workspace.as_deref();
    match Ledger::other_user(&place.dirs, &place.file, ours.path(), workspace) {
        Some(other) => output::note(format_args!(
            "{} is unchanged, because {} still uses it.",
            ours.path().display(),
            other.display()
        )),
        None if imported.is_empty() => {
            output::note(format_args!("{} is unchanged.", ours.path().display()))
        }
        None => changes::save(
            &place.dirs,
            ours.path(),
            "Took the imported servers out of",
            |ours| imported.iter().try_for_each(|server| server.cut(ours)),
        )?,
    }
    Ledger::forget(&place.dirs, &place.file);
    Ok(ExitCode::SUCCESS)
}

/// Every server that the host can take. It warns of the others, and of what the host will lose.
fn plan(place: &Place, ours: &Document, theirs: &Document, ledger: &Ledger) -> Vec<Move> {
    let host = place.file.host;
    let folder = ours.path().parent().unwrap_or(Path::new(""));
    let mut moves = Vec::new();
    for (id, from) in ours.entries() {
        let import = ledger.moves.iter().find(|import| import.id == id);
        let is_built_in = id == MEMO_ID && import.is_none() && from.get("command").is_none();
        if is_built_in || from == json!({"disabled": true}) {
            continue;
        }
        let export =
            Export::new(host, &from, import, folder).and_then(|export| match theirs.get(&id) {
                Some(other) if other != export.entry => Err(format!(
                    "{} has a different server of that name",
                    host.title
                )),
                _ => Ok(export),
            });
        match export {
            Ok(Export { entry, warnings }) => {
                warnings
                    .iter()
                    .for_each(|warning| output::warn(format_args!("{id}: {warning}")));
                moves.push(Move {
                    id,
                    from,
                    to: entry,
                });
            }
            Err(why) => output::warn(format_args!(
                "{id} stays in {}: {why}",
                ours.path().display()
            )),
        }
    }
    moves
}
