//! A shared server, reached through its broker on a Unix socket or a named pipe.
//!
//! A window has two streams to the broker. One carries JSON-RPC alone, as a child's stdin and
//! stdout do. The other carries the messages of `control.rs`, in place of stderr and the exit status.

mod client;
pub mod control;
mod endpoint;
mod link;
#[cfg(target_os = "linux")]
mod pipes;
#[cfg(unix)]
#[path = "unix.rs"]
mod socket;
#[cfg(windows)]
#[path = "windows.rs"]
mod socket;

pub use client::{describe_all, open, start_broker, stop_lingering};
pub use endpoint::{Elected, Endpoint};
pub use link::link;
#[cfg(windows)]
pub use socket::is_elevated;

use super::{Reader, Writer};

pub type Stream = (Reader, Writer);

/// A connection whose stream is ready once its client has spoken.
pub type Accepted = futures::future::LocalBoxFuture<'static, std::io::Result<Stream>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Carries {
    JsonRpc,
    Control,
}
