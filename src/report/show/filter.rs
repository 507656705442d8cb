//! Selects a timeline's items by server, tool, time, outcome or pattern.

use std::time::SystemTime;

use regex::Regex;

use super::describe::title;
use crate::report::timeline::item::Item;
use crate::transcript::parse_time;

#[derive(clap::Args)]
#[group(skip)]
pub struct Filter {
    /// Only this server
    #[arg(long, value_name = "ID")]
    pub server: Option<String>,
    /// Only calls of this tool, named with or without its prefix
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only failed and unanswered calls, crashes, diagnoses, warnings and noise
    #[arg(long)]
    errors: bool,
    /// From this long ago (10m), or from this UTC time (2026-12-25T09:30:00)
    #[arg(long, value_name = "TIME", value_parser = parse_time_argument)]
    since: Option<SystemTime>,
    /// Up to this long ago, or up to this UTC time
    #[arg(long, value_name = "TIME", value_parser = parse_time_argument)]
    until: Option<SystemTime>,
    /// Only what matches this regular expression, bodies included
    #[arg(long, value_name = "REGEX")]
    pub grep: Option<Regex>,
}

impl Filter {
    pub fn matches(&self, item: &Item) -> bool {
        // What a gap hides could have matched.
        let is_gap = matches!(item, Item::Event(record) if record.kind == "gap");
        self.is_in_time(item) && (is_gap || self.matches_content(item))
    }

    /// Whether a call can match while the stderr that it caused does not.
    pub fn hides_stderr(&self) -> bool {
        self.errors || self.tool.is_some() || self.grep.is_some()
    }

    fn matches_content(&self, item: &Item) -> bool {
        (self.server.as_deref()).is_none_or(|server| item.server() == Some(server))
            && (self.tool.as_deref()).is_none_or(|tool| is_call_of(item, tool))
            && (!self.errors || item.is_problem())
            && (self.grep.as_ref()).is_none_or(|pattern| mentions(item, pattern))
    }

    fn is_in_time(&self, item: &Item) -> bool {
        let start = match item {
            Item::Call(call) => &call.time,
            Item::Event(_) => item.time(),
        };
        let ends_after = |since| parse_time(item.time()).is_none_or(|end| end >= since);
        let starts_before = |until| parse_time(start).is_none_or(|start| start <= until);
        self.since.is_none_or(ends_after) && self.until.is_none_or(starts_before)
    }
}

fn is_call_of(item: &Item, tool: &str) -> bool {
    match item {
        Item::Call(call) => [&call.name, &call.exposed_name]
            .iter()
            .any(|name| name.as_deref() == Some(tool)),
        Item::Event(record) if record.kind == "confirm" => {
            let (server, own) = (item.server().unwrap_or_default(), record.text("tool"));
            own == tool || format!("{server}_{own}") == tool
        }
        Item::Event(_) => false,
    }
}

fn mentions(item: &Item, pattern: &Regex) -> bool {
    pattern.is_match(&title(item))
        || match item {
            Item::Call(call) => {
                call.lines.named().any(|(_, line)| pattern.is_match(line))
                    || call.stderr.iter().any(|line| pattern.is_match(line))
            }
            Item::Event(record) => {
                pattern.is_match(&record.text("text")) || pattern.is_match(record.line())
            }
        }
}

fn parse_time_argument(text: &str) -> Result<SystemTime, &'static str> {
    let ago = humantime::parse_duration(text)
        .ok()
        .and_then(|ago| SystemTime::now().checked_sub(ago));
    let mut times = ["", ":00", "T00:00:00"]
        .iter()
        .filter_map(|rest| parse_time(&format!("{text}{rest}")));
    ago.or_else(|| times.next())
        .ok_or("give a duration such as 10m, or a UTC time such as 2026-12-25T09:30:00")
}
