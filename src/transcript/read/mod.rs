//! Reads transcripts and exports, which may be damaged or still growing.

pub mod reader;
pub mod record;
