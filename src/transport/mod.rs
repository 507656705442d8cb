//! Host stdio, child processes, in-process servers and HTTP: each yields the same kind of link.

pub mod child;
pub mod http;
mod link;
pub mod stdio;

pub use link::{Ending, FarEnd, Link, LinkEvent, Reader, Writer};
