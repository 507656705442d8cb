//! From an entry as it is written to a server that can be launched.

pub mod entry;
mod launch;
pub mod login_shell;
pub mod nesting;
pub mod variables;
