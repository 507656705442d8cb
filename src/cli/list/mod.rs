//! `trunkline list`: the merged catalog, and each server's share of the model's context.

mod report;

use super::local_gateway::with_local_gateway;
use super::output::{self, BAD, WARNING};
use super::run::{Run, with_run};
use super::scope::{Only, Scope};
use super::{Outcome, lookup};
use crate::wire::Json;
use report::{Item, Report, Server};

const COLUMNS: [&str; 6] = [
    "SERVER",
    "STATE",
    "TOOLS",
    "BYTES",
    "TOKENS (EST.)",
    "SHARE",
];
const SUMMARY_CHARS: usize = 60;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  trunkline list\n  trunkline list --summary\n  trunkline list gitlab --json"
)]
pub struct Args {
    /// Launch and list only this server
    #[arg(conflicts_with = "only")]
    id: Option<String>,
    /// Print only each server's share of the context
    #[arg(long, conflicts_with = "json")]
    summary: bool,
    /// Print everything as JSON, with the full definitions
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    only: Only,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args) -> Outcome {
    with_run(&args.only.narrow(&args.scope), "list", false, async |run| {
        list(run, &args).await
    })
}

async fn list(run: &Run, args: &Args) -> Outcome {
    let is_unknown = |id: &&String| run.config.entry(id).is_none();
    if let Some(id) = run.sources.only.iter().find(is_unknown) {
        lookup::usable(&run.config, id)?;
    }
    let only = args.id.as_deref();
    let owner = only.map(|id| lookup::usable(&run.config, id)).transpose()?;
    let needed = owner.map(|server| lookup::with_earlier_unprefixed(&run.config, &server.id));
    let mut report =
        with_local_gateway(run, needed, async |local| Ok(Report::of(local, only))).await?;
    let is_left_out = |id: &str| run.config.entry(id).is_some() && !run.sources.serves(id);
    report.servers.retain(|server| !is_left_out(&server.id));
    if args.json {
        output::json(&report);
    } else {
        print(&report, args.summary);
    }
    let has_failed = !run.config.problems.is_empty()
        || report.servers.iter().any(|server| server.failure.is_some());
    Ok(output::exit_code(has_failed))
}

fn print(report: &Report, only_summary: bool) {
    let sections = [
        ("TOOL", &report.tools),
        ("PROMPT", &report.prompts),
        ("RESOURCE", &report.resources),
        ("RESOURCE TEMPLATE", &report.resource_templates),
    ];
    for (heading, items) in sections {
        if !only_summary && !items.is_empty() {
            let rows = items.iter().map(|item| [item.name.clone(), summary(item)]);
            output::table(&[heading, "DESCRIPTION"], rows);
            output::data("");
        }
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
        let share = 100.0 * server.bytes as f64 / total.bytes.max(1) as f64;
        let counts = [server.tools, server.bytes, server.estimated_tokens];
        let mut cells = vec![server.id.clone(), server.state.clone()];
        cells.extend(counts.map(|count| count.to_string()));
        cells.push(format!("{share:.0}%"));
        cells
    };
    output::table(&COLUMNS, report.servers.iter().chain([&total]).map(row));
    output::note(format!("\nConfig: {}", report.config_files.join(", ")));
    for server in &report.servers {
        for why in &server.warnings {
            output::report(WARNING, "warning", &why.clone().about(&server.id));
        }
        if let Some(why) = &server.failure {
            output::report(BAD, "error", &why.clone().about(&server.id));
        }
    }
}

/// The start of the description, on one line.
fn summary(item: &Item) -> String {
    let description = Json::parse(item.definition.get())
        .and_then(|item| item.text("description").or_else(|| item.text("title")));
    let mark = if item.listed { "" } else { "(behind search) " };
    let asks = if item.confirm { "(asks first) " } else { "" };
    let description = description.unwrap_or_default();
    let first_line = description.trim().lines().next().unwrap_or_default();
    let line = format!("{asks}{mark}{first_line}");
    match line.char_indices().nth(SUMMARY_CHARS) {
        Some((end, _)) => format!("{}…", line[..end].trim_end()),
        None => line,
    }
}
