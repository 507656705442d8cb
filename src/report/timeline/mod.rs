//! Pairs requests with replies, in one pass and in bounded memory.
//!
//! A call is handed on when it ends, so it follows the noise and stderr that it caused.

pub mod item;
pub mod request_key;

use compact_str::CompactString;
use foldhash::HashMap;

use self::item::{Call, Item, Outcome, Party};
use self::request_key::{Hop, Role};
use crate::transcript::{Direction, Record};
use crate::wire::{Json, Message};

/// Past this many, replies must have been lost, and the open calls are given up.
const MOST_OPEN_CALLS: usize = 20_000;

struct Open {
    call: Call,
    first_hop: Hop,
    /// The gateway's number for a host's call.
    number: Option<u64>,
    /// Where a host's call went, until that server replies.
    server_hop: Option<Hop>,
    was_shown_waiting: bool,
}

#[derive(Default)]
pub struct Timeline {
    keeps_bodies: bool,
    /// By order of arrival, which the other two tables point at.
    open: HashMap<u64, Box<Open>>,
    by_hop: HashMap<Hop, u64>,
    by_number: HashMap<u64, u64>,
    arrivals: u64,
    /// How many processes each server has. A reload runs two for a moment.
    running: HashMap<CompactString, u32>,
    last_time: CompactString,
}

impl Timeline {
    pub fn new(keeps_bodies: bool) -> Self {
        Self {
            keeps_bodies,
            ..Self::default()
        }
    }

    pub fn servers(&self) -> impl Iterator<Item = &str> {
        self.running.keys().map(CompactString::as_str)
    }

    pub fn push(&mut self, record: &Record, show: &mut impl FnMut(Item)) {
        self.last_time.clear();
        self.last_time.push_str(&record.time);
        match (Hop::of(record), &record.message) {
            (Some((Role::Request, hop)), Some(message)) => self.request(hop, record, message, show),
            (Some((Role::Reply, hop)), Some(message)) => self.reply(&hop, record, message, show),
            (Some((_, hop)), _) => {
                show(Item::Event(record));
                // When the gateway gives up on a server, the host's call ends with a reply of its own.
                if let Some(&key) = self
                    .by_hop
                    .get(&hop)
                    .filter(|key| self.open[key].first_hop == hop)
                {
                    self.close(key, Outcome::Cancelled, show);
                }
            }
            (None, _) => self.event(record, show),
        }
    }

    /// Hands on the calls that are still open.
    pub fn finish(&mut self, is_live: bool, show: &mut impl FnMut(Item)) {
        self.close_all(
            |_| true,
            if is_live {
                Outcome::Waiting
            } else {
                Outcome::Unanswered
            },
            show,
        );
    }

    /// Shows, once each, the open calls that began before this time.
    pub fn show_waiting(&mut self, before: &str, show: &mut impl FnMut(Item)) {
        for key in self.keys(|open| !open.was_shown_waiting && open.call.time.as_str() < before) {
            if let Some(open) = self.open.get_mut(&key) {
                open.was_shown_waiting = true;
                open.call.end_time = self.last_time.clone();
                show(Item::Call(&open.call));
            }
        }
    }

    fn request(
        &mut self,
        hop: Hop,
        record: &Record,
        message: &Message,
        show: &mut impl FnMut(Item),
    ) {
        if let Some(&reused) = self.by_hop.get(&hop) {
            self.close(reused, Outcome::Unanswered, show);
        } else if self.open.len() >= MOST_OPEN_CALLS {
            self.close_all(|_| true, Outcome::Unknown, show);
        }
        let name = message.name.and_then(Json::as_str).map(CompactString::from);
        let line = self.keeps_bodies.then(|| record.line().to_owned());
        let from = match (&hop.server, hop.direction) {
            (_, Direction::Out) => Party::Gateway,
            (None, Direction::In) => Party::Host,
            (Some(_), Direction::In) => Party::Server,
        };
        if from == Party::Gateway
            && hop.server.is_some()
            && let Some(&key) = record.call.and_then(|number| self.by_number.get(&number))
            && let Some(open) = self.open.get_mut(&key)
        {
            (open.call.server, open.call.name, open.call.lines.forwarded) =
                (hop.server.clone(), name, line);
            if let Some(earlier) = open.server_hop.replace(hop.clone()) {
                self.by_hop.remove(&earlier);
            }
            self.by_hop.insert(hop, key);
            return;
        }
        let mut call = Call {
            time: record.time.as_ref().into(),
            from,
            server: hop.server.clone(),
            method: message.method_name().into(),
            exposed: name.clone().filter(|_| from == Party::Host),
            name,
            bytes_sent: record.bytes,
            ..Call::default()
        };
        call.lines.request = line;
        self.arrivals += 1;
        let number = record.call.filter(|_| from == Party::Host);
        self.by_number
            .extend(number.map(|number| (number, self.arrivals)));
        self.by_hop.insert(hop.clone(), self.arrivals);
        let open = Open {
            call,
            first_hop: hop,
            number,
            server_hop: None,
            was_shown_waiting: false,
        };
        self.open.insert(self.arrivals, Box::new(open));
    }

