//! The config: reading it, expanding its variables and editing it.

mod edit;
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
mod template;
#[cfg(test)]
mod tests;
mod text;
mod variables;
mod watch;

pub use edit::{Document, parse_snippet};
pub use entry::Origin;
pub use keys::{is_disabled, normalise};
pub use layout::SECTION;
pub use load::{MAX_SERVERS, load, too_many_servers};
pub use login_shell::login_shell_env;
pub use model::{
    Bodies, Config, Entry, EntryState, MEMO_ID, Problem, Settings, TranscriptSettings,
};
pub use nesting::{
    NESTING_VARIABLE, config_arguments, nesting_value, refuse_nesting, serve_arguments,
};
pub use server::{Auth, Command, Exposure, Launch, Protocol, Remote, RemoteKind, Server};
pub use sources::{Sources, find_workspace, project_file};
pub use template::{Part, is_built_in, is_relative, parts, visit_strings};
pub use text::{MAX_FILE_BYTES, read_text};
#[cfg(any(test, feature = "fuzzing"))]
pub use variables::Variables;
pub use watch::watch;

type Object = serde_json::Map<String, serde_json::Value>;
