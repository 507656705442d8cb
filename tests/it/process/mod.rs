//! The gateway as a process: its stdio, how it launches servers, and what it leaves behind.

mod completions;
#[cfg(unix)]
mod descriptors;
mod launch;
mod orphans;
mod sandboxing;
mod stdio;
#[cfg(target_os = "linux")]
mod watchdog;
