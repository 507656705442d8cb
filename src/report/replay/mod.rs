//! Replays a recording: as the client of a `live` server, or as a `mock_server`.

pub mod compare;
pub mod live;
pub mod mock_server;
mod policy;
pub mod recorded;
pub mod regression;
