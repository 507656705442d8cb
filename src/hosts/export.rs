//! An entry of the gateway's config, rewritten for a host to launch by itself.

use std::path::Path;

use serde_json::{Value, json};

use super::host_file::HostFile;
use super::install_record::Move;
use super::key_path::{self, is_set};
use super::{references, sandbox_keys, spelling, watch_key};
use crate::config::CommandLine;
use crate::config::{
    self, BEARER_VARIABLE, HEADER_VARIABLES, Merged, PASSED_VARIABLES, Part, TOOL_FILTER_KEYS,
};
use crate::known_hosts::{Forwarding, Host, Inheritance, Quirk};

/// With the tool filters, the keys that decide which tools the model gets. Losing one is worth a warning.
const EXPOSURE_KEYS: [&str; 3] = ["rename", "expose", "pin"];

pub struct Export {
    pub entry: Value,
    /// What the host cannot keep.
    pub warnings: Vec<String>,
}

impl Export {
    /// `import` is how the entry came from this host, if it did. `folder` is its config file's.
    /// An error says why it has to stay.
    pub fn new(
        file: &HostFile,
        written: &Value,
        import: Option<&Move>,
        folder: &Path,
    ) -> Result<Self, String> {
        let host = file.host;
        check_no_deferred(written)?;
        let import = import.filter(|import| check_no_deferred(&import.from).is_ok());
        if let Some(import) = import.filter(|import| import.to == *written) {
            let warnings = lost_filters(host, &normalised(written)?);
            return Ok(Self {
                entry: import.from.clone(),
                warnings,
            });
        }
        let mut export = Self::translate(host, written, folder)?;
        if let Some(import) = import {
            export.restore(host, written, import, folder);
        }
        let lost = watch_key::export(file, &normalised(written)?, folder, &mut export.entry);
        export.warnings.extend(lost);
        if let Some((name, key)) = host.files.older_url_key
            && file.path.ends_with(name)
            && let Some(url) = key_path::take(&mut export.entry, "url")
        {
            export.entry[key] = url;
        }
        Ok(export)
    }

    /// The same with what the entry gets from the defaults and from later files.
    pub fn of_merged(
        file: &HostFile,
        own: &Value,
        merged: &Merged,
        import: Option<&Move>,
        folder: &Path,
    ) -> Result<Self, String> {
        let whole = merged.standalone();
        let mut export = Self::new(file, &whole, import, folder)?;
        let for_host = |written| Self::new(file, written, None, folder).map(|it| it.entry);
        // If the host can keep none of that, the entry still goes back as it came.
        if whole != *own && for_host(own) == for_host(&whole) {
            export.entry = Self::new(file, own, import, folder)?.entry;
        }
        for key in merged.default_keys() {
            let named = format!("\"{key}\"");
            for warning in &mut export.warnings {
                *warning = warning.replace(&named, &format!("the default {named}"));
            }
        }
        Ok(export)
    }

    /// What has not changed since the import goes back as the host had it.
    fn restore(&mut self, host: &Host, written: &Value, import: &Move, folder: &Path) {
        let original = import
            .from
            .as_object()
            .map(config::flatten)
            .unwrap_or_default();
        let Ok(then) = Self::translate(host, &import.to, folder) else {
            return;
        };
        for (key, value) in original {
            let is_hosts_own = !config::is_known_key(&key) || key == "tools" && value.is_object();
            if key == "tools"
                && value.is_array()
                && host.format.key("enabledTools") != Some("tools")
            {
                self.entry[&key] = value;
            } else if let Some(now) = written.get(&key).filter(|_| is_hosts_own) {
                self.entry[&key] = now.clone();
            } else if self
                .entry
                .get(&key)
                .is_some_and(|now| *now == then.entry[&key])
            {
                self.entry[&key] = value;
            }
        }
        let filters = normalised(written).map_or(vec![], |ours| lost_filters(host, &ours));
        (self.warnings)
            .retain(|warning| filters.contains(warning) || !then.warnings.contains(warning));
    }

