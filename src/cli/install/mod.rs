//! `trunkline install`: puts the gateway's entry into a host, and moves the host's servers behind it.

mod import;
mod place;

use std::process::ExitCode;

pub use self::place::{Consent, Place};
use super::scope::Scope;
use super::{Outcome, changes, output, run};
use crate::config::{Document, Problem, SECTION};
use crate::diagnose::Diagnosis;
use crate::hosts::{GatewayEntry, Host, Ledger, Move};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trunkline install --import        Cursor, with its servers moved behind the gateway
  trunkline install vscode --project
  trunkline install --print         the entry, to paste into any other host")]
pub struct Args {
    /// cursor, claude-desktop, vscode or windsurf
    #[arg(default_value = "cursor")]
    host: String,
    /// Move the host's servers behind the gateway, each once it is proven to work there
    #[arg(long)]
    import: bool,
    /// Print the entry and change nothing
    #[arg(long, conflicts_with = "import")]
    print: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args) -> Outcome {
    if args.print {
        return print(&args);
    }
    let mut place = Place::new(&args.host, &args.scope)?;
    keep_served_configs(&mut place, &args.scope)?;
    let host = place.file.host;
    let entry = GatewayEntry::new(host, &place.sources, place.file.project.as_deref())?;
    let change_host = |document: &mut Document, moves: &[Move]| {
        moves.iter().try_for_each(|server| server.cut(document))?;
        entry.write(host, document)
    };

    let theirs = place.open()?;
    let mut planned = theirs.clone();
    change_host(&mut planned, &[])?;
    let lacks_entry = planned.is_changed();
    let mut moves = Vec::new();
    if args.import {
        moves = import::plan(&place, &theirs, &args.consent)?;
        planned = theirs.clone();
        change_host(&mut planned, &moves)?;
    }
    if !planned.is_changed() {
        output::note(format_args!(
            "{} already has the gateway; nothing to change.",
            place.file.path.display()
        ));
        return Ok(ExitCode::SUCCESS);
    }
    place.check_not_shared(&args.consent)?;
    changes::show(&planned);
    let question = match moves.is_empty() {
        true => "Make this change?".to_owned(),
        false => import::question(&place, &moves),
    };
    if let Some(refusal) = args.consent.ask(&question)? {
        return Ok(refusal);
    }

    if !moves.is_empty() {
        moves = run::block_on(import::prove(&place, moves))?;
    }
    if moves.is_empty() && !lacks_entry {
        output::note("No server was moved; nothing was changed.");
        return Ok(ExitCode::SUCCESS);
    }
    // Our side is written first, so that a server is never in neither file.
    Ledger::record(&place.dirs, &place.file, &moves)?;
    receive(&place, &theirs, &moves)?;
    let done = "Installed the gateway in";
    changes::save(&place.dirs, &place.file.path, done, |document| {
        change_host(document, &moves)
    })?;
    advise(&args, &place, &theirs, &moves);
    Ok(ExitCode::SUCCESS)
}

/// Repairing an entry must not take its servers away. One copied from another machine starts afresh.
fn keep_served_configs(place: &mut Place, scope: &Scope) -> Result<(), Diagnosis> {
    let mut served = place.served(scope)?;
    if served.iter().any(|file| file.exists()) {
        // A project whose folder has moved gets a new file, and that one takes the edits.
        let edited = place.sources.edited().to_owned();
        if scope.project && !served.contains(&edited) {
            served.push(edited);
        }
        place.sources.files = served;
    }
    Ok(())
}

fn print(args: &Args) -> Outcome {
    let host = Host::named(&args.host).or_else(|_| Host::named("cursor"))?;
    let sources = args.scope.sources(&run::dirs()?)?;
    let is_fixed = args.scope.project || args.scope.workspace.is_some();
    let workspace = sources.workspace.as_deref().filter(|_| is_fixed);
    output::json(&GatewayEntry::new(host, &sources, workspace)?.snippet(host));
    Ok(ExitCode::SUCCESS)
}

fn receive(place: &Place, theirs: &Document, moves: &[Move]) -> Result<(), Diagnosis> {
    let file = place.sources.edited();
    if moves.is_empty() {
        // A file that is named with --config has to exist.
        if !file.exists() {
            Document::edit(&place.dirs, file, |ours| ours.ensure_section(SECTION))?;
        }
        output::note(format_args!(
            "The gateway's servers are kept in {}",
            file.display()
        ));
        return Ok(());
    }
    let ids: Vec<&str> = moves.iter().map(|server| server.id.as_str()).collect();
    changes::save(
        &place.dirs,
        file,
        format_args!("Moved {} to", ids.join(", ")),
        |ours| {
            moves
                .iter()
                .try_for_each(|server| match ours.get(&server.id) {
                    Some(other) if other != server.to => Err(Problem::new(
                        "id-taken",
                        format!("{} got another {} meanwhile", file.display(), server.id),
                        "run this again",
                    )),
                    _ => server.copy(theirs, ours, SECTION),
                })
        },
    )
}

fn advise(args: &Args, place: &Place, theirs: &Document, moves: &[Move]) {
    let host = place.file.host;
    let flag = if args.scope.project { " --project" } else { "" };
    let others = theirs
        .entries()
        .iter()
        .filter(|(id, entry)| !GatewayEntry::is(id, entry))
        .count();
    if !moves.is_empty() {
        output::note(format_args!(
            "The moved tools have new names, so {} will ask for their approvals again.",
            host.title
        ));
    } else if others > 0 && !args.import {
        output::note(format_args!(
            "To move its other servers behind the gateway: trunkline install {}{flag} --import",
            host.name
        ));
    }
    output::note(format_args!(
        "Restart {} if it does not show the gateway. To undo: trunkline uninstall {}{flag}",
        host.title, host.name
    ));
}
