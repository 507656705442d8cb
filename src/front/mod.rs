//! How a host reaches a gateway.

pub mod stdio;
