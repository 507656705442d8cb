//! An entry of the gateway's config, rewritten for a host to launch by itself.

use std::path::Path;

use serde_json::{Map, Value};

use super::install_record::Move;
use crate::config::{self, Part};
use crate::files;
use crate::known_hosts::Host;

/// Keys that decide which tools the model gets. Losing one is worth a warning.
const FILTER_KEYS: [&str; 5] = ["enabledTools", "disabledTools", "rename", "expose", "pin"];
/// Keys that only tune the gateway.
const GATEWAY_KEYS: [&str; 6] = [
    "prefix",
    "lazy",
    "idleStopMs",
    "startTimeoutMs",
    "callTimeoutMs",
    "protocol",
];
/// Keys that a server may need in order to work, and that not every host documents.
const LAUNCH_KEYS: [&str; 3] = ["cwd", "envFile", "auth"];

pub struct Export {
    pub entry: Value,
    /// What the host cannot keep.
    pub warnings: Vec<String>,
}

impl Export {
    /// `import` is how the entry came from this host, if it did. `folder` is its config file's.
    /// An error says why it has to stay.
    pub fn new(
        host: &Host,
        written: &Value,
        import: Option<&Move>,
        folder: &Path,
    ) -> Result<Self, String> {
        let members = written.as_object().ok_or("it is not a valid entry")?;
        let ours = config::normalise(members, &mut Vec::new());
        let original = import.map_or(&Value::Null, |import| &import.from);
        let mut warnings = Vec::new();
        let entry = match import {
            Some(import) if import.to == *written => import.from.clone(),
            _ if ours.get("disabled") == Some(&true.into())
                && !host.supported_keys.contains(&"disabled") =>
            {
                return Err(format!("it is disabled, and {} would start it", host.title));
            }
            _ => translate(host, ours.clone(), import, folder, &mut warnings)?,
        };
        let is_lost = |key: &&&str| {
            let is_set = |value: &Value| {
                *value != false && (**key == "enabledTools" || *value != Value::Array(Vec::new()))
            };
            ours.get(**key).is_some_and(is_set) && !host.supported_keys.contains(key)
        };
        for key in FILTER_KEYS.iter().filter(is_lost) {
            warnings.push(format!("{} cannot keep \"{key}\": it will offer all of this server's tools, as the server names them", host.title));
        }
        for key in LAUNCH_KEYS.iter().filter(is_lost) {
            if entry.get(key).is_some() && original.get(key).is_none() {
                warnings.push(format!(
                    "{} may ignore \"{key}\"; check that the server still starts",
                    host.title
                ));
            }
        }
        Ok(Self { entry, warnings })
    }
}

fn translate(
    host: &Host,
    mut entry: Map<String, Value>,
    import: Option<&Move>,
    folder: &Path,
    warnings: &mut Vec<String>,
) -> Result<Value, String> {
    entry.retain(|key, _| {
        let key = key.as_str();
        host.supported_keys.contains(&key)
            || !(FILTER_KEYS.contains(&key) || GATEWAY_KEYS.contains(&key))
    });
    for key in ["cwd", "envFile"] {
        if let Some(Value::String(path)) = entry.get_mut(key)
            && config::is_relative(path)
        {
            *path = folder.join(&path).to_string_lossy().into_owned();
        }
    }
    if let Some(url) = entry.get("url").cloned() {
        let refusal = || format!("{}'s file cannot hold a remote server", host.title);
        let key = host.url_key.ok_or_else(refusal)?;
        if key != "url" {
            entry.shift_remove("url");
            entry.insert(key.into(), url);
        }
        if host.needs_type && entry.get("type").is_none_or(|kind| kind != "sse") {
            entry.insert("type".into(), "http".into());
        }
        if let Some(Value::Object(auth)) = entry.get_mut("auth") {
            for &(ours, theirs) in host.auth_keys {
                if let Some(value) = auth.shift_remove(ours) {
                    auth.insert(theirs.into(), value);
                }
            }
        }
    } else if !entry.contains_key("command") {
        return Err("it has no command or URL of its own".into());
    }
    let mut entry = Value::from(entry);
    for (key, value) in entry.as_object_mut().into_iter().flatten() {
        // What has not changed since the import goes back as the host had it.
        let unchanged = import.filter(|import| import.to[key] == *value);
        match unchanged.and_then(|import| import.from.get(key)) {
            Some(original) => *value = original.clone(),
            None => config::visit_strings(value, &mut |text| {
                *text = rewrite_variables(host, text, warnings)
            }),
        }
    }
    warnings.dedup();
    Ok(entry)
}

/// A variable is never replaced by its value, which could be a secret.
fn rewrite_variables(host: &Host, text: &str, warnings: &mut Vec<String>) -> String {
    let (title, home) = (host.title, files::expand_home("~".as_ref()));
    let rewrite = |part| match part {
        Part::Text(text) => text.to_owned(),
        Part::Home
        | Part::Variable {
            name: "userHome", ..
        } => home.to_string_lossy().into_owned(),
        Part::Variable { name, default } => {
            if !host.has_variables {
                warnings.push(format!(
                    "{title} does not expand variables: write the value of {name} into its file"
                ));
            } else if default.is_some() {
                warnings.push(format!(
                    "{title} has no defaults for variables: make sure that {name} is set"
                ));
            }
            let is_plain = !config::is_built_in(name) && !name.contains(':');
            format!("${{{}{name}}}", if is_plain { "env:" } else { "" })
        }
    };
    config::parts(text).into_iter().map(rewrite).collect()
}
