//! What only a server from before 2026-07-28 needs: `initialize`, GET streams and session renewal.

mod handshake;
mod listen;
pub mod session_renewal;
