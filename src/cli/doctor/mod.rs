//! `trunkline doctor`: launches each server alone and says what is wrong with it.

mod findings;
mod hosts;
mod show;

use std::process::ExitCode;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::{Instant, timeout_at};

pub(super) use show::{show_progress, show_warnings};

use super::run::{Run, block_on};
use super::scope::Scope;
use super::{Outcome, output};
use crate::config::{Config, Entry, EntryState};
use crate::diagnose::Diagnosis;
use crate::probe::{self, Names, Progress, Report};
use findings::{Checked, Findings};

/// Results are held this long so that they come in config order. Later ones come as they finish.
const ORDERLY_WAIT: Duration = Duration::from_secs(8);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trunkline doctor
  trunkline doctor gitlab
  trunkline doctor --config ~/.cursor/mcp.json")]
pub struct Args {
    /// Check only this server, and show each step
    id: Option<String>,
    #[command(flatten)]
    scope: Scope,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Outcome {
    block_on(async {
        let run = Run::begin(&args.scope, "doctor", false)?;
        let findings = examine(&run, &args).await;
        run.context.all_gone().await;
        run.finish();
        let findings = findings?;
        if args.json {
            output::json(&findings);
        } else {
            show::summary(&findings);
        }
        Ok(ExitCode::from(u8::from(findings.has_failure())))
    })
}

async fn examine(run: &Run, args: &Args) -> Result<Findings, Diagnosis> {
    let entries = chosen(&run.config, args.id.as_deref())?;
    let mut findings = Findings::of_config(&run.sources, &run.config);
    if !args.json {
        show::files(&run.sources, &run.config);
        show::general(&findings.problems, &findings.warnings);
    }

    let mut names = Names::of(&run.context, &run.config).await;
    let attempt = async |(place, entry)| (place, attempt(run, entry).await);
    let mut attempts: FuturesUnordered<_> = entries.iter().enumerate().map(attempt).collect();
    let deadline = Instant::now() + ORDERLY_WAIT;
    while let Some(first) = attempts.next().await {
        let mut batch = vec![first];
        while let Ok(Some(next)) = timeout_at(deadline, attempts.next()).await {
            batch.push(next);
        }
        batch.sort_by_key(|(place, _)| *place);
        for (place, report) in &batch {
            names.update(&entries[*place].id, report);
        }
        for (place, mut report) in batch {
            names.check(&entries[place].id, &mut report);
            let checked = Checked::new(place, &entries[place], report);
            if !args.json {
                show::server(&checked, args.id.is_some());
            }
            findings.servers.push(checked);
        }
    }
    findings.servers.sort_by_key(|checked| checked.place);

    if args.id.is_none() {
        let (problems, warnings) = hosts::check(&run.sources, names.listed_tools()).await;
        if !args.json {
            show::general(&problems, &warnings);
        }
        findings.problems.extend(problems);
        findings.warnings.extend(warnings);
    }
    Ok(findings)
}

fn chosen<'a>(config: &'a Config, id: Option<&str>) -> Result<&'a [Entry], Diagnosis> {
    let Some(id) = id else {
        return Ok(&config.entries);
    };
    match config.entry(id) {
        Some(entry) => Ok(std::slice::from_ref(entry)),
        // It may well be in the file that cannot be read.
        None if !config.problems.is_empty() => Ok(&[]),
        None => {
            let ids: Vec<_> = config
                .entries
                .iter()
                .map(|entry| entry.id.as_str())
                .collect();
            let hint = format!(
                "the config has {}; for other files, pass --project or --config",
                ids.join(", ")
            );
            Err(Diagnosis::new(
                "usage",
                format!("there is no server `{id}`"),
                hint,
            ))
        }
    }
}

async fn attempt(run: &Run, entry: &Entry) -> Report {
    match &entry.state {
        EntryState::Disabled => Report::default(),
        EntryState::Invalid(problem) => Report {
            failure: Some(problem.clone().into()),
            ..Report::default()
        },
        EntryState::Usable(server) => {
            let on_progress = |progress| {
                if let Progress::Waiting(likely) = progress {
                    show::waiting(&format!("still waiting for {}", server.id), &likely);
                }
            };
            probe::run_steps(&run.context, server, &on_progress).await
        }
    }
}
