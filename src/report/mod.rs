//! Shows, exports and replays transcripts.

pub mod describe;
pub mod export;
pub mod filter;
mod home;
mod hop;
pub mod item;
pub mod page;
pub mod replay;
pub mod runs;
pub mod script;
pub mod stand_in;
pub mod stats;
pub mod timeline;
