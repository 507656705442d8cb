//! From an entry as it is written to a server that can be launched.

pub mod deferred;
pub mod entry;
mod launch;
#[cfg(unix)]
mod login_shell;
pub mod nesting;
pub mod sandbox_keys;
pub mod share_key;
#[cfg(windows)]
mod stored_environment;
mod unfilled;
pub mod variables;
mod watch_key;

#[cfg(unix)]
pub use login_shell::login_shell_env;
#[cfg(windows)]
pub use stored_environment::stored_environment as login_shell_env;

type Values = std::collections::BTreeMap<String, String>;
