//! `doctor` and `status`. Each diagnosis is a snapshot of what is printed for a server that really
//! fails that way; `INSTA_UPDATE=always cargo test doctor` rewrites the snapshots.

mod command;
mod status;

// The snapshots hold Unix's paths and error messages.
#[cfg(unix)]
mod config;
#[cfg(unix)]
mod lists;
#[cfg(unix)]
mod normalized_output;
#[cfg(unix)]
mod program;
#[cfg(unix)]
mod remote;
#[cfg(unix)]
mod startup;

#[cfg(unix)]
pub use normalized_output::script;
