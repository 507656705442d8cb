//! Trunkline is one stdio MCP server that fronts many others.
//!
//! This library exists for the `trunkline` binary. Its Rust API is not a public interface and may
//! change in any release; the commands, flags, config keys and file formats are.

mod auth;
mod bench;
mod broker;
mod catalog;
mod cli;
mod config;
mod diagnose;
mod downstream;
mod files;
mod front;
mod gateway;
mod hosts;
mod known_hosts;
mod logging;
mod memo;
mod net;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod oracles;
mod probe;
mod protocol;
mod redact;
mod report;
mod transcript;
mod transport;
mod wire;

pub use cli::main;
