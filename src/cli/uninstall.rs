//! `trunkline uninstall`: gives the host its servers back, and removes the gateway's entry.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::json;

use super::install::{Consent, Place};
use super::scope::Scope;
use super::{Outcome, changes, output};
use crate::config::{Document, MEMO_ID, Problem};
use crate::diagnose::Diagnosis;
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
    let Some((key, _)) = GatewayEntry::find(&Document::open(&path)?) else {
        output::note(format_args!(
            "{} does not have the gateway; nothing to change.",
            path.display()
        ));
        return Ok(ExitCode::SUCCESS);
    };
    let served = place.served(&args.scope)?;
    if !served.is_empty() {
        place.sources.files = served;
    }
    let mut planned = place.open()?;
    place.check_not_shared(&args.consent)?;

    let configs = configs(&place)?;
    let ledger = Ledger::load(&place.dirs, &place.file);
    let plans: Vec<(&Document, Vec<Move>)> = (configs.iter().enumerate())
        .map(|(n, ours)| {
            (
                ours,
                plan(&place, ours, &configs[n + 1..], &planned, &ledger),
            )
        })
        .collect();
    let rescued = rescued(&configs, &planned, &ledger);
    let change_host = |theirs: &mut Document| {
        for (ours, moves) in &plans {
            for server in moves {
                server.copy(ours, theirs, host.section)?;
            }
        }
        for server in &rescued {
            if theirs.get(&server.id).is_none() {
                theirs.set(&server.id, &server.from, host.section)?;
            }
        }
        theirs.remove(&key)
    };
    change_host(&mut planned)?;
    changes::show(&planned);
    if let Some(refusal) = args.consent.ask("Make this change?")? {
        return Ok(refusal);
    }
    // The host's side is written first, so that a server is never in neither file.
    changes::save(&place.dirs, &path, "Removed the gateway from", change_host)?;
    for (ours, moves) in &plans {
        take_out_imported(&place, ours, moves, &ledger)?;
    }
    Ledger::forget(&place.dirs, &place.file);
    Ok(ExitCode::SUCCESS)
}

/// The files whose servers go back. A project's host does not get the user's own.
fn configs(place: &Place) -> Result<Vec<Document>, Problem> {
    let goes_back = |file: &&PathBuf| {
        place.file.project.is_none()
            || *file == place.sources.edited()
            || file.starts_with(place.dirs.projects())
    };
    let files = place.sources.files.iter().filter(goes_back);
    files.map(|file| Document::open(file)).collect()
}

/// When the config is gone, the ledger still has the servers that were imported into it.
fn rescued<'a>(configs: &[Document], theirs: &Document, ledger: &'a Ledger) -> Vec<&'a Move> {
    let Some(gone) = configs.iter().find(|ours| ours.text().trim().is_empty()) else {
        return Vec::new();
    };
    let is_nowhere = |server: &&Move| {
        (configs.iter().chain([theirs])).all(|file| file.get(&server.id).is_none())
    };
    let rescued: Vec<&Move> = ledger.moves.iter().filter(is_nowhere).collect();
    let path = gone.path().display();
    output::warn(match rescued.is_empty() {
        true => format!("{path} is missing or empty, so it has no servers to give back"),
        false => format!(
            "{path} is missing or empty, so the imported servers go back as they were at their import"
        ),
    });
    rescued
}

fn take_out_imported(
    place: &Place,
    ours: &Document,
    moves: &[Move],
    ledger: &Ledger,
) -> Result<(), Diagnosis> {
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
    Ok(())
}

/// Every server that the host can take. It warns of the others, and of what the host will lose.
fn plan(
    place: &Place,
    ours: &Document,
    later: &[Document],
    theirs: &Document,
    ledger: &Ledger,
) -> Vec<Move> {
    let host = place.file.host;
    let folder = ours.path().parent().unwrap_or(Path::new(""));
    let mut moves = Vec::new();
    for (id, from) in ours.entries() {
        let import = ledger.moves.iter().find(|import| import.id == id);
        let is_built_in = id == MEMO_ID && import.is_none() && from.get("command").is_none();
        let is_replaced = later.iter().any(|file| file.get(&id).is_some());
        if is_built_in || is_replaced || from == json!({"disabled": true}) {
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
