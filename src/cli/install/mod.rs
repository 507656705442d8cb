//! `trunkline install`: puts the gateway's entry into a host, and moves the host's servers behind it.

mod import;
mod installation;

use std::process::ExitCode;

pub use self::installation::{HostArgs, Installation};
use super::{Outcome, changes, output, run};
use crate::config::{Document, Problem, SECTION};
use crate::hosts::{GatewayEntry, InstallRecord, Move};
use crate::known_hosts::Host;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trunkline install --import        Cursor, with its servers moved behind the gateway
  trunkline install vscode --project
  trunkline install --print         the entry, to paste into any other host")]
pub struct Args {
    /// Move the host's servers behind the gateway, each once it is proven to work there
    #[arg(long)]
    import: bool,
    /// Print the entry and change nothing
    #[arg(long, conflicts_with = "import")]
    print: bool,
    #[command(flatten)]
    target: HostArgs,
}

pub fn run(args: Args) -> Outcome {
    if args.print {
        return print(&args.target);
    }
    let mut install = Installation::new(args.target)?;
    keep_served_configs(&mut install)?;
    let host = install.file.host;
    let entry = GatewayEntry::new(
        host,
        &install.sources,
        &install.dirs,
        install.file.project.as_deref(),
    )?;
    let change_host = |document: &mut Document, moves: &[Move]| {
        moves.iter().try_for_each(|server| server.cut(document))?;
        entry.write(host, document)
    };

    let theirs = install.open()?;
    let mut planned = theirs.clone();
    change_host(&mut planned, &[])?;
    let lacks_entry = planned.is_changed();
    let mut moves = Vec::new();
    if args.import {
        moves = import::plan(&install, &theirs)?;
        planned = theirs.clone();
        change_host(&mut planned, &moves)?;
    }
    if !planned.is_changed() {
        if let Some(done) = super::own_copy::refresh(&install)? {
            return Ok(done);
        }
        let path = install.file.path.display();
        output::note(format!(
            "{path} already has the gateway; nothing to change."
        ));
        return Ok(ExitCode::SUCCESS);
    }
    install.check_not_tracked()?;
    changes::show(&planned);
    let question = match moves.is_empty() {
        true => "Make this change?",
        false => import::question(&install, &moves),
    };
    if let Some(refusal) = install.ask(question)? {
        return Ok(refusal);
    }
    super::own_copy::write(&install.dirs)?;

    if !moves.is_empty() {
        moves = import::verify(&install, moves)?;
    }
    if moves.is_empty() && !lacks_entry {
        output::note("No server was moved; nothing was changed.");
        return Ok(ExitCode::SUCCESS);
    }
    // Our side is written first, so that a server is never in neither file.
    InstallRecord::add(&install.dirs, &install.file, &moves)?;
    write_our_config(&install, &theirs, &moves)?;
    let done = "Installed the gateway in";
    changes::save(&install.dirs, &install.file.path, done, |document| {
        change_host(document, &moves)
    })?;
    show_next_steps(&install, &theirs, &moves, args.import);
    Ok(ExitCode::SUCCESS)
}

/// Repairing an entry must not take its servers away. One copied from another machine starts afresh.
fn keep_served_configs(install: &mut Installation) -> Outcome<()> {
    let mut served = install.served()?;
    if served.iter().any(|file| file.exists()) {
        // A project whose folder has moved gets a new file, and that one takes the edits.
        let edited = install.sources.edit_target().to_owned();
        if install.args.scope.project && !served.contains(&edited) {
            served.push(edited);
        }
        install.sources.files = served;
    }
    Ok(())
}

fn print(args: &HostArgs) -> Outcome {
    let host = Host::named(&args.host).unwrap_or(Host::by_default());
    let dirs = run::dirs()?;
    let sources = args.scope.sources(&dirs)?;
    if !args.dry_run {
        super::own_copy::write(&dirs)?;
    }
    let is_fixed = args.scope.project || args.scope.workspace.is_some();
    let workspace = sources.workspace.as_deref().filter(|_| is_fixed);
    output::json(&GatewayEntry::new(host, &sources, &dirs, workspace)?.snippet(host));
    Ok(ExitCode::SUCCESS)
}

fn write_our_config(install: &Installation, theirs: &Document, moves: &[Move]) -> Outcome<()> {
    let file = install.sources.edit_target();
    let shown = file.display();
    if moves.is_empty() {
        // A file that is named with --config has to exist.
        if !file.exists() {
            Document::edit(&install.dirs, file, |ours| ours.ensure_section(SECTION))?;
        }
        output::note(format!("The gateway's servers are kept in {shown}"));
        return Ok(());
    }
    let ids: Vec<&str> = moves.iter().map(|server| server.id.as_str()).collect();
    let done = format!("Moved {} to", ids.join(", "));
    changes::save(&install.dirs, file, done, |ours| {
        for server in moves {
            if ours.get(&server.id).is_some_and(|other| other != server.to) {
                let cause = format!("{shown} got another {} meanwhile", server.id);
                return Err(Problem::new("id-taken", cause, "run this again"));
            }
            server.copy(theirs, ours, SECTION)?;
        }
        Ok(())
    })
}

fn show_next_steps(install: &Installation, theirs: &Document, moves: &[Move], is_import: bool) {
    let (Host { name, title, .. }, scope) = (install.file.host, &install.args.scope);
    let flag = if scope.project { " --project" } else { "" };
    let is_other = |(id, entry): &(String, _)| !GatewayEntry::is(id, entry);
    if !moves.is_empty() {
        output::note(format_args!(
            "The moved tools have new names, so {title} will ask for their approvals again."
        ));
    } else if !is_import && theirs.entries().iter().any(is_other) {
        output::note(format_args!(
            "To move its other servers behind the gateway: trunkline install {name}{flag} --import"
        ));
    }
    output::note(format_args!(
        "Restart {title} if it does not show the gateway. To undo: trunkline uninstall {name}{flag}"
    ));
}
