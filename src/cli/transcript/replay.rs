//! `trunkline transcript replay`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use super::{mock_server, warn_of_damage};
use crate::cli::Outcome;
use crate::cli::output::{self, BAD, DIM, GOOD, PLAIN, Text, WARNING};
use crate::cli::run::{Run, block_on};
use crate::cli::scope::Scope;
use crate::config::{Config, Entry, EntryState, MEMO_ID, Server};
use crate::diagnose::Diagnosis;
use crate::files::Dirs;
use crate::report::replay::live::{Likeness, Replay, Verdict};
use crate::report::replay::recorded::{self, Script};
use crate::report::runs::{self, Source};
use crate::report::show::describe::shorten;

const MOST_DIFF_LINES: usize = 60;

#[derive(clap::Args)]
#[command(
    after_help = "The server is launched from your own config, never from the file.

Examples:
  trunkline transcript replay report.jsonl
  trunkline transcript replay report.jsonl --to my-dev-build --allow-writes
  trunkline transcript replay report.jsonl --serve"
)]
pub struct Args {
    /// An export, a transcript, or a run's id
    file: PathBuf,
    /// Which of the recorded servers
    #[arg(long, value_name = "ID")]
    server: Option<String>,
    /// The entry of your config to send the requests to [default: the one with the recorded id]
    #[arg(long, value_name = "ID")]
    to: Option<String>,
    /// Also call tools that the live server does not mark read-only
    #[arg(long)]
    allow_writes: bool,
    /// How long to wait for each reply
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Act as the recorded server on stdio, noise and crash included
    #[arg(long, conflicts_with_all = ["to", "allow_writes", "timeout", "json"])]
    serve: bool,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: &Args, dirs: &Dirs) -> Outcome {
    let mut source = Source::open(&runs::named(dirs, &args.file)?)?;
    let mut scripts = recorded::read(&mut source, args.server.as_deref())?;
    warn_of_damage(&source);
    // Every run has it, and nobody means it without saying so.
    if scripts.len() > 1 {
        scripts.remove(MEMO_ID);
    }
    let Some(first) = scripts.values().next() else {
        let cause = format!("{} holds no request to a server", args.file.display());
        return Err(Diagnosis::new(
            "nothing-to-replay",
            cause,
            "`trunkline transcript show` prints what it does hold",
        ));
    };
    if scripts.len() > 1 && (args.serve || args.to.is_some()) {
        let ids = scripts.keys().cloned().collect::<Vec<_>>().join(", ");
        return Err(Diagnosis::new(
            "usage",
            format!("the file has several servers: {ids}"),
            "choose one with --server",
        ));
    }
    if args.serve {
        return Ok(mock_server::serve(first));
    }
    block_on(async {
        let run = Run::begin(&args.scope, "replay", false)?;
        let outcome = against_live(args, &run, &scripts).await;
        run.finish();
        outcome
    })
}

async fn against_live(args: &Args, run: &Run, scripts: &BTreeMap<String, Script>) -> Outcome {
    let target = |id| configured(&run.config, args.to.as_ref().unwrap_or(id));
    let targets = scripts.keys().map(target).collect::<Result<Vec<_>, _>>()?;
    let mut verdicts = Vec::new();
    for ((entry, server), script) in targets.into_iter().zip(scripts.values()) {
        let replay = Replay {
            context: &run.context,
            entry,
            server,
            allow_writes: args.allow_writes,
            patience: args.timeout,
        };
        let mut tell = |mut verdict: Verdict| {
            verdict.notes = verdict
                .notes
                .iter()
                .map(|note| output::redacted(note))
                .collect();
            if !args.json {
                print(&verdict);
            }
            verdicts.push(verdict);
        };
        let named = |why: Diagnosis| Diagnosis {
            cause: format!("{}: {}", entry.id, why.cause),
            ..why
        };
        replay.run(script, &mut tell).await.map_err(named)?;
    }
    let total = |likeness| {
        verdicts
            .iter()
            .filter(|verdict| verdict.result == likeness)
            .count()
    };
    let [same, different, skipped] =
        [Likeness::Same, Likeness::Different, Likeness::Skipped].map(total);
    if args.json {
        output::json(
            &serde_json::json!({"same": same, "different": different, "skipped": skipped, "requests": verdicts}),
        );
    } else {
        output::data(format!(
            "{same} same, {different} different, {skipped} skipped"
        ));
    }
    Ok(if different == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn configured<'a>(config: &'a Config, id: &str) -> Result<(&'a Entry, &'a Server), Diagnosis> {
    let Some(entry) = config.entry(id) else {
        let hint = "add it with `trunkline add`, name another entry with --to, or choose another recorded server with --server";
        let missing = Diagnosis::new(
            "unknown-server",
            format!("your config has no server called {id}"),
            hint,
        );
        return Err(config
            .problems
            .first()
            .map_or(missing, |problem| problem.clone().into()));
    };
    match &entry.state {
        EntryState::Usable(server) => Ok((entry, server)),
        EntryState::Invalid(problem) => Err(Diagnosis::new(
            problem.code,
            format!("{id}: {}", problem.cause),
            &problem.hint,
        )),
        EntryState::Disabled => Err(Diagnosis::new(
            "disabled",
            format!("{id} is disabled"),
            "turn it on with `trunkline enable`",
        )),
    }
}

fn print(verdict: &Verdict) {
    let (style, word) = match verdict.result {
        Likeness::Same => (GOOD, "same     "),
        Likeness::Different => (BAD, "different"),
        Likeness::Skipped => (WARNING, "skipped  "),
    };
    let name = verdict
        .name
        .as_ref()
        .map(|name| format!(" {name}"))
        .unwrap_or_default();
    let mut text = Text::default();
    text.push(style, word).push(
        PLAIN,
        shorten(
            &format!("  {}  {}{name}", verdict.server, verdict.method),
            200,
        ),
    );
    for note in &verdict.notes {
        text.push(DIM, format!("\n    {}", shorten(note, 400)));
    }
    let mut diff = verdict.diff.iter().flat_map(|diff| diff.lines());
    for line in diff.by_ref().take(MOST_DIFF_LINES) {
        let style = if line.starts_with('-') {
            BAD
        } else if line.starts_with('+') {
            GOOD
        } else {
            PLAIN
        };
        text.push(PLAIN, "\n    ").push(style, shorten(line, 400));
    }
    if diff.next().is_some() {
        text.push(DIM, "\n    … --json has the whole diff");
    }
    text.data();
}
