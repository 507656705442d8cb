//! `trunkline add`: verifies a server, and only then saves it.

mod flags;
mod paste;
mod review;
mod verify;

use std::process::ExitCode;

use serde_json::Value;

use self::flags::Source;
use super::literal_keys::{self, MoveFlags};
use super::run::{Run, with_run};
use super::scope::Scope;
use super::{Outcome, changes, output};
use crate::config::{
    self, Config, Document, MAX_SERVERS, MEMO_ID, Problem, SECTION, SecretStore, StoredValues,
};
use crate::diagnose::Diagnosis;
use crate::hosts;

#[derive(clap::Args)]
#[command(override_usage = "trunkline add [OPTIONS] <ID> -- <COMMAND>...
       trunkline add [OPTIONS] <ID> --url <URL>
       trunkline add [OPTIONS] [ID] --json [SNIPPET]
       trunkline add [OPTIONS] [ID] <LINK>")]
#[command(after_help = "Examples:
  trunkline add memory -- npx -y @modelcontextprotocol/server-memory
  trunkline add gitlab --env 'GITLAB_PERSONAL_ACCESS_TOKEN=${GITLAB_TOKEN}' -- npx -y @zereight/mcp-gitlab
  trunkline add maps --url https://example.com/mcp --header 'Authorization: Bearer ${MAPS_KEY}'
  trunkline add --json          (then paste the snippet from the server's README)
  trunkline add 'https://cursor.com/install-mcp?name=…&config=…' --set lazy=true")]
pub struct Args {
    /// The server's name, which its tools get as their prefix
    id: Option<String>,
    /// An "Add to Cursor" link, in quotes
    link: Option<String>,
    #[command(flatten)]
    source: Source,
    /// Prove the server and show the change, but save nothing
    #[arg(long)]
    dry_run: bool,
    /// Replace an entry of the same name, if the new one works
    #[arg(long)]
    replace: bool,
    /// Save it even if it fails, also over an entry of the same name
    #[arg(long)]
    force: bool,
    /// Do not ask before a link, or a snippet that takes a secret or loosens a guard, is run
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    secrets: MoveFlags,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args) -> Outcome {
    let (id, link) = match (args.id.as_deref(), args.link.as_deref()) {
        (Some(link), None) if link.contains("://") => (None, Some(link)),
        (_, Some(word)) if !word.contains("://") => {
            let hint = "put -- before the command: trunkline add NAME -- COMMAND…";
            return Err(Diagnosis::usage("only a link can follow the name", hint));
        }
        given => given,
    };
    let given = args.source.entries(id, link)?;
    let mut entries = given.clone();
    for (id, entry) in &mut entries {
        args.source.complete(id, entry)?;
    }
    if !review::ask(&args, args.source.written(link), &given, &entries)? {
        output::note("Nothing was run or saved.");
        return Ok(ExitCode::FAILURE);
    }
    with_run(&args.scope, "add", true, async |run| {
        add(&args, entries, run).await
    })
}

async fn add(args: &Args, mut entries: Vec<(String, Value)>, run: &Run) -> Outcome {
    let file = run.sources.edit_target();
    let mut document = Document::open(file)?;
    check_server_limit(&run.config, &entries)?;
    let (sources, dirs) = (&run.sources, &run.context.dirs);
    let store = SecretStore::new(dirs, &sources.environment);
    for (id, entry) in &mut entries {
        verify::make_paths_absolute(entry);
        // The same command may have saved it before, and its keys have been moved since.
        let is_same =
            |old: &Value| StoredValues::fill_entry(&store, old).is_ok_and(|it| it == *entry);
        if let Some(old) = document.get(id).filter(is_same) {
            *entry = old;
        }
        check_id_is_free(args, id, entry, &document)?;
    }
    for (id, entry) in &mut entries {
        output::note(format_args!("Trying {id}"));
        match verify::verify(id, entry, run, args.scope.project).await {
            Ok(()) => {}
            Err(failure) if args.force && failure.code != "self-launch" => {
                changes::warn(id, &failure)
            }
            Err(failure) => return Ok(refuse(id, entry, failure, &document)),
        }
    }

    let proven = entries.iter().map(|(id, entry)| (id.as_str(), entry));
    let proven = proven.filter(|_| !args.dry_run);
    let moved = literal_keys::offer(
        (args.secrets, args.yes),
        proven,
        (&args.scope, sources, dirs),
    )?;
    let save = |document: &mut Document| {
        for (id, entry) in &entries {
            check_id_is_free(args, id, entry, document)?;
            if document.get(id).as_ref() != Some(entry) {
                document.set(id, entry, SECTION)?;
            }
        }
        moved.put_references_in(document)
    };
    save(&mut document)?;
    let ids: Vec<&str> = entries.iter().map(|(id, _)| id.as_str()).collect();
    let (ids, shown) = (ids.join(", "), file.display());
    if !document.is_changed() {
        output::note(format!("{shown} already has {ids}; nothing to change."));
    } else if args.dry_run {
        changes::show(&document);
        output::note("This was a dry run: nothing was saved.");
    } else {
        changes::save(dirs, file, format!("Saved {ids} in"), save)?;
        output::note(next_step(args, run));
        (entries.iter()).for_each(|(id, _)| note_exceptions(id, args, run));
        super::install::warn_of_other_hosts(sources, dirs);
    }
    literal_keys::sweep(&moved, sources, dirs)?;
    literal_keys::carry_over_lists(&moved, sources, dirs).await;
    Ok(ExitCode::SUCCESS)
}

fn check_server_limit(config: &Config, entries: &[(String, Value)]) -> Result<(), Problem> {
    let stays = |id: &str| id != MEMO_ID && entries.iter().all(|(new, _)| new != id);
    if config.servers().filter(|server| stays(&server.id)).count() + entries.len() > MAX_SERVERS {
        return Err(config::too_many_servers());
    }
    Ok(())
}

fn check_id_is_free(
    args: &Args,
    id: &str,
    entry: &Value,
    document: &Document,
) -> Result<(), Problem> {
    if args.replace || args.force || document.get(id).is_none_or(|old| old == *entry) {
        return Ok(());
    }
    let file = document.path().display();
    let cause = format!("{file} already has a server named {id}");
    let hint = "choose another name, or pass --replace";
    Err(Problem::new("id-taken", cause, hint))
}

fn refuse(id: &str, entry: &Value, failure: Diagnosis, document: &Document) -> ExitCode {
    let mut failure = failure.about(id);
    if failure.code == "login-needed" && entry.get("command").is_none() {
        failure.hint = format!("save it by adding --force, then run `trunkline login {id}`");
    }
    let code = output::fail(&failure);
    let file = document.path().display();
    output::note(format!("Nothing was saved: {file} is unchanged."));
    code
}

/// Says which windows will not get the server as it was saved.
fn note_exceptions(id: &str, args: &Args, run: &Run) {
    let (sources, dirs) = (&run.sources, &run.context.dirs);
    if !args.scope.project && run.config.in_project.contains(id) {
        output::note(format!(
            "This project has its own keys for {id}; to replace those, add --project."
        ));
    }
    for host in hosts::installed(sources.workspace.as_deref(), &sources.environment) {
        let served = host.sources(dirs, &sources.environment);
        if host.serves(sources.edit_target(), dirs) && !served.serves(id) {
            let command = host.file.command("install", &sources.environment);
            output::note(format!(
                "{} gets only the servers that its entry names. To add this one: {command} --only {},{id}",
                host.file.host.title,
                served.only.join(",")
            ));
        }
    }
}

fn next_step(args: &Args, run: &Run) -> &'static str {
    let installed = hosts::installed(run.sources.workspace.as_deref(), &run.sources.environment);
    let (dirs, environment) = (&run.context.dirs, &run.sources.environment);
    let serves_it = |host: &hosts::Installed| {
        host.serves(run.sources.edit_target(), dirs)
            || args.scope.project && host.sources(dirs, environment).takes_projects(dirs)
    };
    if args.scope.project && !installed.iter().any(serves_it) {
        "No host uses this project's servers yet: run `trunkline install`, or the same with --project."
    } else if installed.is_empty() && args.scope.config.is_empty() {
        "Running gateways pick it up now; if the host does not show the new tools, restart it. If no host has the gateway yet, run `trunkline install`."
    } else if !installed.is_empty() && !installed.iter().any(serves_it) {
        "The hosts that have the gateway read other configs, so they will not see it. Pass --config with the file that the host's `mux` entry names."
    } else {
        "Running gateways pick it up now. If the host does not show the new tools, switch its `mux` entry off and on, or restart it."
    }
}