    fn translate(host: &Host, written: &Value, folder: &Path) -> Result<Self, String> {
        let (format, mut ours) = (&host.format, normalised(written)?);
        let kind = config::fold(ours["type"].as_str().unwrap_or_default());
        let is_local = is_set(&ours["command"])
            && (!is_set(&ours["url"]) || matches!(&*kind, "stdio" | "local"));
        let mut export = Self {
            entry: json!({}),
            warnings: lost_filters(host, &ours),
        };
        if is_local {
            export.add_command(host, &mut ours, folder);
            sandbox_keys::export(host, &ours, &mut export.entry, &mut export.warnings);
        } else if is_set(&ours["url"]) {
            export.add_remote(host, &mut ours, kind == "sse")?;
        } else {
            return Err("it has no command or URL of its own".into());
        }
        if let Some(names) = written.get(PASSED_VARIABLES).and_then(Value::as_array) {
            (names.iter().filter(|_| is_local)).for_each(|name| export.pass_variable(host, name));
        }
        for key in TOOL_FILTER_KEYS {
            if let (Some(theirs), Some(names)) = (format.key(key), ours.get(key)) {
                export.put(host, theirs, names.clone());
            }
        }
        if config::is_disabled(written) {
            let refusal = || format!("it is disabled, and {} would start it", host.title);
            let key = format.key("disabled").ok_or_else(refusal)?;
            export.entry[key] = (key == "disabled").into();
        }
        let timeouts = [
            ("startTimeoutMs", format.start_timeout.first().copied()),
            ("callTimeoutMs", format.call_timeout),
        ];
        for (key, timeout) in timeouts {
            let timeout = timeout.filter(|timeout| is_local || !timeout.key.starts_with("env/"));
            if let (Some(timeout), Some(limit @ 1.0..)) = (timeout, key_path::number(&ours, key)) {
                spelling::put_timeout(&mut export.entry, timeout, limit);
            }
        }
        spelling::add_required_keys(format, &mut export.entry);
        export.warnings.dedup();
        Ok(export)
    }

    fn add_command(&mut self, host: &Host, ours: &mut Value, folder: &Path) {
        let mut words = spelling::words(ours);
        // Only the gateway splits a whole command line.
        if let [line] = &words[..]
            && line.trim().contains(' ')
            && !Path::new(&references::write(host, line, &mut Vec::new())).exists()
            && let Some(split) = CommandLine::split(line, cfg!(windows))
        {
            for (name, value) in split.assignments {
                key_path::put(ours, &format!("env/{name}"), value.into());
            }
            words = [vec![split.program], split.args].concat();
        }
        let written = words
            .iter()
            .map(|word| references::write(host, word, &mut self.warnings));
        self.entry = spelling::local(&host.format, written.collect());
        let mut env = ours["env"].as_object().cloned().unwrap_or_default();
        env.retain(|name, value| {
            let is_passed = host.format.forwarding == Forwarding::ByName
                && whole_variable(value, "") == Some(name);
            if is_passed {
                self.pass_variable(host, &json!(name));
            }
            !is_passed
        });
        if let Some(theirs) = host.format.key("env").filter(|_| !env.is_empty()) {
            self.put(host, theirs, env.into());
        }
        for key in ["cwd", "envFile"] {
            let path = match ours[key].as_str() {
                None | Some("") => continue,
                Some(path) if config::is_relative(path) => {
                    folder.join(path).to_string_lossy().into_owned()
                }
                Some(path) => path.to_owned(),
            };
            self.put_optional(host, key, path.into());
        }
    }

    fn add_remote(&mut self, host: &Host, ours: &mut Value, is_sse: bool) -> Result<(), String> {
        let (format, title) = (&host.format, host.title);
        let url_key = format
            .key("sseUrl")
            .filter(|_| is_sse)
            .or(format.key("url"));
        let url_key =
            url_key.ok_or_else(|| format!("{title}'s file cannot hold a remote server"))?;
        match (
            if is_sse {
                format.sse_type
            } else {
                format.http_type
            },
            format.key("type"),
        ) {
            (Some(""), _) => return Err(format!("{title} cannot reach an SSE server")),
            (Some(kind), Some(key)) => self.entry[key] = kind.into(),
            _ => {}
        }
        self.put(host, url_key, ours["url"].take());
        let mut headers = ours["headers"].as_object().cloned().unwrap_or_default();
        if format.forwarding == Forwarding::ByName {
            headers.retain(|header, value| {
                let bearer = whole_variable(value, "Bearer ")
                    .filter(|_| header.eq_ignore_ascii_case("authorization"));
                match (bearer, whole_variable(value, "")) {
                    (Some(name), _) => self.entry[BEARER_VARIABLE] = name.into(),
                    (_, Some(name)) => self.entry[HEADER_VARIABLES][header] = name.into(),
                    _ => return true,
                }
                false
            });
        }
        if !headers.is_empty() {
            self.put_optional(host, "headers", headers.into());
        }
        for (key, value) in ours["auth"].as_object().into_iter().flatten() {
            let value = match (key.as_str(), value) {
                ("scopes", scopes) => {
                    let line = spelling::words(&json!({"args": scopes})).join(" ");
                    match format.has(Quirk::ScopesAreText) {
                        true => line.into(),
                        false => line.split_whitespace().collect(),
                    }
                }
                _ => value.clone(),
            };
            self.put_optional(host, &format!("auth/{key}"), value);
        }
        Ok(())
    }

