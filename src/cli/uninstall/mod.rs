//! `trunkline uninstall`: gives the host its servers back, and removes the gateway's entry.

mod secrets;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::{Map, Value, json};

use self::secrets::Secrets;
use super::install::{HostArgs, Installation, Targets};
use super::own_tool_names::OwnToolNames;
use super::{Outcome, changes, output};
use crate::config::{self, Document, Layers, MEMO_ID, Problem, Project};
use crate::diagnose::Diagnosis;
use crate::files;
use crate::hosts::{self, Export, GatewayEntry, HostFile, InstallRecord, Installed, Move};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trunkline uninstall
  trunkline uninstall --all
  trunkline uninstall vscode --project --yes")]
pub struct Args {
    #[command(flatten)]
    target: HostArgs,
}

pub fn run(args: Args) -> Outcome {
    let targets = Targets::new(args.target)?;
    let files = targets.for_uninstall()?;
    if files.is_empty() {
        output::note("No host has the gateway; nothing to change.");
    }
    targets.each(&files, uninstall)
}

fn uninstall(mut install: Installation) -> Outcome {
    let (path, host) = (install.file.path.clone(), install.file.host);
    let Some((key, entry)) = GatewayEntry::find(&install.file.open()?) else {
        output::note(format_args!(
            "{} does not have the gateway; nothing to change.",
            path.display()
        ));
        return Ok(ExitCode::SUCCESS);
    };
    let served = install.served()?;
    if !served.is_empty() {
        install.sources.files = served;
    }
    install.sources.only = GatewayEntry::only(&entry);
    let mut planned = install.open()?;
    install.check_not_tracked()?;

    let written = configs(&install)?;
    let mut record = InstallRecord::load(&install.dirs, &install.file);
    let mut others = other_records(&install);
    let secrets = Secrets::read(&install, &record)?;
    secrets.fill_record(&mut record);
    (others.iter_mut()).for_each(|(_, record)| secrets.fill_record(record));
    let configs = written.iter().map(|ours| secrets.fill_config(ours));
    let configs = configs.collect::<Result<Vec<_>, _>>()?;
    let filled = |file: &PathBuf| secrets.fill_config(&Document::open(file).ok()?).ok();
    let layers = Layers::of(&Vec::from_iter(
        install.sources.files.iter().filter_map(filled),
    ));
    let mut plans = Vec::new();
    for (index, ours) in configs.iter().enumerate() {
        let later = &configs[index + 1..];
        plans.push((
            ours,
            plan(&install, &layers, ours, later, &planned, &record, &others),
        ));
    }
    warn_of_projects(&install);
    let recovered = recovered(&install, &configs, &planned, &record);
    secrets.warn_of_plain_text(
        &install,
        plans.iter().flat_map(|(_, moves)| moves).chain(&recovered),
    );
    let no_source = Document::new(None, &path, None)?;
    let change_host = |theirs: &mut Document| {
        for (ours, moves) in &plans {
            Move::copy(moves, ours, theirs, host.files.section)?;
        }
        Move::copy(&recovered, &no_source, theirs, host.files.section)?;
        theirs.remove(&key).map(|()| theirs.conform())
    };
    change_host(&mut planned)?;
    changes::show(&planned);
    if let Some(refusal) = install.ask("Make this change?")? {
        return Ok(refusal);
    }
    // The host's side is written first, so that a server is never in neither file.
    install.save("Removed the gateway from", change_host)?;
    let mut is_in_use = false;
    for ((ours, moves), written) in plans.iter().zip(&written) {
        match other_user(&install, ours) {
            Some(other) => {
                let (path, other) = (ours.path().display(), other.file.path.display());
                output::note(format!(
                    "{path} is unchanged, because {other} still uses it."
                ));
                is_in_use = true;
            }
            None => take_out_imported(&install, (ours, written), moves, &record, &others)?,
        }
    }
    // The last host to leave the config takes this one's servers out too, and needs the record.
    if !is_in_use || record.moves().is_empty() {
        InstallRecord::delete(&install.dirs, &install.file);
    }
    Ok(ExitCode::SUCCESS)
}

