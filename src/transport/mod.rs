//! Host stdio, child processes, in-process servers and HTTP: each yields the same kind of link.

pub mod child;
pub mod http;
mod inbox;
mod link;
mod outbox;
pub mod stdio;

pub use inbox::read_into;
pub use link::{Ending, FarEnd, Link, LinkEvent, Reader, Writer, signal_of};
pub use outbox::Outbox;
