//! One server's life: connect, list, pending calls, restart.

pub mod probe;