    /// Only a host that keeps variables back has to be asked for one.
    fn pass_variable(&mut self, host: &Host, name: &Value) {
        match (
            host.format.forwarding,
            name.as_str().or(name["name"].as_str()),
        ) {
            (Forwarding::ByName, _) => {
                let mut names = self.entry[PASSED_VARIABLES]
                    .as_array()
                    .cloned()
                    .unwrap_or_default();
                names.extend((!names.contains(name)).then(|| name.clone()));
                self.entry[PASSED_VARIABLES] = names.into();
            }
            (Forwarding::ByReference, Some(name)) if self.entry["env"].get(name).is_none() => {
                self.entry["env"][name] = format!("${{{name}}}").into();
            }
            _ => {}
        }
    }

    /// A key that a server may need in order to work, and that not every host has.
    fn put_optional(&mut self, host: &Host, key: &str, value: Value) {
        let (title, shown) = (host.title, key.replace('/', "."));
        let loss = match host.format.key(key) {
            Some(theirs) => return self.put(host, theirs, value),
            None if host.format.has(Quirk::RefusesUnknownKeys) => "cannot keep",
            None => {
                self.put(host, key, value);
                "may ignore"
            }
        };
        (self.warnings).push(format!(
            "{title} {loss} \"{shown}\"; check that the server still starts"
        ));
    }

    /// Hosts take only text in these places, where we also take numbers, booleans and `null`.
    fn put(&mut self, host: &Host, key: &str, value: Value) {
        let mut text = |value: &Value| {
            Some(Value::from(references::write(
                host,
                &config::scalar(value)?,
                &mut self.warnings,
            )))
        };
        let value = match &value {
            Value::Object(members) => (members.iter())
                .filter_map(|(name, value)| Some((name, text(value)?)))
                .collect(),
            Value::Array(items) => items.iter().filter_map(text).collect(),
            _ => text(&value).unwrap_or_default(),
        };
        if !value.is_null() {
            key_path::put(&mut self.entry, key, value);
        }
    }
}

/// Stored secrets have been filled in by now. A program is not run: its output was not meant for a
/// file, and may expire.
pub fn check_no_deferred(written: &Value) -> Result<(), String> {
    let variables = config::deferred_variables(&config::normalised(written));
    match variables.first().map(|name| name.strip_prefix("secret:")) {
        None => Ok(()),
        Some(Some(name)) => Err(format!(
            "its secret {name} is not stored; `trunkline secret set {name}` stores it"
        )),
        Some(None) => Err("no host runs ${cmd:…}, and what that prints is not written to a file; to take the server along, first put a value, ${secret:NAME} or ${NAME} there with `trunkline set`".into()),
    }
}

fn normalised(written: &Value) -> Result<Value, String> {
    let members = written.as_object().ok_or("it is not a valid entry")?;
    Ok(config::normalise(members, &mut Vec::new()).into())
}

/// The variable's name, if the value is `before` and then one variable of the environment.
fn whole_variable<'v>(value: &'v Value, before: &str) -> Option<&'v str> {
    match config::parts(value.as_str()?.strip_prefix(before)?)[..] {
        [
            Part::Text(""),
            Part::Variable {
                name,
                default: None,
            },
            Part::Text(""),
        ] => {
            let name = name.strip_prefix("env:").unwrap_or(name);
            (config::is_name(name) && !config::is_built_in(name)).then_some(name)
        }
        _ => None,
    }
}

fn lost_filters(host: &Host, ours: &Value) -> Vec<String> {
    let title = host.title;
    let warning = |key: &str| {
        let value = ours
            .get(key)
            .filter(|value| is_set(value) || key == "enabledTools")?;
        match host.format.key(key) {
            None if key == "confirm" => Some(format!(
                "{title} cannot keep \"{key}\": only its own approvals will stand before a call"
            )),
            None => Some(format!(
                "{title} cannot keep \"{key}\": it will offer all of this server's tools, as the server names them"
            )),
            Some(theirs) => (value.to_string().contains(['*', '?'])).then(|| {
                format!("{title} takes no wildcards in \"{theirs}\": write each tool's name there")
            }),
        }
    };
    let is_capped = key_path::number(ours, "maxResultBytes").is_some_and(|cap| cap > 0.0);
    let cap = is_capped.then(|| {
        format!("{title} cannot keep \"maxResultBytes\": it will get this server's results whole")
    });
    TOOL_FILTER_KEYS
        .into_iter()
        .chain(EXPOSURE_KEYS)
        .filter_map(warning)
        .chain(cap)
        .chain(sandbox_keys::loss(host, ours))
        .chain(lost_isolation(host, ours))
        .collect()
}

fn lost_isolation(host: &Host, ours: &Value) -> Option<String> {
    let is_off =
        config::scalar(&ours["inheritEnv"]).is_some_and(|it| it.eq_ignore_ascii_case("false"));
    let gets_more = is_set(&ours["command"]) && host.client.inheritance != Inheritance::Basics;
    (is_off && gets_more).then(|| {
        format!(
            "{} cannot keep \"inheritEnv\": it will pass its own variables on to this server",
            host.title
        )
    })
}
