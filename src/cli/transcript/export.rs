//! `trunkline transcript export`.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::time::Duration;

use super::query::RunArgument;
use crate::cli::scope::Scope;
use crate::cli::{Outcome, output};
use crate::config;
use crate::diagnose::Diagnosis;
use crate::files::{Dirs, resolve, write_atomic_from};
use crate::redact::Redactor;
use crate::report::export::{Report, Selection};
use crate::report::show::describe::{count, size};

#[derive(clap::Args)]
#[command(after_help = "The summary to paste into an issue goes to stdout.

Examples:
  trunkline transcript export --server gitlab --last 10m -o report.jsonl
  trunkline transcript export --html -o report.html")]
pub struct Args {
    #[command(flatten)]
    run: RunArgument,
    /// The file to write, or - for stdout
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Only this server, and the host's calls to it
    #[arg(long, value_name = "ID")]
    server: Option<String>,
    /// Only this much of the run's end, such as 10m, and the handshakes before it
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    last: Option<Duration>,
    /// Write a page to look at in a browser (implied by a name that ends in .html)
    #[arg(long)]
    html: bool,
    /// Keep what was read from and written to geek-memo
    #[arg(long)]
    include_memo: bool,
    /// Keep a shared server's output that may be about another window
    #[arg(long)]
    include_shared: bool,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: &Args, dirs: &Dirs) -> Outcome<()> {
    let run = args.run.path(dirs, args.scope.workspace.as_ref())?;
    if resolve(&args.output) == resolve(&run) {
        let cause = "the report would replace its own transcript";
        return Err(Diagnosis::usage(cause, "give -o another name"));
    }
    let sources = args.scope.sources(dirs)?;
    let (config, redactor) = (config::load(&sources, dirs), Redactor::default());
    redactor.learn_inherited(sources.environment.variables());
    config.register_secrets(&redactor);
    for problem in &config.problems {
        output::warn(format!(
            "{}; secrets and patterns added since the run are not masked",
            problem.cause
        ));
    }
    let selection = Selection {
        server: args.server.clone(),
        last: args.last,
        with_memo: args.include_memo,
        with_shared: args.include_shared,
    };
    let mut report = Report::of(&run, &selection, &redactor, dirs)?;
    let (summary, privacy) = (report.summary.markdown(), report.summary.privacy.clone());
    let records = count(report.record_count(), "record");
    let extension = args.output.extension().unwrap_or_default();
    let (mut text, bytes) = match args.html || extension.eq_ignore_ascii_case("html") {
        true => report.html()?,
        false => report.jsonl()?,
    };
    if args.output.as_os_str() == "-" {
        let printed = (BufReader::new(text).lines()).try_for_each(|line| line.map(output::data));
        let cause = |error| format!("cannot read the report back: {error}");
        printed.map_err(|error| Diagnosis::new("output", cause(error), "try again"))?;
        output::note(privacy);
        return Ok(());
    }
    let file = args.output.display();
    // An atomic write would put a file in the place of a pipe or a device such as /dev/null.
    let is_stream = std::fs::metadata(&args.output).is_ok_and(|existing| !existing.is_file());
    let written = match is_stream {
        true => {
            File::create(&args.output).and_then(|mut to| io::copy(&mut text, &mut to).map(drop))
        }
        false => write_atomic_from(&args.output, text),
    };
    written.map_err(|error| {
        let hint = "give -o a file in a folder that you can write to";
        Diagnosis::new("output", format!("cannot write {file}: {error}"), hint)
    })?;
    match is_stream {
        true => output::note(summary),
        false => output::data(summary),
    }
    let size = size(bytes);
    output::note(format!("\nWrote {file}: {records}, {size}"));
    Ok(())
}
