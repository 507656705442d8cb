//! The hosts' own config files: our entry in them, and moving servers in and out.

mod export;
mod gateway_entry;
mod git;
mod host_file;
mod import;
mod install_record;
pub mod own_path;
mod start_folder;

pub use export::Export;
pub use gateway_entry::{GatewayEntry, Installed, installed};
pub use git::is_tracked;
pub use host_file::HostFile;
pub use import::node_memo_folder;
pub use install_record::{InstallRecord, Move};
pub use start_folder::depends_on_folder;
