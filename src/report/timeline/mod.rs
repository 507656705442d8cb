//! Turns records into calls and events, in one pass and in bounded memory.

mod call_stderr;
pub mod item;
mod pairing;
pub mod request_key;

use std::time::{Duration, SystemTime};

use self::call_stderr::CallStderr;
use self::item::Item;
use self::pairing::Pairing;
use crate::transcript::{Record, timestamp};

/// When following, a call that has been open this long is shown before its reply.
const SLOW_CALL: Duration = Duration::from_secs(2);
/// How far the file of a live run may be behind the clock.
const WRITE_DELAY: Duration = Duration::from_millis(200);

/// Receives each item of the timeline.
type Emit<'a> = &'a mut dyn FnMut(Item);

/// What a timeline's calls hold. Each costs more than the one before.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Outcomes,
    Bodies,
    /// Also what the server of a failed call wrote to stderr.
    Stderr,
}

pub struct Timeline {
    pairing: Pairing,
    stderr: Option<CallStderr>,
}

impl Timeline {
    pub fn new(detail: Detail) -> Self {
        Self {
            pairing: Pairing::new(detail != Detail::Outcomes),
            stderr: (detail == Detail::Stderr).then(CallStderr::default),
        }
    }

    pub fn servers(&self) -> impl Iterator<Item = &str> {
        self.pairing.servers()
    }

    pub fn push(&mut self, record: &Record, emit: Emit) {
        if let Some(stderr) = &mut self.stderr {
            stderr.observe(record, emit);
        }
        self.step(emit, |pairing, emit| pairing.push(record, emit));
    }

    /// Emits the calls that are still open. In a live run they have not failed.
    pub fn finish(&mut self, is_live: bool, emit: Emit) {
        self.step(emit, |pairing, emit| pairing.finish(is_live, emit));
        if let Some(stderr) = &mut self.stderr {
            stderr.release_all(emit);
        }
    }

    /// For a live run that has been read to its end: emits what no further record need be awaited for.
    pub fn advance_to(&mut self, now: SystemTime, emit: Emit) {
        let before = timestamp(now - SLOW_CALL);
        self.step(emit, |pairing, emit| pairing.emit_waiting(&before, emit));
        if let Some(stderr) = &mut self.stderr {
            stderr.release_before(&timestamp(now - WRITE_DELAY), emit);
        }
    }

    #[inline]
    fn step(&mut self, emit: Emit, step: impl FnOnce(&mut Pairing, Emit)) {
        match &mut self.stderr {
            Some(stderr) => step(&mut self.pairing, &mut |item| stderr.pass(item, emit)),
            None => step(&mut self.pairing, emit),
        }
    }
}
