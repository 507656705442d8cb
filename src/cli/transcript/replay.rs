//! `trunkline transcript replay`.

use std::collections::BTreeMap;
use std::io::{self, BufRead, IsTerminal, Read};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use super::query::warn_of_damage;
use crate::cli::Outcome;
use crate::cli::output::{self, BAD, DIM, GOOD, PLAIN, Text, WARNING};
use crate::cli::run::{Run, with_run};
use crate::cli::scope::Scope;
use crate::config::{Config, Entry, EntryState, MEMO_ID, Server};
use crate::diagnose::Diagnosis;
use crate::files::Dirs;
use crate::report::replay::compare::{Comparison, Verdict};
use crate::report::replay::live::Replay;
use crate::report::replay::mock_server::MockServer;
use crate::report::replay::recorded::{self, Action, RecordedServer};
use crate::report::replay::regression::FaultState;
use crate::report::runs::{self, TranscriptFile};
use crate::report::show::describe::shorten;
use crate::wire::MAX_MESSAGE_BYTES;

const MAX_DIFF_LINES: usize = 60;

#[derive(clap::Args)]
#[command(
    after_help = "The server is launched from your own config, never from the file.

Examples:
  trunkline transcript replay report.jsonl
  trunkline transcript replay report.jsonl --to my-dev-build --allow-writes
  trunkline transcript replay report.jsonl --expect-fixed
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
    /// For a regression test: exit 0 only if each recorded failure is gone, and there is no new one
    #[arg(long)]
    expect_fixed: bool,
    /// How long to wait for each reply
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Act as the recorded server on stdio, noise and crash included
    #[arg(long, conflicts_with_all = ["to", "allow_writes", "expect_fixed", "timeout", "json"])]
    serve: bool,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: &Args, dirs: &Dirs) -> Outcome {
    let mut file = TranscriptFile::open(&runs::named(dirs, &args.file)?)?;
    let mut recordings = recorded::read(&mut file, args.server.as_deref())?;
    warn_of_damage(&file);
    // geek-memo is in every run, so it is replayed only when named or alone.
    if recordings.len() > 1 {
        recordings.remove(MEMO_ID);
    }
    let Some(first) = recordings.values().next() else {
        let cause = format!("{} holds no request to a server", args.file.display());
        let hint = "`trunkline transcript show` prints what it does hold";
        return Err(Diagnosis::new("nothing-to-replay", cause, hint));
    };
    if recordings.len() > 1 && (args.serve || args.to.is_some()) {
        let ids = recordings.keys().cloned().collect::<Vec<_>>().join(", ");
        let cause = format!("the file has several servers: {ids}");
        return Err(Diagnosis::usage(cause, "choose one with --server"));
    }
    if args.serve {
        return Ok(serve(first));
    }
    with_run(&args.scope, "replay", false, async |run| {
        against_live(args, run, &recordings).await
    })
}

/// Acts as the recorded server on stdio.
fn serve(recording: &RecordedServer) -> ExitCode {
    let mut server = MockServer::new(recording);
    let mut actions = server.start();
    loop {
        for action in actions {
            match action {
                Action::Stdout(line) if io::stdout().is_terminal() => output::data(line),
                Action::Stdout(line) => output::bytes((line + "\n").as_bytes()),
                Action::Stderr(line) => Text::new(PLAIN, line).note(),
                Action::Exit(code) => return ExitCode::from(code),
            }
        }
        let mut input = io::stdin().lock().take(MAX_MESSAGE_BYTES as u64);
        let mut line = Vec::new();
        if input.read_until(b'\n', &mut line).unwrap_or(0) == 0 || output::closed() {
            return ExitCode::SUCCESS;
        }
        actions = server.receive(&String::from_utf8_lossy(&line));
    }
}

