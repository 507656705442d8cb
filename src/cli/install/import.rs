//! Decides which of a host's servers can move, and verifies each of them.

use std::path::PathBuf;

use futures::StreamExt;
use serde_json::{Value, json};

use super::installation::Installation;
use crate::cli::output::{self, GOOD, PLAIN, Text, WARNING};
use crate::cli::run::{Run, with_run};
use crate::cli::scope::Scope;
use crate::cli::{Outcome, changes, doctor};
use crate::config::{
    Config, Document, Entry, EntryState, Launch, MAX_SERVERS, MEMO_ID, too_many_servers,
};
use crate::diagnose::Diagnosis;
use crate::hosts::{self, Export, GatewayEntry, Move};
use crate::probe::{self, Report};

/// First runs of `npx` download a lot, and would time each other out.
const CONCURRENT_PROBES: usize = 4;

/// The servers that are worth trying. It says why each of the others stays, and launches nothing.
pub fn plan(install: &Installation, theirs: &Document) -> Outcome<Vec<Move>> {
    let ours = Document::open(install.sources.edit_target())?;
    let room = MAX_SERVERS.saturating_sub(ours.entries().len());
    let mut moves = Vec::new();
    for (id, from) in theirs.entries() {
        if GatewayEntry::is(&id, &from) {
            continue;
        }
        // `uninstall` leaves a server in our config when it gives the host a rewritten copy.
        let is_original = |written: &Value| {
            let folder = ours.path().parent().unwrap_or(ours.path());
            Export::new(install.file.host, written, None, folder)
                .is_ok_and(|copy| copy.entry == from)
        };
        let original = ours.get(&id).filter(is_original);
        let to = original.unwrap_or_else(|| install.file.import(&from, install.workspace()));
        let mut server = Move { id, from, to };
        let entry = read(install, &server, &mut Config::default());
        if let Some(folder) = memo_folder(install, &entry).filter(|_| server.id == MEMO_ID) {
            let folder = folder.to_string_lossy();
            let question = format!(
                "{MEMO_ID} is built in. Use that in place of the Node.js one, on the same folder ({folder})?"
            );
            if output::confirm(question, install.args.yes || install.args.dry_run)? {
                output::note(format_args!(
                    "{MEMO_ID} becomes the built-in one, with the files in {folder}"
                ));
                server.to = json!({"dir": folder});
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
                let file = ours.path().display();
                let cause = format!("{file} has a different server of that name");
                let hint = "rename or remove one of the two, and import again";
                Some(Diagnosis::new("id-taken", cause, hint))
            }
            _ => (moves.len() >= room).then(|| too_many_servers().into()),
        };
        match obstacle {
            Some(why) => report_not_moved(install, &server.id, &why),
            None => moves.push(server),
        }
    }
    Ok(moves)
}

pub fn question(install: &Installation, moves: &[Move]) -> &'static str {
    let ids: Vec<&str> = moves.iter().map(|server| server.id.as_str()).collect();
    output::note(format_args!(
        "To move to {}: {}\nEach is launched once first, and one that fails stays where it is. {} will ask for its per-tool approvals again.",
        install.sources.edit_target().display(),
        ids.join(", "),
        install.file.host.title
    ));
    "Launch them and make this change?"
}

/// Keeps the moves whose servers work.
pub fn verify(install: &Installation, moves: Vec<Move>) -> Outcome<Vec<Move>> {
    let scope = Scope {
        config: install.sources.files.clone(),
        project: false,
        workspace: install.sources.workspace.clone(),
    };
    with_run(&scope, "install", true, async |run| {
        install.register_secrets(&run.context.redactor);
        // Servers inherit the gateway's folder, which is the host's choice and not this terminal's.
        let _ = std::env::set_current_dir(start_folder(install));
        let mut moved = Config::default();
        let entries = Vec::from_iter(moves.iter().map(|server| read(install, server, &mut moved)));
        moved.register_secrets(&run.context.redactor);
        moved.warnings.iter().for_each(output::warn);

        let verified = futures::stream::iter(moves.into_iter().zip(&entries))
            .map(async |(server, entry)| verify_one(run, install, entry).await.then_some(server));
        let working: Vec<_> = verified.buffered(CONCURRENT_PROBES).collect().await;
        Ok(working.into_iter().flatten().collect())
    })
}

async fn verify_one(run: &Run, install: &Installation, entry: &Entry) -> bool {
    let (id, Some(server)) = (&entry.id, entry.server()) else {
        return false;
    };
    let on_progress = doctor::show_waiting(id);
    let report = probe::probe(&run.context, entry, server, &run.config, &on_progress).await;
    match report.failure.clone() {
        None => report_working(id, &report),
        Some(why) if why.code == "login-needed" => {
            let hint = format!(
                "to move it too, run `trunkline add {id} --force --url URL` and `trunkline login {id}`, then delete it there"
            );
            let cause = "it needs a login, which only the host has";
            report_not_moved(install, id, &Diagnosis::new(&why.code, cause, hint));
        }
        Some(why) => report_not_moved(install, id, &why),
    }
    report.failure.is_none()
}

fn report_working(id: &str, report: &Report) {
    let (lists, ms) = report.summary().unwrap_or_default();
    let found = output::redacted(lists);
    Text::new(GOOD, format!("{id} works: "))
        .push(PLAIN, format!("{found} ({ms} ms)"))
        .note();
    for warning in &report.warnings {
        changes::warn(id, warning);
    }
}

fn report_not_moved(install: &Installation, id: &str, why: &Diagnosis) {
    let label = format!("{id} stays in {}", install.file.host.title);
    output::report(WARNING, &label, why);
}

/// The entry as the gateway will read it.
fn read(install: &Installation, server: &Move, into: &mut Config) -> Entry {
    // The host will have some folder open, though this terminal may be in none.
    let start_folder = start_folder(install);
    let sources = &install.sources;
    let mut origin = sources.origin(sources.edit_target(), &install.dirs);
    origin.workspace = install.workspace().or(Some(&start_folder));
    into.add(&server.id, server.to.clone(), origin).clone()
}

fn start_folder(install: &Installation) -> PathBuf {
    install.file.start_folder(install.workspace())
}

fn memo_folder(install: &Installation, entry: &Entry) -> Option<PathBuf> {
    match &entry.server()?.launch {
        Launch::Command(command) => hosts::node_memo_folder(command, &start_folder(install)),
        _ => None,
    }
}
