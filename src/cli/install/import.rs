//! Decides which of a host's servers can move, and verifies each of them.

use std::path::PathBuf;

use futures::StreamExt;
use serde_json::{Value, json};

use super::installation::Installation;
use crate::catalog::Kind;
use crate::cli::cost::CostReport;
use crate::cli::output::{self, GOOD, PLAIN, Text, WARNING};
use crate::cli::progress::ProbeDisplay;
use crate::cli::run::{Run, with_run};
use crate::cli::scope::Scope;
use crate::cli::{Outcome, changes};
use crate::config::{
    Config, Document, Entry, EntryState, Launch, Layers, MAX_SERVERS, MEMO_ID, Remote, SecretStore,
    Server, StoredValues, too_many_servers,
};
use crate::diagnose::Diagnosis;
use crate::downstream::ClientHello;
use crate::hosts::{self, Export, GatewayEntry, HostRules, Move};
use crate::known_hosts::Host;
use crate::probe::{self, Names, Progress, Report};

/// First runs of `npx` download a lot, and would time each other out.
const CONCURRENT_PROBES: usize = 4;

/// The servers that are worth trying. It says why each of the others stays, and launches nothing.
pub fn plan(install: &Installation, theirs: &Document) -> Outcome<Vec<Move>> {
    let ours = Document::open(install.sources.edit_target())?;
    let room = MAX_SERVERS.saturating_sub(ours.entries().len());
    let (rules, layers) = (install.rules(), Layers::read(&install.sources.files));
    let refused = super::review::refused(install, theirs, &ours)?;
    let mut moves = Vec::new();
    for (id, from) in theirs.entries() {
        if GatewayEntry::is(&id, &from) {
            continue;
        }
        if !install.sources.serves(&id) {
            let hint = format!(
                "to move it too, pass --only {},{id}",
                install.sources.only.join(",")
            );
            let why = Diagnosis::new("not-served", "--only does not name it", hint);
            report_not_moved(install, &id, &why);
            continue;
        }
        if refused.contains(&id) {
            let hint = "the host may still run it; delete it there if you do not trust it";
            let why = Diagnosis::new("declined", "you said no", hint);
            report_not_moved(install, &id, &why);
            continue;
        }
        let planned = (rules.check_free(&id))
            .and_then(|()| rules.check_allowed(&GatewayEntry::key(theirs)))
            .and_then(|()| plan_one(install, &layers, &ours, &id, from))
            .and_then(|server| match moves.len() < room {
                true => Ok(server),
                false => Err(too_many_servers().into()),
            });
        match planned {
            Ok(server) => moves.push(server),
            Err(why) if why.code == "usage" => return Err(why),
            Err(why) => report_not_moved(install, &id, &why),
        }
    }
    Ok(moves)
}

fn plan_one(
    install: &Installation,
    layers: &Layers,
    ours: &Document,
    id: &str,
    from: Value,
) -> Outcome<Move> {
    let import = install.file.import(&from, install.workspace())?;
    // Our copy may have had its keys moved.
    let store = SecretStore::new(&install.dirs, &install.sources.environment);
    let filled =
        |written: &Value| StoredValues::fill_entry(&store, written).unwrap_or(written.clone());
    // `uninstall` leaves a server in our config when it gives the host a rewritten copy.
    let is_original = |written: &Value| {
        let folder = ours.path().parent().unwrap_or(ours.path());
        Export::new(&install.file, &filled(written), None, folder)
            .is_ok_and(|copy| copy.entry == from)
    };
    let mut to = ours.get(id).filter(is_original).unwrap_or(import.entry);
    let (mut alone, launched) = (Config::default(), to.clone());
    let entry = read(install, layers, id, &to, &mut alone);
    alone.warnings.iter().for_each(output::warn);
    let merged = layers.with_defaults(id, to.clone(), ours.path());
    if let keys @ [_, ..] = &merged.default_keys()[..] {
        output::note(format_args!(
            "{id} gets your defaults for {}.",
            keys.join(", ")
        ));
    }
    if let Some(folder) = memo_folder(install, &entry).filter(|_| id == MEMO_ID) {
        let folder = folder.to_string_lossy();
        let question = format!(
            "{MEMO_ID} is built in. Use that in place of the Node.js one, on the same folder ({folder})?"
        );
        if output::confirm(question, install.args.yes || install.args.dry_run)? {
            output::note(format_args!(
                "{MEMO_ID} becomes the built-in one, with the files in {folder}"
            ));
            to = json!({"dir": folder});
        }
    }
    match entry.state {
        EntryState::Usable(_) => {}
        EntryState::Invalid(problem) => return Err(problem.into()),
        EntryState::Disabled => {
            let cause = "it is disabled, so it is not tried";
            return Err(Diagnosis::new(
                "disabled",
                cause,
                "enable it there and import again",
            ));
        }
    }
    let file = ours.path().display();
    if let Some(other) = ours.get(id).filter(|other| *other != to) {
        let [known, new] = [&other, &launched]
            .map(|it| read(install, layers, id, &filled(it), &mut Config::default()));
        if !(known.server().zip(new.server())).is_some_and(|(known, new)| is_same(known, new)) {
            let cause = format!("{file} has a different server of that name");
            let hint = "rename or remove one of the two, and import again";
            return Err(Diagnosis::new("id-taken", cause, hint));
        }
        output::note(format_args!(
            "{file} already has the same {id}, and keeps its own entry."
        ));
        to = other;
    }
    for warning in import.warnings {
        output::warn(format_args!("{id}: {warning}"));
    }
    Ok(Move {
        id: id.into(),
        from,
        to,
    })
}

