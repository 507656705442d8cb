//! The config: reading it, expanding its variables and editing it.

mod model;
mod server;

pub use model::{
    Bodies, Config, Entry, EntryState, MEMO_ID, Problem, Settings, TranscriptSettings,
};
pub use server::{Auth, Command, Exposure, Launch, Protocol, Remote, RemoteKind, Server};
