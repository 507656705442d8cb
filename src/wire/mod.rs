//! Framing, noise, the envelope and splicing. No I/O.

mod block;
mod buffer;
mod field;
mod frame;
mod framer;
mod id;
mod json;
mod lines;
mod message;
mod noise;
mod number;
mod overflow;
mod scan;
mod short;
mod splice;
mod string;
mod structure;

pub use buffer::Buffer;
pub use frame::{Frame, Placement};
pub use framer::Framer;
pub use id::Id;
pub use json::{Json, compact, quote};
pub use lines::{Line, Lines, text_of};
pub use message::{Malformed, Message};
pub use overflow::Oversized;
pub use splice::Splice;
pub use string::plain_length;

pub const MAX_MESSAGE_BYTES: usize = 64 * 1024 * 1024;