/// The user's own entry has laid the projects' files over the config, and the host cannot.
fn warn_of_projects(install: &Installation) {
    let Installation {
        sources,
        dirs,
        file,
        ..
    } = install;
    let others = hosts::installed_anywhere(install.workspace(), &sources.environment);
    for project in Project::all_files(dirs)
        .iter()
        .filter(|_| sources.takes_projects(dirs))
    {
        let keeps_it =
            |other: &Installed| other.file.host == file.host && other.serves(project, dirs);
        let layers = Layers::read(std::slice::from_ref(project));
        let mut lost = Vec::from_iter(layers.ids());
        lost.extend((layers.defaults() != json!({})).then_some("the defaults"));
        if !lost.is_empty() && !others.iter().any(keeps_it) {
            output::warn(format_args!(
                "{} will no longer get what {} sets for {}",
                file.host.title,
                project.display(),
                lost.join(", ")
            ));
        }
    }
}

/// What was imported from other hosts' files, for the same project or for none.
fn other_records(install: &Installation) -> Vec<(HostFile, InstallRecord)> {
    let own = &install.file;
    let mut files = InstallRecord::files(&install.dirs, &install.sources.environment);
    files.retain(|file| file.project == own.project && file.identity() != own.identity());
    let with_record = |file: HostFile| (file.clone(), InstallRecord::load(&install.dirs, &file));
    files.into_iter().map(with_record).collect()
}

fn other_user(install: &Installation, ours: &Document) -> Option<Installed> {
    let others = hosts::installed_anywhere(install.workspace(), &install.sources.environment);
    others
        .into_iter()
        .find(|other| other.serves(ours.path(), &install.dirs))
}

/// The files whose servers go back. A project's host does not get the user's own.
fn configs(install: &Installation) -> Result<Vec<Document>, Problem> {
    let goes_back = |file: &&PathBuf| {
        install.file.project.is_none()
            || *file == install.sources.edit_target()
            || file.starts_with(install.dirs.projects())
    };
    let files = install.sources.files.iter().filter(goes_back);
    files.map(|file| Document::open(file)).collect()
}

/// When the config is gone, the install record still has the servers that were imported into it.
/// Otherwise it names those that have been taken out since.
fn recovered(
    install: &Installation,
    configs: &[Document],
    theirs: &Document,
    record: &InstallRecord,
) -> Vec<Move> {
    let present = Map::from_iter(configs.iter().chain([theirs]).flat_map(Document::entries));
    let missing = (record.moves().iter()).filter(|server| !present.contains_key(&server.id));
    let Some(gone) = configs.iter().find(|ours| ours.text().trim().is_empty()) else {
        let backups = files::backups_of(&install.dirs, theirs.path());
        for Move { id, .. } in missing {
            output::warn(format_args!(
                "{id} was imported, but is no longer in the gateway's config, so it does not go back; the host's earlier files are in {}",
                backups.display()
            ));
        }
        return Vec::new();
    };
    let as_imported = |server: &Move| Move {
        to: server.from.clone(),
        ..server.clone()
    };
    let is_whole = |server: &&Move| {
        let warn = |why| output::warn(format_args!("{} does not go back: {why}", server.id));
        hosts::check_no_deferred(&server.from).map_err(warn).is_ok()
    };
    let recovered = Vec::from_iter(missing.filter(is_whole).map(as_imported));
    let path = gone.path().display();
    output::warn(match recovered.is_empty() {
        true => format!("{path} is missing or empty, so it has no servers to give back"),
        false => format!(
            "{path} is missing or empty, so the imported servers go back as they were at their import"
        ),
    });
    recovered
}

/// Those that this host now has back, and those that the hosts which left before it have.
/// `ours` is `written` with its secrets' values.
fn take_out_imported(
    install: &Installation,
    (ours, written): (&Document, &Document),
    moves: &[Move],
    record: &InstallRecord,
    others: &[(HostFile, InstallRecord)],
) -> Result<(), Diagnosis> {
    let was_imported = |server: &&Move| record.import_of(&server.id).is_some();
    let mut imported: Vec<Move> = moves.iter().filter(was_imported).cloned().collect();
    let mut finished = Vec::new();
    for (file, record) in others {
        let back = given_back(ours, file, record);
        finished.extend((!back.is_empty()).then_some(file));
        imported.extend(back);
    }
    if imported.is_empty() {
        output::note(format!("{} is unchanged.", ours.path().display()));
        return Ok(());
    }
    let written = Map::from_iter(written.entries());
    for server in &mut imported {
        server.from = written.get(&server.id).cloned().unwrap_or_default();
    }
    let cut = |ours: &mut Document| Move::cut(&imported, ours);
    changes::save(
        &install.dirs,
        ours.path(),
        "Took the imported servers out of",
        cut,
    )?;
    (finished.into_iter()).for_each(|file| InstallRecord::delete(&install.dirs, file));
    Ok(())
}

