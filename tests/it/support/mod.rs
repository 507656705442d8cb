//! The harness: a scratch home, test servers that misbehave on request, and a host that checks
//! every line that the gateway writes.
//!
//! ```ignore
//! let sandbox = Sandbox::new();
//! let server = sandbox.add("a", Spec::default()); // has the tools `echo` and `run`
//! let mut host = sandbox.host();
//! assert_eq!(host.echo("a_echo", "hi").text(), "hi");
//! assert!(host.run("a_run", [Step::stderr("boom"), Step::Exit(3)]).is_tool_error());
//! wait_for("a restart", || server.launches().len() == 2);
//! ```

mod builders;
mod calls;
mod failure_report;
mod host;
#[cfg(windows)]
mod job;
mod message;
mod pipes;
mod process;
mod protocol_checker;
mod sandbox;
mod server;
#[path = "../../server/spec.rs"]
mod spec;
#[cfg(unix)]
mod terminal;
mod tests;
mod wait;
#[cfg(windows)]
mod windows;

pub use host::Host;
#[cfg(windows)]
pub use job::Job;
pub use message::{Message, assert_mentions};
pub use process::*;
pub use sandbox::*;
pub use server::*;
pub use spec::*;
#[cfg(unix)]
pub use terminal::{run_on_terminal, terminal};
pub use wait::*;
#[cfg(windows)]
pub use windows::*;
