//! Checks docs/config.schema.json, the manual and the examples against the loader.

use std::collections::BTreeSet;
use std::path::Path;

use super::*;
use crate::config::parse::keys::{AUTH_ALIASES, AUTH_KEYS, SERVER_ALIASES, SERVER_KEYS};
use crate::config::parse::settings::{REDACT_KEYS, SETTING_KEYS, TRANSCRIPT_KEYS};

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn schema() -> Value {
    let text = std::fs::read_to_string(in_project("docs/config.schema.json"));
    text.unwrap().parse().unwrap()
}

/// Each definition of the schema, with the keys that the loader reads there.
fn definitions() -> [(&'static str, BTreeSet<&'static str>); 5] {
    let with = |keys: &[&'static str], aliases: &[(&'static str, &str)]| {
        keys.iter()
            .copied()
            .chain(aliases.iter().map(|(alias, _)| *alias))
            .collect()
    };
    [
        ("server", with(&SERVER_KEYS, &SERVER_ALIASES)),
        ("auth", with(&AUTH_KEYS, &AUTH_ALIASES)),
        ("settings", with(&SETTING_KEYS, &[])),
        ("transcript", with(&TRANSCRIPT_KEYS, &[])),
        ("redact", with(&REDACT_KEYS, &[])),
    ]
}

/// A config with this one key set, in an entry that reads it.
fn with_key(folder: &Folder, definition: &str, key: &str, value: &Value) -> Config {
    let url = "https://example.com";
    let root = match (definition, key) {
        ("settings", _) => json!({"trunkline": {key: value}}),
        ("transcript" | "redact", _) => json!({"trunkline": {definition: {key: value}}}),
        ("auth", _) => json!({"mcpServers": {"a": {"url": url, "auth": {key: value}}}}),
        (_, "dir") => json!({"mcpServers": {"geek-memo": {key: value}}}),
        (_, "url" | "headers" | "auth" | "type") => {
            json!({"mcpServers": {"a": {"url": url, key: value}}})
        }
        _ => json!({"mcpServers": {"a": {"command": "x", key: value}}}),
    };
    folder.read(root.to_string())
}

fn is_accepted(config: &Config) -> bool {
    let is_valid = |entry: &crate::config::Entry| !matches!(entry.state, EntryState::Invalid(_));
    config.problems.is_empty() && config.warnings.is_empty() && config.entries.iter().all(is_valid)
}

#[test]
fn the_schema_and_the_manual_have_every_key() {
    let manual = std::fs::read_to_string(in_project("docs/configuration.md")).unwrap();
    for (name, keys) in definitions() {
        let properties = schema()["definitions"][name]["properties"].take();
        let listed: BTreeSet<&str> = properties
            .as_object()
            .unwrap()
            .keys()
            .map(String::as_str)
            .collect();
        assert_eq!(listed, keys, "{name}");
        for key in keys {
            let is_there =
                manual.contains(&format!("`{key}`")) || manual.contains(&format!(".{key}`"));
            assert!(is_there, "docs/configuration.md lacks {key}");
        }
    }
}

#[test]
fn the_schemas_values_bounds_and_defaults_are_the_loaders() {
    let (schema, folder) = (schema(), Folder::new());
    folder.write(".env", "");
    for (name, _) in definitions() {
        let properties = schema["definitions"][name]["properties"]
            .as_object()
            .unwrap();
        for (key, rule) in properties
            .iter()
            .filter(|(_, rule)| rule.get("$ref").is_none())
        {
            let load = |value: &Value| with_key(&folder, name, key, value);
            let listed = ["examples", "enum"]
                .iter()
                .filter_map(|list| rule[list].as_array())
                .flatten();
            let single = ["default", "minimum", "maximum"]
                .iter()
                .filter_map(|word| rule.get(word));
            let allowed: Vec<&Value> = listed.chain(single).collect();
            assert!(!allowed.is_empty(), "{key} has no example");
            for value in allowed {
                assert!(is_accepted(&load(value)), "{key}: {value}");
            }
            let beyond = [("minimum", -1), ("maximum", 1)]
                .map(|(bound, step)| Some(json!(rule[bound].as_i64()? + step)));
            let unlisted = rule.get("enum").map(|_| json!("other"));
            for value in beyond
                .into_iter()
                .chain([unlisted, Some(json!([[]]))])
                .flatten()
            {
                assert!(!is_accepted(&load(&value)), "{key}: {value}");
            }
            if let Some(default) = rule.get("default") {
                let (stated, unstated) = (load(default), load(&Value::Null));
                assert_eq!(stated.settings, unstated.settings, "{key}");
                assert!(stated.servers().eq(unstated.servers()), "{key}");
            }
        }
    }
}

#[test]
fn the_example_configs_load_cleanly() {
    let examples = std::fs::read_dir(in_project("examples/configs")).unwrap();
    let examples: Vec<PathBuf> = examples.map(|file| file.unwrap().path()).collect();
    assert!(examples.len() >= 4);
    for file in examples
        .into_iter()
        .filter(|file| file.extension() != Some("env".as_ref()))
    {
        let mut config = Folder::new().load(vec![file]);
        // An example has no real key to give.
        (config.warnings).retain(|warning| !warning.contains("holds replace-me"));
        assert!(
            is_accepted(&config) && config.entries.len() > 1,
            "{config:#?}"
        );
    }
}
