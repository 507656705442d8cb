//! The host's side: its handshake, its open requests, and everything that is written to it.

mod answer;
mod batches;
mod handshake;
mod intake;
mod method;
mod requests;
mod results;
mod roots;
mod sink;
mod state;
mod subscriptions;

pub use answer::Answer;
pub use intake::Incoming;
pub use method::Method;
pub use requests::{Request, Stage};
pub use results::{discover_result, initialize_result, list_result};
pub use roots::Roots;
pub use state::Session;
pub use subscriptions::{Subscriber, Subscriptions};
