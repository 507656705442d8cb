//! What the framer finds in a server's stdout.

use serde::{Deserialize, Serialize};

use super::id::Id;
use super::message::Message;
use super::overflow::Oversized;

#[derive(Debug)]
pub enum Frame<'a> {
    Message(&'a Message<'a>, Placement),
    Noise(&'a str),
    TooLong(Oversized),
    /// It begins as a reply with this id, and is not JSON or has stopped short at a line's end.
    /// Its text comes as noise too, unless it turns out to be a message.
    BrokenReply(Id, &'a str),
}

/// Where a message was in the output, relative to other text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Placement {
    /// On a line of its own, as the protocol asks.
    Line,
    /// Apart from any text, but in a batch, in terminal escapes or with bytes that are not UTF-8.
    Apart,
    MultiLine,
    /// Beside other text, so it may be only a quotation in a log line.
    Mixed,
}

/// Takes a frame. Returning `false` for a `Mixed` message makes it part of the noise.
pub trait Sink: FnMut(Frame<'_>) -> bool {}
impl<F: FnMut(Frame<'_>) -> bool> Sink for F {}