/// The servers of our config that an earlier `uninstall` returned to the file that they came from.
fn given_back(ours: &Document, file: &HostFile, record: &InstallRecord) -> Vec<Move> {
    let Some(theirs) = file
        .open()
        .ok()
        .filter(|theirs| GatewayEntry::find(theirs).is_none())
    else {
        return Vec::new();
    };
    let folder = ours.path().parent().unwrap_or(Path::new(""));
    let [ours, theirs] = [ours, &theirs].map(|file| Map::from_iter(file.entries()));
    let back = |import: &Move| {
        let id = import.id.clone();
        let (from, to) = (ours.get(&id)?.clone(), theirs.get(&id)?.clone());
        // A change that only our config has would be lost.
        let is_back =
            from == import.to || Export::new(file, &from, Some(import), folder).ok()?.entry == to;
        is_back.then_some(Move { id, from, to })
    };
    record.moves().iter().filter_map(back).collect()
}

/// Every server that the host can take. It warns of the others, and of what the host will lose.
fn plan(
    install: &Installation,
    layers: &Layers,
    ours: &Document,
    later: &[Document],
    theirs: &Document,
    record: &InstallRecord,
    others: &[(HostFile, InstallRecord)],
) -> Vec<Move> {
    let title = install.file.host.title;
    let path = ours.path().display();
    let folder = ours.path().parent().unwrap_or(Path::new(""));
    let later = Map::from_iter(later.iter().flat_map(Document::entries));
    let theirs = Map::from_iter(theirs.entries());
    let own_names = OwnToolNames::new(&install.sources, &install.dirs);
    let mut moves = Vec::new();
    for (id, from) in ours.entries() {
        let import = record.import_of(&id);
        let is_built_in = id == MEMO_ID && import.is_none() && from.get("command").is_none();
        let is_replaced =
            |later: &Value| !config::is_overlay(&id, later) || config::is_disabled(later);
        let is_served = install.sources.serves(&id) || import.is_some();
        if is_built_in || !is_served || later.get(&id).is_some_and(is_replaced) {
            continue;
        }
        if from == json!({"disabled": true}) {
            if import.is_some() {
                output::warn(format_args!("{id} does not go back: {path} turns it off"));
            }
            continue;
        }
        let mut merged = layers.get(&id).unwrap_or_default();
        if merged.file != ours.path() {
            // An overlay goes back with its entry, if that does.
            if install.file.project.is_some() && !merged.file.starts_with(install.dirs.projects()) {
                output::warn(format_args!(
                    "{id} stays in {path}: it only changes your own server, which {title}'s file cannot do"
                ));
            }
            continue;
        }
        let origin = others
            .iter()
            .find(|(_, other)| other.import_of(&id).is_some());
        if let Some((origin, _)) = origin.filter(|_| install.args.all && import.is_none()) {
            output::note(format_args!(
                "{id} is left out: it came from {}",
                origin.path.display()
            ));
            continue;
        }
        if import.is_none_or(|import| import.to != merged.written) {
            own_names.put_in_filters(&id, &mut merged.written, install.file.host);
        }
        let export = Export::of_merged(&install.file, &from, &merged, import, folder);
        let export = export.and_then(|export| match theirs.get(&id) {
            Some(other) if *other != export.entry => {
                Err(format!("{title} has a different server of that name"))
            }
            _ => Ok(export),
        });
        match export {
            Ok(export) => {
                for warning in export.warnings {
                    output::warn(format_args!("{id}: {warning}"));
                }
                let to = export.entry;
                moves.push(Move { id, from, to });
            }
            Err(why) => output::warn(format_args!("{id} stays in {path}: {why}")),
        }
    }
    moves
}
