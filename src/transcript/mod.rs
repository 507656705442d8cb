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
mod reader;
mod record;
mod recorder;
mod store;
mod writer;

pub use batch::Peer;
pub use format::{Direction, Event, Header, VERSION, timestamp};
pub use logging::{LogGuard, start_logging};
pub use outline::outline;
pub use reader::Reader;
pub use record::{Record, parse_time};
pub use recorder::{Note, Recorder, Run};
pub use store::{StoredRun, stored_runs};
