//! The keys of an entry: ours, other hosts' spellings of them, and near misses.

use serde_json::Value;

use super::fields::{Fields, fold};
use super::safeguards;
use super::template::{from_opencode, visit_strings};
use crate::config::Object;
use crate::files::is_same_variable;

pub const SERVER_KEYS: [&str; 31] = [
    "command",
    "args",
    "env",
    "envFile",
    "inheritEnv",
    "sandboxEnabled",
    "sandbox",
    "cwd",
    "share",
    "url",
    "headers",
    "auth",
    "type",
    "dir",
    "disabled",
    "prefix",
    "enabledTools",
    "disabledTools",
    "confirm",
    "readOnly",
    "alwaysListedTools",
    "maxResultBytes",
    "rename",
    "watch",
    "lazy",
    "idleStopMs",
    "startTimeoutMs",
    "callTimeoutMs",
    "protocol",
    "expose",
    "pin",
];

/// The keys that keep a tool from being called.
pub const TOOL_FILTER_KEYS: [&str; 4] = ["enabledTools", "disabledTools", "confirm", "readOnly"];

/// Another host's spelling, and ours.
pub const SERVER_ALIASES: [(&str, &str); 12] = [
    ("serverUrl", "url"),                // Windsurf
    ("httpUrl", "url"),                  // Gemini CLI
    ("includeTools", "enabledTools"),    // Gemini CLI
    ("excludeTools", "disabledTools"),   // Gemini CLI
    ("oauth", "auth"),                   // Gemini CLI, Claude Code
    ("transportType", "type"),           // Cline
    ("transport", "type"),               // many READMEs
    ("enabled_tools", "enabledTools"),   // Codex
    ("disabled_tools", "disabledTools"), // Codex
    ("http_headers", "headers"),         // Codex
    ("environment", "env"),              // OpenCode
    ("tools", "enabledTools"),           // Copilot
];

/// Codex's keys that hold the names of variables.
pub const PASSED_VARIABLES: &str = "env_vars";
pub const BEARER_VARIABLE: &str = "bearer_token_env_var";
pub const HEADER_VARIABLES: &str = "env_http_headers";

pub const AUTH_KEYS: [&str; 9] = [
    "clientId",
    "clientSecret",
    "scopes",
    "redirectUri",
    "callbackPort",
    "clientMetadataUrl",
    "issuer",
    "account",
    "allowPrivateAddresses",
];

/// Cursor's and Codex's spellings, and the one that OAuth itself uses.
pub const AUTH_ALIASES: [(&str, &str); 6] = [
    ("CLIENT_ID", "clientId"),
    ("CLIENT_SECRET", "clientSecret"),
    ("client_id", "clientId"),
    ("client_secret", "clientSecret"),
    ("scope", "scopes"),
    ("callback_port", "callbackPort"),
];

/// [`normalise`] with no warnings. Null for what is no object.
pub fn normalised(written: &Value) -> Value {
    let keys = |members| normalise(members, &mut Vec::new()).into();
    written.as_object().map_or(Value::Null, keys)
}

