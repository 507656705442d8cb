//! Shows, exports and replays transcripts.

pub mod export;
mod home;
pub mod replay;
pub mod runs;
pub mod show;
pub mod timeline;
