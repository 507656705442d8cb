//! `recorder` encodes into the `queue`; the `writer` thread masks, and appends to files.

mod appender;
mod batch;
pub mod encoder;
mod prune;
mod queue;
pub mod recorder;
pub mod rotation;
mod writer;
