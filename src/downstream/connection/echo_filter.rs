//! Drops lines in which a server logs what we sent it. Each side numbers its requests from about 1,
//! so a logged reply of ours often has the id of a call that is still open.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hasher};

use crate::wire::Message;

const KEPT_MESSAGES: usize = 64;
const COMPARED_BYTES: usize = 4096;

/// The fingerprints of the latest replies and notifications that a server was sent.
#[derive(Default)]
pub struct EchoFilter(VecDeque<u64>);

impl EchoFilter {
    pub fn record(&mut self, sent: &str) {
        if let Ok(message) = Message::parse(sent) {
            self.0.truncate(KEPT_MESSAGES - 1);
            self.0.push_front(fingerprint(&message));
        }
    }

    pub fn is_echo(&self, message: &Message<'_>) -> bool {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sent_message_is_recognised_however_it_is_spaced_until_it_ages_out() {
        let mut filter = EchoFilter::default();
        filter.record(r#"{"jsonrpc":"2.0","id":1,"result":{"a":1}}"#);
        let echo = Message::parse(r#"{"result": {"a": 1}, "id": 1, "jsonrpc": "2.0"}"#).unwrap();
        let other = Message::parse(r#"{"jsonrpc":"2.0","id":1,"result":{"a":2}}"#).unwrap();
        assert!(filter.is_echo(&echo) && !filter.is_echo(&other));
        (0..KEPT_MESSAGES).for_each(|_| filter.record(other.text));
        assert!(!filter.is_echo(&echo));
    }
}