/// Whether the server that we have can stand for the host's, however each is spelled.
fn is_same(ours: &Server, theirs: &Server) -> bool {
    let launch = |server: &Server| match server.launch.clone() {
        Launch::Remote(remote) => Launch::Remote(Remote {
            kind: None,
            ..remote
        }),
        other => other,
    };
    let filters = |server: &Server| {
        (
            server.exposure.enabled_tools.clone(),
            server.exposure.disabled_tools.clone(),
        )
    };
    let waits_less = matches!((ours.call_timeout, theirs.call_timeout), (Some(ours), Some(theirs)) if ours < theirs);
    let (own, other) = (&ours.exposure, &theirs.exposure);
    let guards_less =
        other.read_only && !own.read_only || other.confirm.is_on() && other.confirm != own.confirm;
    launch(ours) == launch(theirs)
        && filters(ours) == filters(theirs)
        && !waits_less
        && !guards_less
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
    let working = with_run(&scope_of(install), "install", true, async |run| {
        install.register_secrets(&run.context.redactor);
        // Servers inherit the gateway's folder, which is the host's choice and not this terminal's.
        let _ = std::env::set_current_dir(start_folder(install));
        // Probes speak as the last host did, and some servers list other tools for other capabilities.
        if install.file.host != Host::other() {
            ClientHello::of_host(install.file.host)
                .remember(&run.context)
                .await;
        }
        let (mut moved, layers) = (Config::default(), Layers::read(&install.sources.files));
        let entries = Vec::from_iter(
            moves
                .iter()
                .map(|server| read(install, &layers, &server.id, &server.to, &mut moved)),
        );
        moved.register_secrets(&run.context.redactor);

        let (rules, reports) = (install.rules(), probe_all(run, &entries).await);
        let verified = moves.into_iter().zip(reports);
        let working =
            verified.filter(|(server, report)| judge(install, &rules, &server.id, report));
        Ok(working.map(|(server, _)| server).collect())
    });
    // With `--all`, the next host starts from here.
    let _ = install
        .sources
        .environment
        .cwd()
        .map(std::env::set_current_dir);
    working
}

/// Says what the config's servers cost now, by what each listed last.
pub fn show_cost(install: &Installation) -> Outcome<()> {
    with_run(&scope_of(install), "install", false, async |run| {
        install.register_secrets(&run.context.redactor);
        let mut names = Names::of(&run.context, &run.config).await;
        // It has not listed yet on a new machine, and needs no process.
        let is_built_in = |launch: &Launch| matches!(launch, Launch::Memo { .. });
        if let Some(memo) = run.config.servers().find(|one| is_built_in(&one.launch)) {
            names.update(
                &memo.id,
                &probe::run_steps(&run.context, memo, &|_| {}).await,
            );
        }
        output::note(CostReport::of(names, run));
        Ok(())
    })
}

fn scope_of(install: &Installation) -> Scope {
    Scope {
        config: install.sources.files.clone(),
        project: false,
        workspace: install.sources.workspace.clone(),
        only: Vec::new(),
    }
}

async fn probe_all(run: &Run, entries: &[Entry]) -> Vec<Report> {
    let display = ProbeDisplay::new(entries.iter().filter_map(Entry::server).map(|it| &**it));
    let probe_entry = async |entry: &Entry| {
        let Some(server) = entry.server() else {
            let cause = "its entry is no longer usable";
            return Report::failed(Diagnosis::new("invalid-entry", cause, "import again"));
        };
        let probe = async |on_progress: &dyn Fn(Progress)| {
            probe::probe(&run.context, entry, server, &run.config, on_progress).await
        };
        display.track(&entry.id, probe).await
    };
    let probes = futures::stream::iter(entries).map(probe_entry);
    probes.buffered(CONCURRENT_PROBES).collect().await
}

/// Says whether the server can move.
fn judge(install: &Installation, rules: &HostRules, id: &str, report: &Report) -> bool {
    let tools = report
        .listing
        .iter()
        .flat_map(|listing| listing.items(Kind::Tools));
    let denial = |tool: &String| {
        rules
            .check_tool(tool.parse::<Value>().ok()?["name"].as_str()?)
            .err()
    };
    let failure = report.failure.clone().or(tools.filter_map(denial).next());
    match failure.clone() {
        None => report_working(id, report),
        Some(why) if why.code == "login-needed" => {
            let hint = format!(
                "to move it too, run `trunkline add {id} --force --url URL` and `trunkline login {id}`, then delete it there"
            );
            let cause = "it needs a login, which only the host has";
            report_not_moved(install, id, &Diagnosis::new(&why.code, cause, hint));
        }
        Some(why) => report_not_moved(install, id, &why),
    }
    failure.is_none()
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
fn read(
    install: &Installation,
    layers: &Layers,
    id: &str,
    written: &Value,
    into: &mut Config,
) -> Entry {
    // The host will have some folder open, though this terminal may be in none.
    let start_folder = start_folder(install);
    let sources = &install.sources;
    let mut origin = sources.origin(sources.edit_target(), &install.dirs);
    origin.workspace = install.workspace().or(Some(&start_folder));
    let merged = layers.with_defaults(id, written.clone(), origin.file);
    into.add_merged(id, &merged, origin).clone()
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