/// The entry with our spelling of each key. `null` counts as absent.
pub fn normalise(written: &Object, warnings: &mut Vec<String>) -> Object {
    let mut written = flatten(written);
    if is_opencode_entry(&written) {
        for value in written.values_mut() {
            visit_strings(value, &mut |text| *text = from_opencode(text));
        }
    }
    // Codex's `tools` holds approvals, and some READMEs describe their tools there.
    let is_prose = |name: &&str| name.contains(char::is_whitespace);
    match written.get("tools").and_then(allow_list) {
        Some(names) if names.is_empty() || names.iter().any(is_prose) => {
            warnings.push(
                "\"tools\" is ignored: it lists no tools' names; \"enabledTools\" chooses tools"
                    .into(),
            );
            written.shift_remove("tools");
        }
        Some(_) => {}
        None => drop(written.shift_remove("tools")),
    }
    // Not a slip for `env`: Codex's list of the variables to pass on, which `passed_names` reads.
    if written.get(PASSED_VARIABLES).is_some_and(Value::is_array) {
        written.shift_remove(PASSED_VARIABLES);
    }
    for (key, value) in written.iter().filter(|(_, value)| !value.is_null()) {
        if !is_known_key(key) && near_miss(key, &SERVER_KEYS).is_none() {
            warnings.extend(safeguards::warning(key, value));
        }
    }
    let mut entry = apply_aliases(&written, &SERVER_KEYS, &SERVER_ALIASES, warnings);
    add_header_variables(&mut entry);
    // VS Code's.
    if let Some(globs) = written.get("dev").and_then(|dev| dev.get("watch")) {
        entry.entry("watch").or_insert(globs.clone());
    }
    if entry.contains_key("url") && written.contains_key("httpUrl") {
        entry.entry("type").or_insert("http".into());
    }
    if entry.shift_remove("enabled") == Some(false.into()) {
        entry.insert("disabled".into(), true.into());
    }
    if let Some(Value::Object(auth)) = entry.get_mut("auth") {
        *auth = apply_aliases(auth, &AUTH_KEYS, &AUTH_ALIASES, warnings);
    }
    entry
}

/// The entry with the members of Cline's `transport` object, or of Zed's earlier `command` object,
/// as its own.
pub fn flatten(written: &Object) -> Object {
    let mut entry = Object::new();
    for (key, value) in written {
        match (key.as_str(), value) {
            ("transport", Value::Object(members)) => entry.extend(members.clone()),
            ("command", Value::Object(members)) if members.contains_key("path") => {
                let name = |key: &str| if key == "path" { "command" } else { key }.to_owned();
                entry.extend(
                    members
                        .iter()
                        .map(|(key, value)| (name(key), value.clone())),
                );
            }
            _ => drop(entry.entry(key).or_insert(value.clone())),
        }
    }
    entry
}

/// The names in `env_vars`. Codex lists each as a name, or as a table that has one.
pub fn passed_names(entry: &Value) -> impl Iterator<Item = &str> {
    let listed = entry[PASSED_VARIABLES].as_array().into_iter().flatten();
    listed.filter_map(|item| item.as_str().or(item["name"].as_str()))
}

/// Whether it is spelled as opencode does. In any other entry, `{env:NAME}` is plain text.
pub fn is_opencode_entry(entry: &Object) -> bool {
    let kind = entry.get("type").and_then(Value::as_str);
    entry.get("command").is_some_and(Value::is_array) || matches!(kind, Some("local" | "remote"))
}

/// What Copilot's `tools` allows. `["*"]` allows everything, so it is no filter.
pub fn allow_list(tools: &Value) -> Option<Vec<&str>> {
    let names = tools.as_array()?.iter();
    names
        .map(|tool| tool.as_str().filter(|name| *name != "*"))
        .collect()
}

/// Codex expands nothing, and names a header's variable in a key of its own.
fn add_header_variables(entry: &mut Object) {
    let mut headers = Object::new();
    if let Some(Value::String(name)) = entry.shift_remove(BEARER_VARIABLE) {
        headers.insert("Authorization".into(), format!("Bearer ${{{name}}}").into());
    }
    if let Some(Value::Object(named)) = entry.shift_remove(HEADER_VARIABLES) {
        let reference = |name: Value| format!("${{{}}}", name.as_str().unwrap_or_default());
        headers.extend(
            named
                .into_iter()
                .map(|(header, name)| (header, reference(name).into())),
        );
    }
    if !headers.is_empty()
        && let Value::Object(all) = entry.entry("headers").or_insert(Object::new().into())
    {
        all.extend(headers);
    }
}

/// Whether the gateway reads this key, in any spelling.
pub fn is_known_key(key: &str) -> bool {
    SERVER_KEYS.contains(&key)
        || SERVER_ALIASES.iter().any(|(alias, _)| *alias == key)
        || [
            "enabled",
            PASSED_VARIABLES,
            BEARER_VARIABLE,
            HEADER_VARIABLES,
        ]
        .contains(&key)
}

/// Our spelling of a key of an entry, or of its `auth`.
pub fn our_spelling(key: &str) -> &str {
    let mut aliases = SERVER_ALIASES.iter().chain(&AUTH_ALIASES);
    aliases
        .find(|(theirs, _)| *theirs == key)
        .map_or(key, |(_, ours)| ours)
}

