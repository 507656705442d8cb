//! `trunkline.defaults`: which keys may stand there, and which entries take them.

use serde_json::Value;

use super::keys::{SERVER_KEYS, TOOL_FILTER_KEYS, near_miss, normalise, normalised};
use crate::config::{MEMO_ID, Object};

pub const DEFAULTS_KEY: &str = "defaults";

/// They say which server an entry is, or what its tools are called.
const ONE_SERVERS_KEYS: [&str; 7] = ["command", "args", "url", "type", "dir", "prefix", "rename"];

pub fn can_be_default(key: &str) -> bool {
    SERVER_KEYS.contains(&key) && !ONE_SERVERS_KEYS.contains(&key)
}

/// The defaults of a `trunkline` block, in our spelling. Each entry that takes a value checks it.
pub fn read(block: &Value, warnings: &mut Vec<String>) -> Object {
    let written = match &block[DEFAULTS_KEY] {
        Value::Object(written) => written,
        Value::Null => return Object::new(),
        _ => {
            let example = r#"as in {"lazy": true}"#;
            warnings.push(format!(
                "\"defaults\" is ignored: it must be an object, {example}"
            ));
            return Object::new();
        }
    };
    let mut found = Vec::new();
    let mut keys = normalise(written, &mut found);
    for key in keys.keys().filter(|key| !can_be_default(key)) {
        let why = match near_miss(key, &SERVER_KEYS) {
            Some(meant) if meant == key => "it belongs in one server's entry",
            _ => "it is no key of a server",
        };
        if !found
            .iter()
            .any(|said| said.starts_with(&format!("\"{key}\"")))
        {
            found.push(format!("\"{key}\" is ignored: {why}"));
        }
    }
    keys.retain(|key, _| can_be_default(key));
    warnings.extend(
        found
            .iter()
            .map(|warning| format!("in \"defaults\", {warning}")),
    );
    keys
}

/// What an entry launches.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Command,
    Remote,
    Memo,
}

impl Target {
    pub fn of(id: &str, written: &Value) -> Self {
        let entry = normalised(written);
        let has = |key| entry.get(key).is_some_and(|value| value != "");
        let is_stdio = matches!(entry["type"].as_str(), Some("stdio" | "local"));
        match (has("command"), has("url")) {
            (true, true) if is_stdio => Self::Command,
            (_, true) => Self::Remote,
            (false, false) if id == MEMO_ID => Self::Memo,
            _ => Self::Command,
        }
    }

    /// Whether the key does anything for such a server.
    pub fn uses(self, key: &str) -> bool {
        match key {
            "args" | "cwd" | "sandboxEnabled" | "sandbox" | "inheritEnv" | "share" => {
                self == Self::Command
            }
            "headers" | "auth" => self == Self::Remote,
            "dir" => self == Self::Memo,
            _ => true,
        }
    }

    pub fn takes_default(self, key: &str) -> bool {
        match self {
            // It has no process and little to list, but no safeguard may pass it by.
            Self::Memo => TOOL_FILTER_KEYS.contains(&key),
            // Its code is not among the files here, unless its own entry says so.
            Self::Remote if key == "watch" => false,
            _ => self.uses(key),
        }
    }
}
