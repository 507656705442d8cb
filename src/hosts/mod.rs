//! The hosts' own config files: our entry in them, and moving servers in and out.

mod export;
mod gateway_entry;
mod git;
mod import;
mod known;
mod ledger;
mod start_folder;

pub use export::Export;
pub use gateway_entry::{GatewayEntry, Installed, installed};
pub use git::is_tracked;
pub use import::{Import, node_memo_folder};
pub use known::{Host, HostFile};
pub use ledger::{Ledger, Move};
pub use start_folder::depends_on_folder;
