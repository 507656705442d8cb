//! HTTP requests to one server, and what their responses mean. Knows nothing of sessions.

pub mod body;
pub mod budget;
pub mod endpoint;
pub mod error_response;
pub mod failure;
mod pool;
