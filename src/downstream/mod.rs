//! One server's life: connect, list, pending calls, restart.

mod chatter;
mod connection;
mod context;
mod handshake;
mod incoming;
mod lists;
mod memory;
pub mod probe;
mod request;
mod server;
mod subscriptions;
mod supervise;
mod task;

pub use connection::{Connection, Listener};
pub use context::{Context, Launcher};
pub use handshake::{Greeting, Offer, Step};
pub use request::Reply;
pub use server::{Owner, Server, Start, State};
pub use subscriptions::Topic;
pub use task::{Task, blocking};
