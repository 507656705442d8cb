//! One generation of a server: its link, and the requests that it has yet to answer.

pub mod connect;
mod dispatch;
mod echo_filter;
mod handshake;
mod lifetime;
mod list_changes;
mod listen_streams;
pub mod lists;
mod output;
pub mod pending;
mod state;
pub mod subscriptions;
mod throttled_log;
mod unmatched;

pub use lifetime::{Client, HOST_BACKLOG_BYTES};
pub use pending::{Outcome, Reply};
pub use state::{Connection, InitializeResult, StopOnDrop};
