//! The config: reading it, expanding its variables and editing it.

mod entry;
mod env_file;
mod fields;
mod keys;
mod launch;
mod layout;
mod load;
mod login_shell;
mod model;
mod nesting;
mod secrets;
mod server;
mod settings;
mod slips;
mod sources;
mod syntax;
mod text;
mod variables;
mod watch;

pub use load::load;
pub use login_shell::login_shell_env;
pub use model::{
    Bodies, Config, Entry, EntryState, MEMO_ID, Problem, Settings, TranscriptSettings,
};
pub use nesting::{NESTING_VARIABLE, nesting_value, refuse_nesting};
pub use server::{Auth, Command, Exposure, Launch, Protocol, Remote, RemoteKind, Server};
pub use sources::{Sources, find_workspace, project_file};
pub use watch::watch;

type Object = serde_json::Map<String, serde_json::Value>;
