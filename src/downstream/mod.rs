//! One server's life: connect, list, pending calls, restart.

mod client_hello;
mod client_state;
mod connection;
mod context;
mod host_exit;
mod listener;
mod secret_values;
mod sharing;
mod supervisor;
#[cfg(test)]
pub mod testing;
mod withheld_variables;

pub use client_hello::ClientHello;
pub use client_state::{ClientState, Topic};
pub use connection::connect::{Connector, Step, connect, connect_over};
pub use connection::lists::{list_all, read_pages};
pub use connection::pending::parse_id;
pub use connection::subscriptions::{detach, set_log_level};
pub use connection::{Client, Connection, HOST_BACKLOG_BYTES, InitializeResult, Outcome, Reply};
pub use context::Context;
#[cfg(test)]
pub use context::System;
pub use listener::{Delivery, Listener, ListenerRef, Printed};
pub use secret_values::still_waiting;
#[cfg(test)]
pub use sharing::{Brokers, Request as ShareRequest};
pub use sharing::{LocalBrokers, differences};
pub use supervisor::{CachedState, Server, Spawner, Start, State, TaskGuard, prepare};
pub use withheld_variables::with_withheld_variables;
