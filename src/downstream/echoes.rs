//! Knows our own words when a server logs its input to stdout. Each side numbers its requests from
//! about 1, so a quoted answer of ours often has the id of a call that is still open.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hasher};

use crate::wire::Message;

const KEPT_MESSAGES: usize = 64;
const COMPARED_BYTES: usize = 4096;

/// The fingerprints of the latest replies and notifications that a server was sent.
#[derive(Default)]
pub struct Echoes(VecDeque<u64>);

impl Echoes {
    pub fn expect(&mut self, sent: &str) {
        if let Ok(message) = Message::parse(sent) {
            self.0.truncate(KEPT_MESSAGES - 1);
            self.0.push_front(fingerprint(&message));
        }
    }

    pub fn has(&self, message: &Message<'_>) -> bool {
        !self.0.is_empty() && self.0.contains(&fingerprint(message))
    }
}

/// Ignores spaces and the order of the envelope's keys, which a logger may change.
fn fingerprint(message: &Message<'_>) -> u64 {
    let mut hasher = DefaultHasher::new();
    let body = message.params.or(message.result).or(message.error);
    for part in [message.id, message.method, body].into_iter().flatten() {
        let bytes = part.raw().bytes().filter(|byte| *byte != b' ');
        bytes
            .take(COMPARED_BYTES)
            .for_each(|byte| hasher.write_u8(byte));
    }
    hasher.finish()
}
