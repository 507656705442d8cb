//! From a file's text to entries and settings as they are written.

pub mod command_line;
pub mod confirm;
pub mod defaults;
pub mod env_file;
pub mod escape_lints;
pub mod fields;
pub mod keys;
pub mod layout;
pub mod link;
pub mod punctuation;
mod safeguards;
pub mod sandbox_block;
pub mod settings;
pub mod syntax;
pub mod template;
pub mod text;
