//! `trunkline install`: puts the gateway's entry into a host, and moves the host's servers behind it.

mod import;
mod installation;
mod next_steps;
mod review;
mod targets;

use std::process::ExitCode;

pub use self::installation::Installation;
pub use self::next_steps::warn_of_other_hosts;
pub use self::targets::{HostArgs, Targets};
use super::literal_keys::{self, MoveFlags};
use super::scope::Only;
use super::{Outcome, changes, output};
use crate::config::{Document, Layers, MEMO_ID, Problem, Project, SECTION, Sources, StoredValues};
use crate::diagnose::Diagnosis;
use crate::files::Dirs;
use crate::hosts::{GatewayEntry, InstallRecord, Installed, Move, Needs};
use crate::known_hosts::Host;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trunkline install --import        Cursor, with its servers moved behind the gateway
  trunkline install codex --import
  trunkline install --all           every host on this machine
  trunkline install vscode --project
  trunkline install --file ~/.kiro/settings/mcp.json
  trunkline install --print         the entry, to paste into any other host")]
#[command(mut_arg("move_secrets", |flag| flag.requires("import")))]
pub struct Args {
    /// Move the host's servers behind the gateway, each once it is proven to work there
    #[arg(long)]
    import: bool,
    /// Print the entry and change no host's file
    #[arg(long, conflicts_with_all = ["import", "all"])]
    print: bool,
    #[command(flatten)]
    secrets: MoveFlags,
    #[command(flatten)]
    only: Only,
    #[command(flatten)]
    target: HostArgs,
}

pub fn run(mut args: Args) -> Outcome {
    args.target.scope = args.only.narrow(&args.target.scope);
    let targets = Targets::new(args.target.clone())?;
    if args.print {
        return print(&targets, &args.target);
    }
    let mut done = Vec::new();
    let code = targets.each(&targets.for_install()?, |installation| {
        let file = installation.file.clone();
        let code = install(installation, args.import.then_some(args.secrets))?;
        done.extend((code == ExitCode::SUCCESS).then_some(file));
        Ok(code)
    })?;
    next_steps::warn_of_missed_rules(&targets.sources, &targets.dirs);
    if !args.import || args.target.dry_run {
        return Ok(code);
    }
    // One host's servers may need variables that an earlier host's entry does not pass on.
    let (dirs, environment) = (&targets.dirs, &targets.sources.environment);
    let out_of_date = |entry: Installed| entry.out_of_date(dirs, environment);
    done.retain(|file| {
        Installed::at(file.clone(), environment)
            .and_then(out_of_date)
            .is_some()
    });
    let update = targets.each(&done, |installation| install(installation, None))?;
    next_steps::warn_of_other_hosts(&targets.sources, dirs);
    Ok(if code == ExitCode::SUCCESS {
        update
    } else {
        code
    })
}

/// `import` is None to leave the host's servers where they are.
fn install(mut install: Installation, import: Option<MoveFlags>) -> Outcome {
    let is_import = import.is_some();
    keep_served_configs(&mut install)?;
    let theirs = install.open()?;
    if install.sources.only.is_empty() {
        let found = GatewayEntry::find(&theirs);
        install.sources.only = found.map_or(vec![], |(_, entry)| GatewayEntry::only(&entry));
    } else {
        check_only(
            &install.sources,
            &install.dirs,
            is_import.then_some(&theirs),
        )?;
    }
    let Installation {
        file,
        sources,
        dirs,
        ..
    } = &install;
    let entry = GatewayEntry::new(file.host, sources, dirs, file.project.as_deref())?;
    let configured = Needs::of(sources, dirs);
    let change_host = |document: &mut Document, moves: &[Move]| {
        let mut needs = configured.clone();
        Move::cut(moves, document)?;
        for server in moves {
            // If our config had the server already, that entry may not say all that it needs here.
            let import = file.import(&server.from, install.workspace());
            let entry = import.map_or(server.to.clone(), |import| import.entry);
            needs.add(&entry, sources.origin(sources.edit_target(), dirs));
        }
        entry.write(&needs, document)
    };

    let mut planned = theirs.clone();
    change_host(&mut planned, &[])?;
    let lacks_entry = planned.is_changed();
    let mut moves = Vec::new();
    if is_import {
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
        next_steps::show_other_servers(&install, &theirs, is_import);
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
    let entries = moves.iter().map(|server| (server.id.as_str(), &server.to));
    let place = (&install.args.scope, sources, dirs);
    let offer = |flags| literal_keys::offer((flags, install.args.yes), entries, place);
    let moved = import.map(offer).transpose()?.unwrap_or_default();
    // Our side is written first, so that a server is never in neither file.
    let done = "Installed the gateway in";
    let written = InstallRecord::add(dirs, file, &moves)
        .and_then(|()| write_our_config(&install, &theirs, &moves, &moved))
        .and_then(|()| install.save(done, |document| change_host(document, &moves)));
    // Also after a failure, which may have left a record or a backup.
    written.and(literal_keys::sweep(&moved, sources, dirs))?;
    super::run::block_on(literal_keys::carry_over_lists(&moved, sources, dirs));
    if !moves.is_empty() {
        import::show_cost(&install)?;
    }
    next_steps::show(&install, &theirs, &moves, is_import);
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

/// Refuses an id that is in none of our files, nor among the servers to import.
fn check_only(sources: &Sources, dirs: &Dirs, imported: Option<&Document>) -> Outcome<()> {
    let mut files = sources.files.clone();
    files.extend(
        Project::all_files(dirs)
            .into_iter()
            .filter(|_| sources.takes_projects(dirs)),
    );
    let layers = Layers::read(&files);
    let is_known = |id: &&String| {
        layers.get(id).is_some() || imported.is_some_and(|theirs| theirs.get(id).is_some())
    };
    let Some(id) = sources.only.iter().find(|id| !is_known(id)) else {
        return Ok(());
    };
    let ids = layers.ids().filter(|id| *id != MEMO_ID).chain([MEMO_ID]);
    let hint = format!("the config has {}", Vec::from_iter(ids).join(", "));
    Err(Diagnosis::usage(
        format!("--only names {id:?}, but there is no such server"),
        hint,
    ))
}

fn print(targets: &Targets, args: &HostArgs) -> Outcome {
    let host = targets.host().unwrap_or(Host::other());
    let Targets { sources, dirs, .. } = targets;
    check_only(sources, dirs, None)?;
    if !args.dry_run {
        super::own_copy::write(dirs)?;
    }
    let is_fixed = args.scope.project || args.scope.workspace.is_some();
    let workspace = sources.workspace.as_deref().filter(|_| is_fixed);
    let entry = GatewayEntry::new(host, sources, dirs, workspace)?;
    output::bytes(entry.snippet(&Needs::of(sources, dirs))?.as_bytes());
    Ok(ExitCode::SUCCESS)
}

fn write_our_config(
    install: &Installation,
    theirs: &Document,
    moves: &[Move],
    moved: &StoredValues,
) -> Outcome<()> {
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
        let present = serde_json::Map::from_iter(ours.entries());
        for server in moves {
            if present
                .get(&server.id)
                .is_some_and(|other| *other != server.to)
            {
                let cause = format!("{shown} got another {} meanwhile", server.id);
                return Err(Problem::new("id-taken", cause, "run this again"));
            }
        }
        Move::copy(moves, theirs, ours, SECTION)?;
        moved.put_references_in(ours)
    })
}
