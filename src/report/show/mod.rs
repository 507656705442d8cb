//! Selects, counts and describes a timeline's items.

pub mod describe;
pub mod filter;
pub mod stats;
