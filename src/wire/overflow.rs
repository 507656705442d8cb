//! Skips the rest of a message that is past the limit, keeping only enough to find its id.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::field::Field;
use super::scan::Scanner;
use super::{Buffer, Id, Json};

const TAIL_BYTES: usize = 1024;

/// An id that only plain members, such as `"jsonrpc":"2.0"`, separate from the closing brace.
static LAST_ID: LazyLock<Regex> = LazyLock::new(|| {
    let string = r#""(?:[^"\\]|\\.)*""#;
    let pattern = format!(
        r#"(?-u)"id"\s*:\s*(-?\d+(?:\.0+)?|{string})\s*(?:,\s*{string}\s*:\s*{string}\s*)*\}}\s*$"#
    );
    Regex::new(&pattern).expect("the pattern is valid")
});

/// What is known of a message that was too long to keep.
#[derive(Debug)]
pub struct Oversized {
    pub id: Option<Id>,
    pub is_reply: bool,
}

pub struct Overflow {
    /// Not yet reported: the id may come last.
    unreported: Option<Oversized>,
}

impl Overflow {
    /// `scanner` has been over `head`, the start of the message.
    pub fn new(head: &[u8], scanner: &Scanner) -> Self {
        let oversized = Oversized {
            id: first_id(head, scanner),
            is_reply: scanner.has_begun_outcome(),
        };
        Self {
            unreported: Some(oversized),
        }
    }

    /// Discards up to the line's end. Returns the report once the id is known or the line is over,
    /// and whether the line has ended.
    pub fn skip(&mut self, buffer: &mut Buffer) -> (Option<Oversized>, bool) {
        let Some(end) = memchr::memchr(b'\n', buffer.unread()) else {
            buffer.take(buffer.len().saturating_sub(TAIL_BYTES));
            return (self.unreported.take_if(|known| known.id.is_some()), false);
        };
        let tail = &buffer.take(end + 1)[end.saturating_sub(TAIL_BYTES)..];
        let report = self.unreported.take().map(|known| Oversized {
            id: known.id.or_else(|| last_id(tail)),
            ..known
        });
        (report, true)
    }
}

/// The id that `scanner` has found in the beginning of a message.
pub fn first_id(head: &[u8], scanner: &Scanner) -> Option<Id> {
    id_in(&head[scanner.span(Field::Id)?])
}

/// The id at the end of a line.
pub fn last_id(line: &[u8]) -> Option<Id> {
    id_in(&LAST_ID.captures(&line[line.len().saturating_sub(TAIL_BYTES)..])?[1])
}

fn id_in(bytes: &[u8]) -> Option<Id> {
    let value = Json::parse(str::from_utf8(bytes).ok()?)?;
    (value.is_number() || value.is_string()).then(|| Id::new(value))
}
