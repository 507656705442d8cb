//! `trunkline transcript show`.

use std::time::{Duration, SystemTime};

use super::query::Query;
use crate::cli::Outcome;
use crate::cli::output::{self, BAD, BOLD, DIM, PLAIN, Text};
use crate::files::Dirs;
use crate::report::show::describe::{self, shorten};
use crate::report::timeline::item::{Item, Outcome as CallOutcome};
use crate::report::timeline::{Detail, Timeline};
use crate::transcript::Header;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const MAX_LINE_CHARS: usize = 160;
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

pub fn run(args: &Args, dirs: &Dirs) -> Outcome<()> {
    let (mut file, filter) = (args.query.open(dirs)?, &args.query.filter);
    let mut printer = Printer {
        full: args.full,
        day: String::new(),
        name_width: "geek-memo".len(),
    };
    if !args.json {
        print_heading(&file.reader.header);
    }
    let is_shown = |item: &Item| filter.matches(item) && (args.all || !item.is_routine());
    let mut show = |item: Item| match (is_shown(&item), args.json) {
        (true, true) => output::data(item.to_json()),
        (true, false) => printer.print(&item),
        (false, _) => {}
    };
    let mut timeline = Timeline::new(match filter.hides_stderr() {
        true => Detail::Stderr,
        false => Detail::Bodies,
    });
    loop {
        // Asked first, so that a run which ends meanwhile is still read to its end.
        let is_live = file.reader.is_live(dirs);
        file.read_until(output::closed, |record| timeline.push(record, &mut show))?;
        if !(args.follow && is_live) || output::closed() {
            timeline.finish(is_live || file.reader.header.live, &mut show);
            return args.query.conclude(&file, &timeline);
        }
        timeline.advance_to(SystemTime::now(), &mut show);
        std::thread::sleep(POLL_INTERVAL);
    }
}

fn print_heading(header: &Header) {
    if !header.run.is_empty() {
        let mut line = format!("Run {}: trunkline {}", header.run, header.command);
        line.extend(header.workspace.iter().flat_map(|path| [" in ", path]));
        Text::new(BOLD, shorten(&line, usize::MAX)).data();
    }
}

/// A successful handshake or list. Their bodies are long, and are hidden by default.
fn is_successful_setup(item: &Item) -> bool {
    let is_setup = |method: &str| method == "initialize" || method.ends_with("/list");
    matches!(item, Item::Call(call) if call.outcome == CallOutcome::Ok && is_setup(&call.method))
}

struct Printer {
    full: bool,
    day: String,
    name_width: usize,
}

impl Printer {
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
        let style = if item.is_problem() { BAD } else { BOLD };
        text.push(style, shorten(&describe::title(item), MAX_LINE_CHARS));
        let synopsis = describe::synopsis(item);
        if !synopsis.is_empty() {
            text.push(PLAIN, format!("  {}", self.fit(&synopsis)));
        }
        let has_details = self.full || !is_successful_setup(item);
        for (marker, line) in describe::details(item).into_iter().filter(|_| has_details) {
            // A hint is our own text, and is never shortened.
            let line = if marker == "hint:" {
                line.replace('\n', INDENT)
            } else {
                self.fit(&line)
            };
            text.push(DIM, format!("{INDENT}{marker} "))
                .push(PLAIN, line);
        }
        text.data();
    }

    /// Further lines are indented, so that a server's text cannot pass for a line of the timeline.
    fn fit(&self, text: &str) -> String {
        if self.full {
            text.replace('\n', &format!("{INDENT}  "))
        } else {
            shorten(text, MAX_LINE_CHARS)
        }
    }
}
