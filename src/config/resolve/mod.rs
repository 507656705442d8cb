//! From an entry as it is written to a server that can be launched.

pub mod entry;
mod launch;
#[cfg(unix)]
mod login_shell;
pub mod nesting;
pub mod variables;

#[cfg(unix)]
pub use login_shell::login_shell_env;

type Values = std::collections::BTreeMap<String, String>;

/// Windows gives every program the user's whole environment.
#[cfg(not(unix))]
pub fn login_shell_env(_: &crate::files::Environment) -> Option<&'static Values> {
    None
}
