//! The config through the real binary: what servers are given, and the commands that edit it.

mod add;
mod edits;
mod environment;
mod mistakes;
mod only;
mod projects;
mod set;

use std::path::Path;

pub fn read(file: impl AsRef<Path>) -> String {
    std::fs::read_to_string(file).unwrap()
}

/// The servers of a file with comments.
pub fn servers(file: impl AsRef<Path>) -> serde_json::Value {
    let parsed = jsonc_parser::cst::CstRootNode::parse(&read(file), &Default::default());
    let root = parsed.unwrap().to_serde_value().unwrap();
    root.get("servers").unwrap_or(&root["mcpServers"]).clone()
}

#[track_caller]
pub fn assert_says(output: &str, words: &[&str]) {
    for word in words {
        assert!(output.contains(word), "no {word:?} in:\n{output}");
    }
}
