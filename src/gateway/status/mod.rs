//! What `trunkline_status` and `trunkline status` show of a running gateway.

mod describe;
mod file;
mod publisher;
mod snapshot;
mod statistics;

pub use describe::Sources;
pub use file::running;
pub use publisher::StatusPublisher;
pub use snapshot::{ServerSnapshot, Snapshot};