async fn against_live(
    args: &Args,
    run: &Run,
    recordings: &BTreeMap<String, RecordedServer>,
) -> Outcome {
    let target = |id| configured(&run.config, args.to.as_ref().unwrap_or(id));
    let targets: Vec<_> = recordings.keys().map(target).collect::<Outcome<_>>()?;
    let mut verdicts = Vec::new();
    for ((entry, server), recording) in targets.into_iter().zip(recordings.values()) {
        let replay = Replay {
            context: &run.context,
            entry,
            server,
            allow_writes: args.allow_writes,
            timeout: args.timeout,
        };
        let mut emit = |mut verdict: Verdict| {
            for note in &mut verdict.notes {
                *note = output::redacted(note);
            }
            if !args.json {
                print(&verdict);
            }
            verdicts.push(verdict);
        };
        let named = |why: Diagnosis| why.about(&entry.id);
        replay.run(recording, &mut emit).await.map_err(named)?;
    }
    let total = |result| verdicts.iter().filter(|one| one.result == result).count();
    let [same, different, skipped] =
        [Comparison::Same, Comparison::Different, Comparison::Skipped].map(total);
    if args.json {
        output::json(
            &serde_json::json!({"same": same, "different": different, "skipped": skipped, "requests": verdicts}),
        );
    } else {
        let unknown = verdicts.iter().filter(|one| one.unknown).count();
        let mut totals = format!(
            "{same} same, {different} different, {} skipped",
            skipped - unknown
        );
        totals.extend((unknown > 0).then(|| format!(", {unknown} unknown")));
        output::data(totals);
    }
    if args.expect_fixed {
        return check_fixed(&verdicts);
    }
    Ok(output::exit_code(different > 0))
}

fn check_fixed(verdicts: &[Verdict]) -> Outcome {
    let open = |verdict: &Verdict| {
        let state = match verdict.fault? {
            FaultState::Gone => return None,
            FaultState::Remains => "still fails",
            FaultState::New => "fails now, and did not then",
            FaultState::Untested => "failed then, and was skipped",
        };
        Some(format!("{}: {state}", title(verdict)))
    };
    let open = Vec::from_iter(verdicts.iter().filter_map(open));
    if !open.is_empty() {
        let hint = "fix the server; a skipped request may need --allow-writes, and a failure that is right can be taken out of the file";
        let why = Diagnosis::new("not-fixed", "the fault is not shown to be gone", hint);
        return Err(why.with_evidence(open));
    }
    if verdicts.iter().all(|verdict| verdict.fault.is_none()) {
        let cause = "the file records no failure, so there is none to be fixed";
        let hint = "leave out --expect-fixed to compare the replies";
        return Err(Diagnosis::new("no-recorded-fault", cause, hint));
    }
    output::note("Each recorded failure is gone.");
    Ok(ExitCode::SUCCESS)
}

fn title(verdict: &Verdict) -> String {
    let mut title = format!("{}  {}", verdict.server, verdict.method);
    title.extend(verdict.name.iter().flat_map(|name| [" ", name]));
    shorten(&title, 200)
}

fn configured<'a>(config: &'a Config, id: &str) -> Result<(&'a Entry, &'a Server), Diagnosis> {
    let Some(entry) = config.entry(id) else {
        let hint = "add it with `trunkline add`, name another entry with --to, or choose another recorded server with --server";
        let cause = format!("your config has no server called {id}");
        let problem = config.problems.first().cloned().map(Diagnosis::from);
        return Err(problem.unwrap_or_else(|| Diagnosis::new("unknown-server", cause, hint)));
    };
    let hint = format!(
        "turn it on with `trunkline enable {id}{}`",
        config.project_flag(id)
    );
    match &entry.state {
        EntryState::Usable(server) => Ok((entry, server)),
        EntryState::Invalid(problem) => Err(Diagnosis::from(problem.clone()).about(id)),
        EntryState::Disabled => Err(Diagnosis::new(
            "disabled",
            format!("{id} is disabled"),
            hint,
        )),
    }
}

fn print(verdict: &Verdict) {
    let (style, word) = match verdict.result {
        Comparison::Same => (GOOD, "same     "),
        Comparison::Different => (BAD, "different"),
        Comparison::Skipped if verdict.unknown => (WARNING, "unknown  "),
        Comparison::Skipped => (WARNING, "skipped  "),
    };
    let mut text = Text::new(style, word);
    text.push(PLAIN, format!("  {}", title(verdict)));
    for note in &verdict.notes {
        text.push(DIM, format!("\n    {}", shorten(note, 400)));
    }
    let mut diff = verdict.diff.iter().flat_map(|diff| diff.lines());
    for line in diff.by_ref().take(MAX_DIFF_LINES) {
        let style = match line.chars().next() {
            Some('-') => BAD,
            Some('+') => GOOD,
            _ => PLAIN,
        };
        text.push(PLAIN, "\n    ").push(style, shorten(line, 400));
    }
    if diff.next().is_some() {
        text.push(DIM, "\n    … --json has the whole diff");
    }
    text.data();
}
