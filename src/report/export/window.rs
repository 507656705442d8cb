//! Keeps the end of a run, with the earlier records that it cannot be understood without.

use std::time::SystemTime;

use foldhash::HashMap;

use crate::report::timeline::request_key::{Hop, Role};
use crate::transcript::Record;

/// A server that chatters from its start must not bring all of that along.
const MOST_OPENING_LINES: usize = 200;

/// A record's place in the run, and its text.
type Held = (u64, String);

#[derive(Default)]
pub struct Window {
    /// None once it has been reached.
    start: Option<SystemTime>,
    seen: u64,
    peers: HashMap<Option<String>, Peer>,
    /// Requests with no reply yet, and whether they are part of a handshake.
    open: HashMap<Hop, (Held, bool)>,
}

#[derive(Default)]
struct Peer {
    /// Its latest start: the handshake, the first lists and what it printed meanwhile.
    opening: Vec<Held>,
    has_been_called: bool,
    config: Option<Held>,
    last_exit: Option<Held>,
    last_failure: Option<Held>,
}

impl Window {
    pub fn starting(start: Option<SystemTime>) -> Self {
        Self {
            start,
            ..Self::default()
        }
    }

    pub fn push(&mut self, record: &Record, keep: &mut impl FnMut(&Record)) {
        match self.start {
            Some(start) if record.moment().is_none_or(|moment| moment < start) => {
                return self.hold(record);
            }
            Some(_) => self.release(keep),
            None => {}
        }
        keep(record);
    }

    /// Hands on what was held. Call it at the end too: a server may have no record in the window.
    pub fn release(&mut self, keep: &mut impl FnMut(&Record)) {
        self.start = None;
        let mut held: Vec<_> = self.open.drain().map(|(_, (request, _))| request).collect();
        for (_, peer) in self.peers.drain() {
            held.extend(peer.opening);
            held.extend(
                [peer.config, peer.last_exit, peer.last_failure]
                    .into_iter()
                    .flatten(),
            );
        }
        held.sort_unstable();
        held.iter()
            .filter_map(|(_, line)| Record::parse(line))
            .for_each(|record| keep(&record));
    }

    fn hold(&mut self, record: &Record) {
        self.seen += 1;
        let held = (self.seen, record.line().to_owned());
        let peer = self
            .peers
            .entry(record.server.as_deref().map(str::to_owned))
            .or_default();
        let method = record
            .message
            .map(|message| message.method_name())
            .unwrap_or_default();
        let has_room = peer.opening.len() < MOST_OPENING_LINES;
        match (Hop::of(record), &*record.kind) {
            (Some((Role::Request, hop)), _) => {
                let is_greeting = matches!(&*method, "initialize" | "server/discover");
                let is_first_list =
                    method.ends_with("/list") && record.server.is_some() && record.call.is_none();
                peer.has_been_called |= record.call.is_some() && !is_greeting;
                self.open
                    .insert(hop, (held, is_greeting || is_first_list && has_room));
            }
            (Some((_, hop)), _) => {
                if let Some((request, true)) = self.open.remove(&hop) {
                    peer.opening.extend([request, held]);
                }
            }
            (None, "start") => {
                (peer.opening, peer.has_been_called) = (vec![held], false);
                self.open
                    .retain(|hop, _| hop.server.as_deref() != record.server.as_deref());
            }
            (None, "config") => peer.config = Some(held),
            (None, "exit") => peer.last_exit = Some(held),
            (None, "failure") => peer.last_failure = Some(held),
            (None, "ready") => peer.opening.push(held),
            (None, "noise" | "stderr" | "warning") if !peer.has_been_called && has_room => {
                peer.opening.push(held)
            }
            _ if method == "notifications/initialized" && has_room => peer.opening.push(held),
            _ => {}
        }
    }
}
