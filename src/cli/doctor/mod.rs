//! `trunkline doctor`: launches each server alone and says what is wrong with it.

mod findings;
mod hosts;
mod show;

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::{Instant, timeout_at};

pub(super) use show::{show_progress, show_waiting};

use super::run::{Run, with_run};
use super::scope::Scope;
use super::{Outcome, lookup, output};
use crate::config::{Config, Entry, EntryState};
use crate::diagnose::Diagnosis;
use crate::probe::{self, Names, Report};
use findings::{Checked, Findings};

/// Results are held this long so that they come in config order. Later ones come as they finish.
const REORDER_WINDOW: Duration = Duration::from_secs(8);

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
    let findings = with_run(&args.scope, "doctor", false, async |run| {
        let findings = run_checks(run, &args).await;
        run.context.all_gone().await;
        findings
    })?;
    if args.json {
        output::json(&findings);
    } else {
        show::summary(&findings);
    }
    Ok(output::exit_code(findings.has_failure()))
}

async fn run_checks(run: &Run, args: &Args) -> Result<Findings, Diagnosis> {
    let entries = selected_entries(&run.config, args.id.as_deref())?;
    let mut findings = Findings::of_config(&run.config);
    if !args.json {
        show::files(&run.config);
        show::general(&findings.problems, &findings.warnings);
    }

    let mut names = Names::of(&run.context, &run.config).await;
    let probe_entry = async |(position, entry)| (position, probe_entry(run, entry).await);
    let mut probes: FuturesUnordered<_> = entries.iter().enumerate().map(probe_entry).collect();
    let deadline = Instant::now() + REORDER_WINDOW;
    while let Some(first) = probes.next().await {
        let mut batch = vec![first];
        while let Ok(Some(next)) = timeout_at(deadline, probes.next()).await {
            batch.push(next);
        }
        batch.sort_by_key(|(position, _)| *position);
        for (position, report) in &batch {
            names.update(&entries[*position].id, report);
        }
        for (position, mut report) in batch {
            names.check(&entries[position].id, &mut report);
            let checked = Checked::new(&entries[position], report);
            if !args.json {
                show::server(&checked, args.id.is_some());
            }
            findings.servers.push(checked);
        }
    }
    let position = |checked: &Checked| entries.iter().position(|entry| entry.id == checked.id);
    findings.servers.sort_by_cached_key(position);

    if args.id.is_none() {
        let (problems, warnings) = hosts::check(&run.sources, names.listed_tools());
        if !args.json {
            show::general(&problems, &warnings);
        }
        findings.problems.extend(problems);
        findings.warnings.extend(warnings);
    }
    Ok(findings)
}

fn selected_entries<'a>(config: &'a Config, id: Option<&str>) -> Result<&'a [Entry], Diagnosis> {
    let Some(id) = id else {
        return Ok(&config.entries);
    };
    match config.entry(id) {
        Some(entry) => Ok(std::slice::from_ref(entry)),
        // It may well be in the file that cannot be read.
        None if !config.problems.is_empty() => Ok(&[]),
        None => {
            let known = lookup::known_ids(config);
            let hint = format!("{known}; for other files, pass --workspace or --config");
            Err(Diagnosis::usage(format!("there is no server `{id}`"), hint))
        }
    }
}

async fn probe_entry(run: &Run, entry: &Entry) -> Report {
    match &entry.state {
        EntryState::Disabled => Report::default(),
        EntryState::Invalid(problem) => Report {
            failure: Some(problem.clone().into()),
            ..Report::default()
        },
        EntryState::Usable(server) => {
            probe::run_steps(&run.context, server, &show_waiting(&server.id)).await
        }
    }
}
