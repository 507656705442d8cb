//! Edits hosts' own config files.
