//! `trunkline transcript stats`.

use super::query::Query;
use crate::cli::{Outcome, output};
use crate::files::Dirs;
use crate::report::show::describe::{duration, size};
use crate::report::show::stats::{Row, Stats};
use crate::report::timeline::item::Item;
use crate::report::timeline::{Detail, Timeline};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trunkline transcript stats
  trunkline transcript stats --server gitlab --since 1h --json")]
pub struct Args {
    #[command(flatten)]
    query: Query,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, dirs: &Dirs) -> Outcome<()> {
    let (mut file, filter) = (args.query.open(dirs)?, &args.query.filter);
    let (mut stats, mut gaps) = (Stats::default(), 0);
    let mut count = |item: Item| match item {
        Item::Call(call) if filter.matches(&item) => stats.add(call),
        Item::Event(record) if record.kind == "gap" && filter.matches(&item) => gaps += 1,
        _ => {}
    };
    let is_live = file.reader.is_live(dirs) || file.reader.header.live;
    let mut timeline = Timeline::new(match filter.grep {
        Some(_) => Detail::Stderr,
        None => Detail::Outcomes,
    });
    file.read(|record| timeline.push(record, &mut count))?;
    timeline.finish(is_live, &mut count);
    args.query.conclude(&file, &timeline)?;
    let rows = stats.rows();
    if args.json {
        let run = &file.reader.header.run;
        output::json(&serde_json::json!({"run": run, "gaps": gaps, "tools": rows}));
    } else if rows.is_empty() {
        let path = file.path.display();
        output::note(format!("No tool calls to count in {path}"));
    } else {
        let headers = [
            "SERVER", "TOOL", "CALLS", "ERRORS", "SENT", "RECEIVED", "P50", "P95", "P99",
        ];
        output::table(&headers, rows.into_iter().map(cells));
    }
    if gaps > 0 {
        output::warn("the transcript has gaps, so some calls are not counted");
    }
    Ok(())
}

fn cells(row: Row) -> impl Iterator<Item = String> {
    let names = [row.server.unwrap_or_else(|| "-".into()), row.tool];
    let counts = [row.calls, row.errors].map(|count| count.to_string());
    let times = [row.p50_ms, row.p95_ms, row.p99_ms].map(|ms| ms.map_or("-".into(), duration));
    let sizes = [row.bytes_sent, row.bytes_received].map(size);
    names.into_iter().chain(counts).chain(sizes).chain(times)
}
