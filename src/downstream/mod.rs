//! One server's life: connect, list, pending calls, restart.

mod chatter;
mod connection;
mod context;
mod echoes;
mod handshake;
mod incoming;
mod lifetime;
mod lists;
mod memory;
mod opening;
mod request;
mod server;
mod subscriptions;
mod supervise;
mod task;
mod upkeep;

pub use connection::{Connection, Listener};
pub use context::Context;
#[cfg(test)]
pub use context::Launcher;
pub use handshake::{Greeting, Offer};
pub use opening::Step;
pub use request::Reply;
pub use server::{Owner, Server, Start, State};
pub use subscriptions::Topic;
pub use task::Task;
