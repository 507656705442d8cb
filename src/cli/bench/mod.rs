//! `trunkline bench`.

mod print;

use std::path::PathBuf;
use std::time::Duration;

use clap::value_parser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::run::{self, Run};
use super::scope::Scope;
use super::{Outcome, output};
use crate::bench::{self, Baseline, Connector, Failure, Plan, Report, ToolOptions};
use crate::diagnose::Diagnosis;
use crate::front::stdio;
use crate::wire::{self, Json};

const EXAMPLES: &str = r#"Examples:
  trunkline bench
  trunkline bench memory
  trunkline bench time_get_current_time --args '{"timezone": "UTC"}' --rate 50
  trunkline bench --json > before.json
  trunkline bench --baseline before.json --threshold 10"#;
const STOP_TIMEOUT: Duration = Duration::from_secs(5);
const BAR_STEPS: f64 = 100.0;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A server's id, or a tool as `trunkline list` names it [default: every configured server]
    #[arg(value_name = "SERVER|TOOL")]
    target: Option<String>,
    /// The tool's arguments, as a JSON object
    #[arg(long, value_name = "JSON", value_parser = json_object)]
    args: Option<String>,
    /// Repeat a tool even though it is not marked read-only
    #[arg(long)]
    allow_writes: bool,
    /// Calls to time on each route [default: as many as take a second, from 20 to 5000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(2..=100_000_000))]
    calls: Option<u64>,
    /// Alternating rounds to divide them into [default: 10, or 4 with one copy at a time]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(2..=10_000))]
    rounds: Option<u64>,
    /// Calls in flight when measuring throughput, and the most in flight with --rate
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u16).range(1..=4096))]
    concurrency: u16,
    /// Make this many calls a second, and time each from when it was due
    #[arg(long, value_name = "PER_SECOND", value_parser = |text: &str| number_from(0.001, text))]
    rate: Option<f64>,
    /// Never run two copies of the server at once
    #[arg(long)]
    one_copy: bool,
    /// Compare with the saved output of --json, and exit with 1 if a median has grown too much
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// How much the median through the gateway may exceed the baseline's
    #[arg(long, value_name = "PERCENT", default_value_t = 25.0, requires = "baseline",
        value_parser = |text: &str| number_from(0.0, text.trim_end_matches('%')))]
    threshold: f64,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args) -> Outcome {
    let baseline = args
        .baseline
        .as_ref()
        .map(|file| Baseline::read(file, args.threshold))
        .transpose()?;
    let scratch = bench::scratch_folder()?;
    let report = run::block_on(async {
        let run = Run::begin(&args.scope, "bench", false)?;
        let connector = Connector {
            sources: &run.sources,
            config: &run.config,
            context: &run.context,
            scratch: scratch.path(),
        };
        let report = tokio::select! {
            report = measure_all(&args, &connector, baseline.as_ref()) => report,
            () = stdio::stop_signal() => Err(Diagnosis::new("interrupted", "the benchmark was interrupted", "--calls makes it shorter")),
        };
        // A gateway that is still stopping would write to the scratch folder again.
        let _ = tokio::time::timeout(STOP_TIMEOUT, run.context.all_gone()).await;
        run.finish();
        report
    })?;
    if args.json {
        output::json(&report);
    } else {
        print::report(&report, args.threshold);
    }
    Ok(output::exit_code(!report.passed()))
}

async fn measure_all(
    args: &Args,
    connector: &Connector<'_>,
    baseline: Option<&Baseline>,
) -> Result<Report, Diagnosis> {
    if let Some(problem) = connector.config.problems.first() {
        return Err(problem.clone().into());
    }
    let options = ToolOptions {
        arguments: args.args.as_deref(),
        allow_writes: args.allow_writes,
    };
    let plan = Plan {
        calls: args.calls,
        rounds: args.rounds,
        concurrency: args.concurrency.into(),
        rate: args.rate,
        one_copy: args.one_copy,
    };
    let mut report = Report {
        version: Report::VERSION,
        results: Vec::new(),
        failures: Vec::new(),
        comparisons: Vec::new(),
    };
    for (server, target) in
        bench::select_targets(connector, args.target.as_deref(), &options).await?
    {
        let measured = async {
            let target = target?;
            if target.is_embedded {
                output::note("No server is configured, so this measures the embedded echo server.");
            }
            let saved = baseline
                .map(|baseline| baseline.saved(&target, &plan))
                .transpose()?;
            let bar = progress_bar(&server);
            let progress = |share: f64| bar.set_position((share * BAR_STEPS) as u64);
            let result = bench::measure(connector, &target, &plan, &progress).await?;
            if let Some((baseline, saved)) = baseline.zip(saved) {
                report.comparisons.push(baseline.compare(saved, &result));
            }
            Ok::<_, Diagnosis>(result)
        };
        match measured.await {
            Ok(result) => report.results.push(result),
            Err(diagnosis) => report.failures.push(Failure {
                server,
                diagnosis: output::redacted_diagnosis(diagnosis),
            }),
        }
    }
    Ok(report)
}

/// It has no ticker, so it is drawn between rounds and never during one.
fn progress_bar(server: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("Measuring {msg} {bar:30} {percent}%");
    let bar = ProgressBar::new(BAR_STEPS as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(crate::redact::printable(server).into_owned())
        .with_finish(ProgressFinish::AndClear);
    bar.tick();
    bar
}

fn json_object(text: &str) -> Result<String, String> {
    match Json::parse(text.trim()) {
        Some(value) if value.is_object() => Ok(wire::compact(value.raw()).into()),
        _ => Err(r#"it must be a JSON object, such as '{"path": "notes.md"}'"#.to_owned()),
    }
}

fn number_from(least: f64, text: &str) -> Result<f64, String> {
    let number = text
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number >= least);
    number.ok_or_else(|| format!("it must be a number, {least} or more"))
}
