//! HTTP requests to one server, and what their responses mean. Holds no session state.

pub mod body;
mod budget;
mod cookies;
mod endpoint;
mod error_response;
pub mod failure;
mod pool;
mod utf8;

pub use body::{Cursor, Event, EventStream};
pub use budget::Payload;
pub use endpoint::Endpoint;
pub use error_response::{ErrorResponse, ExchangeError};
pub use failure::Failure;
