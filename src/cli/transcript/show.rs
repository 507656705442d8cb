//! `trunkline transcript show`.

use std::ops::ControlFlow;
use std::time::{Duration, SystemTime};

use super::Query;
use crate::cli::Outcome;
use crate::cli::output::{self, BAD, BOLD, DIM, PLAIN, Text};
use crate::files::Dirs;
use crate::report::show::describe::{self, shorten};
use crate::report::timeline::Timeline;
use crate::report::timeline::item::{Item, Outcome as CallOutcome};
use crate::transcript::{Header, timestamp};

const POLL: Duration = Duration::from_millis(100);
/// When following, a call that has been open this long is shown before its reply.
const NOTABLE_WAIT: Duration = Duration::from_secs(2);
const LINE_CHARACTERS: usize = 160;
const INDENT: &str = "\n                ";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  trunkline transcript show
  trunkline transcript show --server gitlab --errors --since 10m
  trunkline transcript show --follow
  trunkline transcript show report.jsonl --full")]
pub struct Args {
    #[command(flatten)]
    query: Query,
    /// Keep printing until the run ends
    #[arg(long, short)]
    follow: bool,
    /// Shorten nothing, and show the bodies of handshakes and lists too
    #[arg(long)]
    full: bool,
    /// Also show pings, config entries, and the host's copy of each relayed notification
    #[arg(long)]
    all: bool,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, dirs: &Dirs) -> Outcome {
    let (mut source, filter) = args.query.open(dirs)?;
    let mut page = Page {
        full: args.full,
        day: String::new(),
        name_width: "geek-memo".len(),
    };
    if !args.json {
        heading(&source.reader.header);
    }
    let mut show = |item: Item| match (
        filter.admits(&item) && (args.all || !item.is_routine()),
        args.json,
    ) {
        (true, true) => output::data(item.to_json()),
        (true, false) => page.print(&item),
        (false, _) => {}
    };
    let mut timeline = Timeline::new(true);
    loop {
        // Asked first, so that a run which ends meanwhile is still read to its end.
        let is_live = source.reader.is_live(dirs);
        source.read_while(|record| {
            timeline.push(record, &mut show);
            if output::closed() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        if !(args.follow && is_live) || output::closed() {
            timeline.finish(is_live, &mut show);
            return args.query.conclude(&source, &timeline);
        }
        timeline.show_waiting(&timestamp(SystemTime::now() - NOTABLE_WAIT), &mut show);
        std::thread::sleep(POLL);
    }
}

fn heading(header: &Header) {
    if !header.run.is_empty() {
        let place = header
            .workspace
            .as_ref()
            .map(|workspace| format!(" in {workspace}"))
            .unwrap_or_default();
        let line = format!("Run {}: trunkline {}{place}", header.run, header.command);
        Text::default()
            .push(BOLD, shorten(&line, usize::MAX))
            .data();
    }
}

/// A handshake or list that went well. Their bodies would bury the calls.
fn is_plain_set_up(item: &Item) -> bool {
    let is_set_up = |method: &str| method == "initialize" || method.ends_with("/list");
    matches!(item, Item::Call(call) if call.outcome == CallOutcome::Ok && is_set_up(&call.method))
}

struct Page {
    full: bool,
    day: String,
    name_width: usize,
}

impl Page {
    fn print(&mut self, item: &Item) {
        let (day, clock) = item.time().split_once('T').unwrap_or(("", item.time()));
        let mut text = Text::default();
        if day != self.day {
            day.clone_into(&mut self.day);
            text.push(DIM, format!("{} (times are UTC)\n", shorten(day, 10)));
        }
        let name = shorten(item.server().unwrap_or("host"), 40);
        self.name_width = self.name_width.max(name.chars().count());
        text.push(DIM, shorten(clock.get(..12).unwrap_or(clock), 12));
        text.push(PLAIN, format!("  {name:0$}  ", self.name_width));
        text.push(
            if item.is_problem() { BAD } else { BOLD },
            shorten(&describe::title(item), LINE_CHARACTERS),
        );
        let gist = describe::gist(item);
        if !gist.is_empty() {
            text.push(PLAIN, format!("  {}", self.fit(&gist)));
        }
        let has_details = self.full || !is_plain_set_up(item);
        for (mark, line) in describe::details(item).into_iter().filter(|_| has_details) {
            // A hint is ours, and of no use without its end.
            let line = if mark == "hint:" {
                line.replace('\n', INDENT)
            } else {
                self.fit(&line)
            };
            text.push(DIM, format!("{INDENT}{mark} ")).push(PLAIN, line);
        }
        text.data();
    }

    /// Further lines are indented, so that a server's text cannot pass for a line of the timeline.
    fn fit(&self, text: &str) -> String {
        if self.full {
            text.replace('\n', &format!("{INDENT}  "))
        } else {
            shorten(text, LINE_CHARACTERS)
        }
    }
}
