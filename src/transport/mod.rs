//! Child processes, in-process servers, HTTP and brokers: each yields the same kind of link.

pub mod child;
pub mod http;
mod inbox;
pub mod ipc;
mod link;
mod outbox;
#[cfg(unix)]
pub mod pipe;
#[cfg(test)]
mod testing;

pub use inbox::read_into;
pub use link::{Ending, FarEnd, Link, LinkEvent, Reader, Replacement, Writer, signal_of};
pub use outbox::Outbox;
