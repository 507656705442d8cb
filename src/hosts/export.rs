//! An entry of the gateway's config, rewritten for a host to launch by itself.

use std::path::Path;

use serde_json::{Map, Value};

use super::known::Host;
use super::ledger::Move;
use crate::config::{self, Part};
use crate::files;

/// Keys that decide which tools the model gets. Losing one is worth a warning.
const FILTERS: [&str; 5] = ["enabledTools", "disabledTools", "rename", "expose", "pin"];
/// Keys that only tune the gateway.
const TUNING: [&str; 6] = [
    "prefix",
    "lazy",
    "idleStopMs",
    "startTimeoutMs",
    "callTimeoutMs",
    "protocol",
];
/// Keys that a server may need in order to work, and that not every host documents.
const NEEDS: [&str; 3] = ["cwd", "envFile", "auth"];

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
                && !host.honours.contains(&"disabled") =>
            {
                return Err(format!("it is disabled, and {} would start it", host.title));
            }
            _ => translate(host, ours.clone(), import, folder, &mut warnings)?,
        };
        let is_lost = |key: &&&str| {
            let is_set = |value: &Value| {
                *value != false && (**key == "enabledTools" || *value != Value::Array(Vec::new()))
            };
            ours.get(**key).is_some_and(is_set) && !host.honours.contains(key)
        };
        for key in FILTERS.iter().filter(is_lost) {
            warnings.push(format!("{} cannot keep \"{key}\": it will offer all of this server's tools, as the server names them", host.title));
        }
        for key in NEEDS.iter().filter(is_lost) {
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
        host.honours.contains(&key) || !(FILTERS.contains(&key) || TUNING.contains(&key))
    });
    for key in ["cwd", "envFile"] {
        if let Some(Value::String(path)) = entry
            .get_mut(key)
            .filter(|path| path.as_str().is_some_and(config::is_relative))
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
        respell_auth(&mut entry);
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
                *text = respell_variables(host, text, warnings)
            }),
        }
    }
    warnings.dedup();
    Ok(entry)
}

/// Cursor, the one host with an `auth` block, has its own spelling.
fn respell_auth(entry: &mut Map<String, Value>) {
    if let Some(Value::Object(auth)) = entry.get_mut("auth") {
        for (ours, theirs) in [("clientId", "CLIENT_ID"), ("clientSecret", "CLIENT_SECRET")] {
            if let Some(value) = auth.shift_remove(ours) {
                auth.insert(theirs.into(), value);
            }
        }
    }
}

/// A variable is never replaced by its value, which could be a secret.
fn respell_variables(host: &Host, text: &str, warnings: &mut Vec<String>) -> String {
    let home = || {
        files::expand_home("~".as_ref())
            .to_string_lossy()
            .into_owned()
    };
    let respell = |part| match part {
        Part::Text(text) => text.to_owned(),
        Part::Home
        | Part::Variable {
            name: "userHome", ..
        } => home(),
        Part::Variable { name, default } => {
            if !host.has_variables {
                warnings.push(format!(
                    "{} does not expand variables: write the value of {name} into its file",
                    host.title
                ));
            } else if default.is_some() {
                warnings.push(format!(
                    "{} has no defaults for variables: make sure that {name} is set",
                    host.title
                ));
            }
            let is_plain = !config::is_built_in(name) && !name.contains(':');
            format!("${{{}{name}}}", if is_plain { "env:" } else { "" })
        }
    };
    config::parts(text).into_iter().map(respell).collect()
}
