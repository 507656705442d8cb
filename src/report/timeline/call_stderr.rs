//! Gives each failed call what its server wrote to stderr meanwhile, and just afterwards.
//!
//! Stderr is a pipe of its own, so a traceback can be recorded after the reply that it explains. A
//! failed call is therefore held back, and the later items with it, to keep their order.

use std::collections::VecDeque;
use std::time::Duration;

use compact_str::CompactString;
use foldhash::HashMap;

use super::Emit;
use super::item::{Call, Item, Party};
use crate::diagnose::StderrExcerpt;
use crate::report::show::describe::shorten;
use crate::transcript::{Record, parse_time, timestamp};

/// Longer than an unfinished line of stderr is waited for. The server's next call ends it sooner.
const AFTER_REPLY: Duration = Duration::from_secs(1);
const MAX_RECENT_LINES: usize = 1000;
const MAX_LINE_CHARS: usize = 400;
const MAX_HELD_ITEMS: usize = 1000;
const MAX_HELD_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct CallStderr {
    /// Each server's last lines, with their times.
    recent: HashMap<CompactString, VecDeque<(CompactString, String)>>,
    held: VecDeque<Held>,
    held_bytes: usize,
}

enum Held {
    /// With the time until which its server's stderr counts, while that is still to come.
    Call(Box<Call>, Option<String>),
    Event(String),
}

impl Held {
    fn bytes(&self) -> usize {
        match self {
            Self::Call(call, _) => call.lines.named().map(|(_, line)| line.len()).sum(),
            Self::Event(line) => line.len(),
        }
    }
}

impl CallStderr {
    /// Call it before the record's own items are passed.
    pub fn observe(&mut self, record: &Record, emit: Emit) {
        self.release_before(&record.time, emit);
        let Some(server) = record.server.as_deref() else {
            return;
        };
        let is_request = record.message.is_some_and(|sent| sent.method.is_some());
        let is_next_call = record.kind == "out" && record.call.is_some() && is_request;
        if record.kind == "stderr" {
            let lines = self.recent.entry(server.into()).or_default();
            if lines.len() == MAX_RECENT_LINES {
                lines.pop_front();
            }
            let text = shorten(&record.text("text"), MAX_LINE_CHARS);
            lines.push_back((record.time.as_ref().into(), text));
        } else if is_next_call || record.kind == "start" {
            for held in &mut self.held {
                if let Held::Call(call, until) = held
                    && call.server.as_deref() == Some(server)
                    && until.take().is_some()
                {
                    call.stderr = excerpt(&self.recent, call);
                }
            }
        }
    }

    pub fn pass(&mut self, item: Item, emit: Emit) {
        let held = match item {
            Item::Call(call) if call.failed() && call.from == Party::Host => {
                let until = parse_time(&call.end_time).map(|end| timestamp(end + AFTER_REPLY));
                Held::Call(Box::new(call.clone()), Some(until.unwrap_or_default()))
            }
            _ if self.held.is_empty() => return emit(item),
            Item::Call(call) => Held::Call(Box::new(call.clone()), None),
            Item::Event(record) => Held::Event(record.line().to_owned()),
        };
        self.held_bytes += held.bytes();
        self.held.push_back(held);
        while self.held.len() > MAX_HELD_ITEMS || self.held_bytes > MAX_HELD_BYTES {
            self.release_first(emit);
        }
    }

    /// Emits what waits for no stderr from `time` on.
    pub fn release_before(&mut self, time: &str, emit: Emit) {
        let is_due = |held: &Held| !matches!(held, Held::Call(_, Some(until)) if **until >= *time);
        while self.held.front().is_some_and(is_due) {
            self.release_first(emit);
        }
    }

    pub fn release_all(&mut self, emit: Emit) {
        while !self.held.is_empty() {
            self.release_first(emit);
        }
    }

    fn release_first(&mut self, emit: Emit) {
        let Some(held) = self.held.pop_front() else {
            return;
        };
        self.held_bytes -= held.bytes();
        match held {
            Held::Call(mut call, until) => {
                if until.is_some() {
                    call.stderr = excerpt(&self.recent, &call);
                }
                emit(Item::Call(&call));
            }
            Held::Event(line) => {
                if let Some(record) = Record::parse(&line) {
                    emit(Item::Event(&record));
                }
            }
        }
    }
}

/// Of all that the call's server has written since the call began.
fn excerpt(
    recent: &HashMap<CompactString, VecDeque<(CompactString, String)>>,
    call: &Call,
) -> Vec<String> {
    let mut excerpt = StderrExcerpt::default();
    if let Some(lines) = call.server.as_ref().and_then(|server| recent.get(server)) {
        let first = lines.partition_point(|(time, _)| *time < call.time);
        (lines.range(first..)).for_each(|(_, line)| excerpt.push(line));
    }
    excerpt.into_lines()
}
