//! All that is known of each host: one row of one table.

mod client;

#[expect(unused_imports, reason = "the rows are about to use it")]
pub use client::{Client, Inheritance};
