//! The parts of an entry that our own and an exported server have in common, as a host spells them.

use serde_json::{Value, json};

use super::key_path;
use crate::known_hosts::{Format, Quirk, Timeout};

/// An entry that runs these words.
pub fn local(format: &Format, mut words: Vec<String>) -> Value {
    if format.has(Quirk::NoSpaceInCommand)
        && words.first().is_some_and(|program| program.contains(' '))
    {
        // Without `call`, cmd would strip the first and the last quote of the line.
        let launcher: &[&str] = if cfg!(windows) {
            &["cmd", "/d", "/c", "call"]
        } else {
            &["/usr/bin/env"]
        };
        words.splice(..0, launcher.iter().map(|word| word.to_string()));
    }
    let mut entry = json!({});
    if let Some(kind) = format.stdio_type {
        entry["type"] = kind.into();
    }
    match &words[..] {
        _ if format.has(Quirk::CommandIsList) => entry["command"] = words.into(),
        [] => {}
        [program, args @ ..] => {
            entry["command"] = program.as_str().into();
            if !args.is_empty() {
                entry["args"] = args.into();
            }
        }
    }
    entry
}

pub fn add_required_keys(format: &Format, entry: &mut Value) {
    let required: Value = format.required.parse().unwrap_or_default();
    for (key, value) in required.as_object().into_iter().flatten() {
        if entry.get(key).is_none() && (key != "args" || entry.get("command").is_some()) {
            entry[key] = value.clone();
        }
    }
}

pub fn put_timeout(entry: &mut Value, timeout: Timeout, milliseconds: f64) {
    let count = (milliseconds / timeout.unit_ms as f64).ceil() as u64;
    let is_text = timeout.key.starts_with("env/");
    key_path::put(
        entry,
        timeout.key,
        if is_text {
            count.to_string().into()
        } else {
            count.into()
        },
    );
}

/// The program and its arguments, of an entry in any spelling.
pub fn words(entry: &Value) -> Vec<String> {
    let entry = Value::from(entry.as_object().map(crate::config::flatten));
    let listed = [&entry["command"], &entry["args"]]
        .into_iter()
        .flat_map(|value| {
            value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice)
        });
    listed.filter_map(crate::config::scalar).collect()
}
