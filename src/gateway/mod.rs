//! One host's connection: routing, relays, subscriptions, a new config, and our own tools.
//!
//! All of it is one value, changed by short synchronous steps: a line from the host, a message
//! from a server, a change in a server's state, a timer.

mod calls;
mod greeting;
mod handle;
mod host;
mod input;
mod intake;
mod own_tools;
mod parking;
mod presence;
mod question_table;
mod questions;
mod relay;
mod reload;
mod replace;
mod replies;
mod requests;
mod roots;
mod roster;
mod route;
mod serve;
#[cfg(test)]
mod simulation;
mod snapshot;
mod subscriptions;
mod task_table;
mod tasks;
mod updates;
mod waiting;

use std::rc::Weak;

pub use handle::Handle;
pub use presence::running;
pub use serve::{connect, serve};
pub use snapshot::{ServerSnapshot, Snapshot};

use crate::catalog::Catalog;
use crate::config::Config;
use crate::diagnose::Diagnosis;
use crate::downstream::{Context, Offer, Start};

struct Gateway {
    handle: Weak<Handle>,
    context: Context,
    config: Config,
    /// Why the config files, as they are now, are not the ones in use.
    config_problems: Vec<Diagnosis>,
    start: Start,
    /// Set by the request that launches the servers.
    offer: Option<Offer>,
    startup: greeting::Startup,
    host: host::Host,
    catalog: Catalog,
    roster: roster::Roster,
    requests: requests::Requests,
    waiting: waiting::Waiting,
    calls: calls::Calls,
    questions: question_table::Questions,
    parking: parking::Parking,
    roots: roots::Roots,
    subscriptions: subscriptions::Subscriptions,
    tasks: task_table::Tasks,
    presence: presence::Presence,
}
