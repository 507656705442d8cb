//! Selects a timeline's items by server, tool, time, outcome or pattern.

use std::time::SystemTime;

use regex::Regex;

use super::describe::title;
use crate::report::timeline::item::Item;
use crate::transcript::parse_time;

#[derive(Default)]
pub struct Filter {
    pub server: Option<String>,
    /// By the server's name for it or by the host's.
    pub tool: Option<String>,
    pub errors_only: bool,
    pub since: Option<SystemTime>,
    pub until: Option<SystemTime>,
    pub pattern: Option<Regex>,
}

impl Filter {
    pub fn matches(&self, item: &Item) -> bool {
        // What a gap hides could have matched.
        let is_gap = matches!(item, Item::Event(record) if record.kind == "gap");
        self.is_in_time(item) && (is_gap || self.matches_content(item))
    }

    fn matches_content(&self, item: &Item) -> bool {
        (self.server.as_deref()).is_none_or(|server| item.server() == Some(server))
            && (self.tool.as_deref()).is_none_or(|tool| is_call_of(item, tool))
            && (!self.errors_only || item.is_problem())
            && (self.pattern.as_ref()).is_none_or(|pattern| mentions(item, pattern))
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
    matches!(item, Item::Call(call) if [&call.name, &call.exposed_name].iter().any(|name| name.as_deref() == Some(tool)))
}

fn mentions(item: &Item, pattern: &Regex) -> bool {
    pattern.is_match(&title(item))
        || match item {
            Item::Call(call) => call.lines.named().any(|(_, line)| pattern.is_match(line)),
            Item::Event(record) => {
                pattern.is_match(&record.text("text")) || pattern.is_match(record.line())
            }
        }
}