    fn reply(
        &mut self,
        hop: &Hop,
        record: &Record,
        message: &Message,
        show: &mut impl FnMut(Item),
    ) {
        let Some((key, open)) = self
            .by_hop
            .remove(hop)
            .and_then(|key| Some((key, self.open.get_mut(&key)?)))
        else {
            return show(Item::Event(record));
        };
        let line = self.keeps_bodies.then(|| record.line().to_owned());
        if open.first_hop != *hop {
            (open.server_hop, open.call.lines.server_reply) = (None, line);
            return;
        }
        (
            open.call.ms,
            open.call.bytes_received,
            open.call.lines.reply,
        ) = (record.ms, record.bytes, line);
        let outcome = match (
            message.error.is_some() || message.is_error,
            &open.server_hop,
        ) {
            (false, _) => Outcome::Ok,
            (true, None) => Outcome::Error,
            (true, Some(_)) => Outcome::Unanswered,
        };
        self.close(key, outcome, show);
    }

    fn event(&mut self, record: &Record, show: &mut impl FnMut(Item)) {
        if record.kind == "end" {
            self.finish(false, show);
        }
        show(Item::Event(record));
        if record.kind == "gap" {
            self.close_all(|_| true, Outcome::Unknown, show);
        }
        let Some(server) = record.server.as_deref() else {
            return;
        };
        let running = self.running.entry(server.into()).or_default();
        if record.kind == "start" {
            *running = running.saturating_add(1);
        } else if record.kind == "exit" {
            *running = running.saturating_sub(1);
            if *running == 0 {
                let is_its = |open: &Open| open.first_hop.server.as_deref() == Some(server);
                // A server that we have told to stop can no longer be answered.
                if !record.is_crash() {
                    let is_question = |open: &Open| is_its(open) && open.call.from == Party::Server;
                    self.close_all(is_question, Outcome::Cancelled, show);
                }
                self.close_all(is_its, Outcome::Unanswered, show);
            }
        }
    }

    fn keys(&self, is_wanted: impl Fn(&Open) -> bool) -> Vec<u64> {
        let mut keys: Vec<_> = self
            .open
            .iter()
            .filter(|(_, open)| is_wanted(open))
            .map(|(&key, _)| key)
            .collect();
        keys.sort_unstable();
        keys
    }

    fn close_all(
        &mut self,
        is_wanted: impl Fn(&Open) -> bool,
        outcome: Outcome,
        show: &mut impl FnMut(Item),
    ) {
        for key in self.keys(is_wanted) {
            // A subscription is a request that is meant to stay open.
            let is_stream = self.open[&key].call.method == "subscriptions/listen";
            self.close(
                key,
                if is_stream && outcome == Outcome::Unanswered {
                    Outcome::Cancelled
                } else {
                    outcome
                },
                show,
            );
        }
    }

    fn close(&mut self, key: u64, outcome: Outcome, show: &mut impl FnMut(Item)) {
        let Some(mut open) = self.open.remove(&key) else {
            return;
        };
        for hop in open.server_hop.iter().chain([&open.first_hop]) {
            self.by_hop.remove(hop);
        }
        if let Some(number) = open.number {
            self.by_number.remove(&number);
        }
        let call = &mut open.call;
        // A call to a server that is down goes nowhere, but its prefix says whose it was.
        if call.server.is_none()
            && let Some((prefix, name)) =
                call.exposed.as_ref().and_then(|name| name.split_once('_'))
            && self.running.contains_key(prefix)
        {
            (call.server, call.name) = (Some(prefix.into()), Some(name.into()));
        }
        call.end(outcome, &self.last_time);
        show(Item::Call(call));
    }
}
