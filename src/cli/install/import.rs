//! Decides which of a host's servers can move, and proves each of them.

use std::path::PathBuf;

use futures::StreamExt;
use serde_json::{Value, json};

use super::place::{Consent, Place};
use crate::cli::changes;
use crate::cli::output::{self, GOOD, PLAIN, Text, WARNING};
use crate::cli::run::Run;
use crate::cli::scope::Scope;
use crate::config::{
    Config, Document, Entry, EntryState, Launch, MAX_SERVERS, MEMO_ID, Origin, too_many_servers,
};
use crate::diagnose::Diagnosis;
use crate::hosts::{self, Export, GatewayEntry, Import, Move};
use crate::probe::{self, Progress, Report};

/// First runs of `npx` download a lot, and would time each other out.
const PROOFS_AT_ONCE: usize = 4;

/// The servers that are worth trying. It says why each of the others stays, and launches nothing.
pub fn plan(place: &Place, theirs: &Document, consent: &Consent) -> Result<Vec<Move>, Diagnosis> {
    let ours = Document::open(place.sources.edited())?;
    let room = MAX_SERVERS.saturating_sub(ours.entries().len());
    let import = Import {
        file: &place.file,
        workspace: place.sources.workspace.as_deref(),
    };
    let mut moves = Vec::new();
    for (id, from) in theirs.entries() {
        if GatewayEntry::is(&id, &from) {
            continue;
        }
        // `uninstall` leaves a server in our config when it gives the host a respelled copy.
        let is_original = |written: &Value| {
            let folder = ours.path().parent().unwrap_or(ours.path());
            Export::new(place.file.host, written, None, folder).is_ok_and(|copy| copy.entry == from)
        };
        let original = ours.get(&id).filter(is_original);
        let mut server = Move {
            to: original.unwrap_or_else(|| import.translate(&from)),
            id,
            from,
        };
        let entry = read(place, &server, &mut Config::default());
        if let Some(folder) = memo_folder(place, &entry).filter(|_| server.id == MEMO_ID) {
            let question = format!(
                "{MEMO_ID} is built in. Use that in place of the Node.js one, on the same folder ({})?",
                folder.display()
            );
            if output::confirm(question, consent.yes || consent.dry_run)? {
                output::note(format_args!(
                    "{MEMO_ID} becomes the built-in one, with the files in {}",
                    folder.display()
                ));
                server.to = json!({"dir": folder.to_string_lossy()});
            }
        }
        let obstacle = match entry.state {
            EntryState::Invalid(problem) => Some(problem.into()),
            EntryState::Disabled => Some(Diagnosis::new(
                "disabled",
                "it is disabled, so it is not tried",
                "enable it there and import again",
            )),
            _ if ours.get(&server.id).is_some_and(|other| other != server.to) => {
                Some(Diagnosis::new(
                    "id-taken",
                    format!(
                        "{} has a different server of that name",
                        ours.path().display()
                    ),
                    "rename or remove one of the two, and import again",
                ))
            }
            _ => (moves.len() >= room).then(|| too_many_servers().into()),
        };
        match obstacle {
            Some(why) => stays(place, &server.id, &why),
            None => moves.push(server),
        }
    }
    Ok(moves)
}

pub fn question(place: &Place, moves: &[Move]) -> String {
    let ids: Vec<&str> = moves.iter().map(|server| server.id.as_str()).collect();
    output::note(format_args!(
        "To move to {}: {}\nEach is launched once first, and one that fails stays where it is. {} will ask for its per-tool approvals again.",
        place.sources.edited().display(),
        ids.join(", "),
        place.file.host.title
    ));
    "Launch them and make this change?".into()
}

/// Keeps the moves whose servers work.
pub async fn prove(place: &Place, moves: Vec<Move>) -> Result<Vec<Move>, Diagnosis> {
    let scope = Scope {
        config: place.sources.files.clone(),
        project: false,
        workspace: place.sources.workspace.clone(),
    };
    let run = Run::begin(&scope, "install", true)?;
    place.teach(&run.context.redactor);
    // Servers inherit the gateway's folder, which is the host's choice and not this terminal's.
    let _ = std::env::set_current_dir(start_folder(place));
    let mut moved = Config::default();
    let entries: Vec<Entry> = moves
        .iter()
        .map(|server| read(place, server, &mut moved))
        .collect();
    moved.teach(&run.context.redactor);
    moved.warnings.iter().for_each(output::warn);

    let proofs = futures::stream::iter(&entries).map(|entry| prove_one(&run, place, entry));
    let works: Vec<bool> = proofs.buffered(PROOFS_AT_ONCE).collect().await;
    run.finish();
    Ok(moves
        .into_iter()
        .zip(works)
        .filter_map(|(server, works)| works.then_some(server))
        .collect())
}

async fn prove_one(run: &Run, place: &Place, entry: &Entry) -> bool {
    let (id, Some(server)) = (&entry.id, entry.server()) else {
        return false;
    };
    let on_progress = |progress| {
        if let Progress::Waiting(likely) = progress {
            Text::default()
                .finding("", WARNING, &format!("still waiting for {id}"), &likely)
                .note();
        }
    };
    let report = probe::probe(
        &run.context,
        server,
        entry.prefix.as_deref(),
        &run.config,
        &on_progress,
    )
    .await;
    match report.failure.clone() {
        None => works(id, &report),
        Some(why) if why.code == "login-needed" => {
            let hint = format!(
                "to move it too, run `trunkline add {id} --force --url URL` and `trunkline login {id}`, then delete it there"
            );
            stays(
                place,
                id,
                &Diagnosis::new(&why.code, "it needs a login, which only the host has", hint),
            );
        }
        Some(why) => stays(place, id, &why),
    }
    report.failure.is_none()
}

fn works(id: &str, report: &Report) {
    let lists = report.steps.iter().find(|step| step.name == "lists");
    let ms: u64 = report.steps.iter().map(|step| step.ms).sum();
    let found = output::redacted(lists.map_or("", |step| &step.detail));
    Text::default()
        .push(GOOD, format!("{id} works: "))
        .push(PLAIN, format!("{found} ({ms} ms)"))
        .note();
    for warning in &report.warnings {
        changes::warn(id, warning);
    }
}

fn stays(place: &Place, id: &str, why: &Diagnosis) {
    let label = format!("{id} stays in {}", place.file.host.title);
    Text::default().finding("", WARNING, &label, why).note();
}

/// The entry as the gateway will read it.
fn read(place: &Place, server: &Move, into: &mut Config) -> Entry {
    // The host will have some folder open, though this terminal may be in none.
    let workspace = place
        .sources
        .workspace
        .clone()
        .unwrap_or_else(|| start_folder(place));
    let origin = Origin {
        file: place.sources.edited(),
        workspace: Some(&workspace),
        dirs: &place.dirs,
    };
    into.add(&server.id, server.to.clone(), origin).clone()
}

fn start_folder(place: &Place) -> PathBuf {
    place.file.start_folder(place.sources.workspace.as_deref())
}

fn memo_folder(place: &Place, entry: &Entry) -> Option<PathBuf> {
    match &entry.server()?.launch {
        Launch::Command(command) => hosts::node_memo_folder(command, &start_folder(place)),
        _ => None,
    }
}
