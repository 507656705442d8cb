//! Child processes, in-process servers and HTTP: each yields the same kind of link.

pub mod child;
pub mod http;
mod inbox;
mod link;
mod outbox;
#[cfg(unix)]
pub mod pipe;
#[cfg(test)]
mod testing;

pub use inbox::read_into;
pub use link::{Ending, FarEnd, Link, LinkEvent, Reader, Writer, signal_of};
pub use outbox::Outbox;