/// Whether two names mean the same member of this key.
pub fn is_same_member(key: &str, one: &str, other: &str) -> bool {
    match key {
        "env" => is_same_variable(one, other),
        "headers" => one.eq_ignore_ascii_case(other),
        "auth" => our_spelling(one) == our_spelling(other),
        _ => one == other,
    }
}

/// The keys of `written` that stand for `ours`. It is an entry, or with a `parent` that key's value.
pub fn spellings_in<'a>(written: &'a Value, parent: &str, ours: &str) -> Vec<&'a str> {
    let stands_for_it = |(key, value): &(&String, &Value)| match (parent, key.as_str()) {
        ("", "tools") if allow_list(value).is_none_or(|names| names.is_empty()) => false,
        ("", "transport") if value.is_object() => false,
        ("", _) => our_spelling(key) == ours,
        _ => is_same_member(parent, key, ours),
    };
    let members = written.as_object().into_iter().flatten();
    members
        .filter(stands_for_it)
        .map(|(key, _)| key.as_str())
        .collect()
}

fn apply_aliases(
    written: &Object,
    keys: &[&'static str],
    aliases: &[(&str, &'static str)],
    warnings: &mut Vec<String>,
) -> Object {
    let mut ours = Object::new();
    for (key, value) in written.iter().filter(|(_, value)| !value.is_null()) {
        let alias = aliases.iter().find(|(theirs, _)| theirs == key);
        let name = alias.map_or(key.as_str(), |(_, name)| name);
        if !keys.contains(&name) {
            warnings.extend(near_miss(key, keys).map(|meant| ignored(key, meant)));
        }
        match (ours.get_mut(name), value) {
            (None, _) => drop(ours.insert(name.into(), value.clone())),
            // A tool that either list hides stays hidden.
            (Some(Value::Array(hidden)), Value::Array(more)) if name == "disabledTools" => {
                hidden.extend(more.iter().cloned());
            }
            (Some(earlier), _) if earlier == value => {}
            _ => warnings.push(format!(
                "\"{key}\" is ignored: an earlier key already sets \"{name}\""
            )),
        }
    }
    ours
}

pub fn ignored(key: &str, meant: &str) -> String {
    format!("\"{key}\" is ignored; did you mean \"{meant}\"?")
}

/// The known key that this unknown one was probably meant to be.
pub fn near_miss(key: &str, known: &[&'static str]) -> Option<&'static str> {
    let key = fold(key);
    // Common wrong names that are too far from our key for edit distance to find.
    let guess = match key.as_str() {
        "cmd" => Some("command"),
        "arguments" => Some("args"),
        "envvars" => Some("env"),
        "workingdirectory" | "workingdir" => Some("cwd"),
        "sandboxed" | "enablesandbox" | "usesandbox" => Some("sandboxEnabled"),
        "directory" => Some("dir"),
        "endpoint" | "baseurl" => Some("url"),
        _ => None,
    };
    let distance = |meant: &&'static str| {
        let folded = fold(meant);
        let allowed = if folded.len() > 8 { 2 } else { 1 };
        let could_be_near = key.len() <= folded.len() + 2;
        let distance = could_be_near.then(|| strsim::osa_distance(&key, &folded))?;
        (distance <= allowed).then_some((distance, *meant))
    };
    let nearest = || Some(known.iter().filter_map(distance).min()?.1);
    guess.filter(|meant| known.contains(meant)).or_else(nearest)
}

/// Whether a value says how to reach a server.
pub fn is_launchable(value: &Value) -> bool {
    let keys = ["command", "url", "serverUrl", "httpUrl"];
    let has_key = |value: &Value| keys.iter().any(|key| value.get(key).is_some());
    has_key(value) || has_key(&value["transport"])
}

pub fn is_disabled(written: &Value) -> bool {
    written.as_object().is_some_and(|entry| {
        Fields(&normalise(entry, &mut Vec::new())).flag("disabled") == Ok(Some(true))
    })
}
