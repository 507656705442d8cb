//! `install` and `uninstall`, on hosts' files in a scratch home.

mod configs;
mod defaults;
mod entry;
mod files;
mod import;
mod meaning;
mod rules;
mod secrets;
mod several_hosts;
mod toml;
mod undo;
mod variables;
mod written_back;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::config::{read, servers};
use crate::support::*;

const CURSOR: &str = "home/.cursor/mcp.json";
const CODEX: &str = "home/.codex/config.toml";
const GEMINI: &str = "home/.gemini/settings.json";
const OPENCODE: &str = "home/.config/opencode/opencode.json";
const IMPORT: [&str; 3] = ["install", "--import", "--yes"];

fn write_servers(sandbox: &Sandbox, file: &str, entries: Value) -> PathBuf {
    sandbox.write(file, format!("{:#}\n", json!({"mcpServers": entries})))
}

fn ids(file: impl AsRef<Path>) -> Vec<String> {
    servers(file).as_object().unwrap().keys().cloned().collect()
}

/// Fails unless the file is strict JSON.
fn json_of(file: impl AsRef<Path>) -> Value {
    read(file).parse().unwrap()
}

/// The servers of any host's file.
fn servers_in(file: &Path, section: &str) -> Value {
    fn convert(item: &toml_edit::Item) -> Value {
        match (item.as_table_like(), item.as_array(), item.as_str()) {
            (Some(table), ..) => table
                .iter()
                .map(|(key, item)| (key, convert(item)))
                .collect(),
            (_, Some(items), _) => items.iter().map(|item| convert(&item.into())).collect(),
            (.., Some(text)) => text.into(),
            _ => item
                .as_bool()
                .map_or_else(|| item.as_integer().into(), Value::from),
        }
    }
    match file.extension().is_some_and(|kind| kind == "toml") {
        true => convert(
            read(file)
                .parse::<toml_edit::DocumentMut>()
                .unwrap()
                .as_item(),
        )[section]
            .take(),
        false => json_of(file)[section].take(),
    }
}

fn import_from(sandbox: &Sandbox, host: &str) -> String {
    sandbox
        .run(&[&IMPORT[..], &[host]].concat())
        .exits(0)
        .stderr
}

fn run_with(sandbox: &Sandbox, args: &[&str], variables: &[(&str, &str)]) -> CommandOutput {
    run_to_end(sandbox.trunkline(args).envs(variables.iter().copied()), "")
}

fn launch(sandbox: &Sandbox, file: &Path) -> Host {
    launch_entry(sandbox, &servers(file)["mux"])
}

/// Launches an entry as Cursor would: from the home folder, with only its own variables.
fn launch_entry(sandbox: &Sandbox, entry: &Value) -> Host {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let words: Vec<String> = match entry["command"].as_array() {
        Some(words) => words.iter().map(text).collect(),
        None => [&entry["command"]]
            .into_iter()
            .chain(entry["args"].as_array().unwrap())
            .map(text)
            .collect(),
    };
    let env = entry
        .get("env")
        .unwrap_or(&entry["environment"])
        .as_object()
        .unwrap();
    let mut command = sandbox.command(&words[0]);
    command
        .args(&words[1..])
        .env_remove("TRUNKLINE_HOME")
        .envs(env.iter().map(|(name, value)| (name, text(value))))
        .current_dir(sandbox.path("home"));
    Host::spawn(&mut command, Era::Legacy).initialized()
}

/// A file in the folder where this system's applications keep their settings.
fn in_applications(file: &str) -> String {
    let folder = match std::env::consts::OS {
        "macos" => "Library/Application Support",
        "windows" => "AppData/Roaming",
        _ => ".config",
    };
    format!("home/{folder}/{file}")
}

fn in_config(file: &str) -> String {
    format!(
        "home/{}/{file}",
        if cfg!(windows) {
            "AppData/Roaming"
        } else {
            ".config"
        }
    )
}

fn claude_desktop() -> String {
    in_applications("Claude/claude_desktop_config.json")
}

/// Each host with its user's file, its project's file and the key of its servers.
fn hosts() -> Vec<(&'static str, String, Option<&'static str>, &'static str)> {
    let (usual, home) = ("mcpServers", |file| format!("home/{file}"));
    let zed = if cfg!(windows) {
        "Zed/settings.json"
    } else {
        "zed/settings.json"
    };
    vec![
        ("cursor", CURSOR.into(), Some(".cursor/mcp.json"), usual),
        ("claude-desktop", claude_desktop(), None, usual),
        (
            "vscode",
            in_applications("Code/User/mcp.json"),
            Some(".vscode/mcp.json"),
            "servers",
        ),
        (
            "windsurf",
            in_config("devin/mcp_config.json"),
            Some(".devin/mcp_config.json"),
            usual,
        ),
        (
            "zed",
            in_config(zed),
            Some(".zed/settings.json"),
            "context_servers",
        ),
        (
            "trae",
            in_applications("Trae/User/mcp.json"),
            Some(".trae/mcp.json"),
            usual,
        ),
        (
            "claude-code",
            home(".claude.json"),
            Some(".mcp.json"),
            usual,
        ),
        (
            "codex",
            CODEX.into(),
            Some(".codex/config.toml"),
            "mcp_servers",
        ),
        (
            "gemini",
            GEMINI.into(),
            Some(".gemini/settings.json"),
            usual,
        ),
        (
            "qwen",
            home(".qwen/settings.json"),
            Some(".qwen/settings.json"),
            usual,
        ),
        ("opencode", OPENCODE.into(), Some("opencode.json"), "mcp"),
        (
            "copilot",
            home(".copilot/mcp-config.json"),
            Some(".mcp.json"),
            usual,
        ),
        (
            "cline",
            home(".cline/data/settings/cline_mcp_settings.json"),
            None,
            usual,
        ),
    ]
}

/// Writes a host's user file with these servers and other settings. Returns it and its section.
fn write_host(
    sandbox: &Sandbox,
    host: &str,
    entries: Value,
    settings: Value,
) -> (PathBuf, &'static str) {
    fn inline(value: &Value) -> String {
        let pair = |(key, value): (&String, _)| format!("{key} = {}", inline(value));
        match value {
            Value::Object(members) => format!(
                "{{ {} }}",
                Vec::from_iter(members.iter().map(pair)).join(", ")
            ),
            Value::Array(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(inline)).join(", "))
            }
            _ => value.to_string(),
        }
    }
    let (_, file, _, section) = hosts().into_iter().find(|row| row.0 == host).unwrap();
    let text = if file.ends_with(".toml") {
        let pair = |(id, entry): (&String, _)| format!("{id} = {}\n", inline(entry));
        format!(
            "[{section}]\n{}",
            String::from_iter(entries.as_object().unwrap().iter().map(pair))
        )
    } else {
        let mut root = settings;
        root[section] = merged(root.get(section).cloned().unwrap_or(json!({})), entries);
        format!("{root:#}\n")
    };
    (sandbox.write(&file, text), section)
}
