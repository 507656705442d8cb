//! `trunkline list`: the merged catalog, and each server's share of the model's context.

mod report;
pub(super) mod visit;

use std::process::ExitCode;

use super::run::{Run, block_on};
use super::scope::Scope;
use super::{Outcome, output};
use crate::wire::Json;
use report::{Item, Report, Server};

const SUMMARY_CHARS: usize = 60;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  trunkline list\n  trunkline list --summary\n  trunkline list gitlab --json"
)]
pub struct Args {
    /// Launch and list only this server
    id: Option<String>,
    /// Print only each server's share of the context
    #[arg(long, conflicts_with = "json")]
    summary: bool,
    /// Print everything as JSON, with the full definitions
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args) -> Outcome {
    block_on(async {
        let run = Run::begin(&args.scope, "list", false)?;
        let outcome = list(&run, &args).await;
        run.finish();
        outcome
    })
}

async fn list(run: &Run, args: &Args) -> Outcome {
    let only = args.id.as_deref();
    let owner = only.map(|id| visit::usable(&run.config, id)).transpose()?;
    let needed = owner.map(|server| visit::with_rivals(&run.config, &server.id));
    let is_wanted = |entry: &crate::config::Entry| {
        needed
            .as_ref()
            .is_none_or(|needed| needed.contains(&entry.id))
    };
    let report = visit::visit(run, is_wanted, async |visit| Ok(Report::of(&visit, only))).await?;
    if args.json {
        output::json(&report);
    } else {
        print(&report, args.summary);
    }
    let has_failed = !run.config.problems.is_empty()
        || report.servers.iter().any(|server| server.failure.is_some());
    Ok(if has_failed {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}

fn print(report: &Report, only_summary: bool) {
    let sections = [
        ("TOOL", &report.tools),
        ("PROMPT", &report.prompts),
        ("RESOURCE", &report.resources),
        ("RESOURCE TEMPLATE", &report.resource_templates),
    ];
    for (heading, items) in sections
        .into_iter()
        .filter(|(_, items)| !only_summary && !items.is_empty())
    {
        output::table(
            &[heading, "DESCRIPTION"],
            items.iter().map(|item| [item.name.clone(), summary(item)]),
        );
        output::data("");
    }
    let sum = |of: fn(&Server) -> usize| report.servers.iter().map(of).sum();
    let total = Server {
        id: "total".to_owned(),
        tools: sum(|server| server.tools),
        bytes: sum(|server| server.bytes),
        estimated_tokens: sum(|server| server.estimated_tokens),
        ..Server::default()
    };
    let row = |server: &Server| {
        let share = format!(
            "{:.0}%",
            100.0 * server.bytes as f64 / total.bytes.max(1) as f64
        );
        let [tools, bytes, tokens] =
            [server.tools, server.bytes, server.estimated_tokens].map(|count| count.to_string());
        [
            server.id.clone(),
            server.state.clone(),
            tools,
            bytes,
            tokens,
            share,
        ]
    };
    output::table(
        &[
            "SERVER",
            "STATE",
            "TOOLS",
            "BYTES",
            "TOKENS (EST.)",
            "SHARE",
        ],
        report.servers.iter().chain([&total]).map(row),
    );
    output::note(format!("\nConfig: {}", report.config_files.join(", ")));
    for server in &report.servers {
        server
            .warnings
            .iter()
            .for_each(|why| visit::report_warning(&server.id, why));
        server
            .failure
            .iter()
            .for_each(|why| visit::report_failure(&server.id, why));
    }
}

/// The start of the description, on one line.
fn summary(item: &Item) -> String {
    let description = Json::parse(item.definition.get())
        .and_then(|item| item.text("description").or_else(|| item.text("title")));
    let mark = if item.listed { "" } else { "(behind search) " };
    let line = format!(
        "{mark}{}",
        description
            .as_deref()
            .unwrap_or_default()
            .trim()
            .lines()
            .next()
            .unwrap_or_default()
    );
    match line.char_indices().nth(SUMMARY_CHARS) {
        Some((end, _)) => format!("{}…", line[..end].trim_end()),
        None => line,
    }
}
