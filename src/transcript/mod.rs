//! The record of a run: its format, writer and reader. docs/transcripts.md defines the format.

mod format;
mod outline;
mod read;
mod store;
mod write;

pub use format::{Direction, Event, Header, SHARED_MARK, VERSION, timestamp};
pub use outline::outline;
pub use read::reader::Reader;
pub use read::record::{Record, parse_time};
pub use store::{StoredRun, stored_runs};
pub use write::encoder::{Note, Peer};
pub use write::recorder::Recorder;
pub use write::rotation::Run;
