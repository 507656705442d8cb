//! `doctor` and `status`. Each diagnosis is a snapshot of what is printed for a server that really
//! fails that way; `INSTA_UPDATE=always cargo test doctor` rewrites the snapshots.

mod command;
mod config;
mod cost;
mod lists;
mod normalized_output;
mod program;
#[cfg(unix)]
mod progress;
mod remote;
mod startup;
mod status;
mod withheld;

pub use normalized_output::{script, short_path};
