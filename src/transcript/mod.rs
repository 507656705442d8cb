//! The record of a run: its format, writer and reader. docs/transcripts.md defines the format.
//!
//! `recorder` copies into the `queue`; a thread (`writer`) masks, encodes and appends to `parts`.

mod batch;
mod format;
mod logging;
mod outlet;
mod outline;
mod parts;
mod prune;
mod queue;
mod recorder;
mod store;
mod writer;

pub use batch::Peer;
pub use format::{Direction, Event, Header, VERSION, timestamp};
pub use logging::{LogGuard, start_logging};
pub use recorder::{Note, Recorder, Run};
