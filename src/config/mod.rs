//! Reads, expands and edits the config.
