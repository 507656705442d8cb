//! `install` and `uninstall`, on hosts' files in a scratch home.

mod configs;
mod entry;
mod import;
mod undo;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::config::{read, servers};
use crate::support::*;

const CURSOR: &str = "home/.cursor/mcp.json";
const IMPORT: [&str; 3] = ["install", "--import", "--yes"];

fn write_servers(sandbox: &Sandbox, file: &str, entries: Value) -> PathBuf {
    sandbox.write(file, format!("{:#}\n", json!({"mcpServers": entries})))
}

fn ids(file: impl AsRef<Path>) -> Vec<String> {
    servers(file).as_object().unwrap().keys().cloned().collect()
}

/// Launches the `mux` entry as Cursor would: from the home folder, with only its own variables.
fn launch(sandbox: &Sandbox, file: &Path) -> Host {
    let entry = &servers(file)["mux"];
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut command = sandbox.command(text(&entry["command"]));
    command
        .args(entry["args"].as_array().unwrap().iter().map(text))
        .env_remove("TRUNKLINE_HOME")
        .envs(
            entry["env"]
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, value)| (name, text(value))),
        )
        .current_dir(sandbox.path("home"));
    Host::spawn(&mut command, Era::Legacy).initialized()
}

fn claude_desktop() -> String {
    let folder = match std::env::consts::OS {
        "macos" => "Library/Application Support",
        "windows" => "AppData/Roaming",
        _ => ".config",
    };
    format!("home/{folder}/Claude/claude_desktop_config.json")
}
