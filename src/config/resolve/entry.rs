//! Resolves one entry: normalises its keys, expands its variables and checks its values.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::variables::Variables;
use super::{launch, login_shell_env, sandbox_keys, share_key, unfilled, watch_key};
use crate::config::parse::fields::Fields;
use crate::config::parse::keys::{SERVER_KEYS, normalise, passed_names};
use crate::config::parse::{confirm, env_file, escape_lints, template, text};
use crate::config::{
    Config, Entry, EntryState, Exposure, Launch, Merged, Object, Origin, Problem, Protocol,
    SecretStore, Server,
};

/// The entry's `envFile`, if it has one that can be named without the login shell.
pub fn env_file_of(written: &Value, origin: Origin) -> Option<PathBuf> {
    let inherited = |name: &str| origin.environment.text(name);
    let path = Variables::new(&inherited, origin.workspace).expand(written["envFile"].as_str()?);
    Some(origin.folder("envFile").join(path))
}

/// The variables that an entry takes from the gateway's environment, whether or not they are set.
pub fn inherited_variables(written: &Object, origin: Origin) -> BTreeSet<String> {
    let names = RefCell::new(BTreeSet::new());
    let lookup = |name: &str| {
        names.borrow_mut().insert(name.to_owned());
        Some(origin.environment.text(name).unwrap_or_default())
    };
    let mut entry = normalise(written, &mut Vec::new());
    // What is wrong with the entry is for the loader to report.
    let _ = expand(
        &mut entry,
        &mut Variables::new(&lookup, origin.workspace),
        origin,
        &mut Vec::new(),
    );
    names.take()
}

impl Config {
    /// [`Self::add`] for an entry with its defaults and overlays.
    pub fn add_merged(&mut self, id: &str, merged: &Merged, origin: Origin) -> &mut Entry {
        let (earlier, position) = (self.warnings.len(), self.entries.len());
        let entry = self.add(id, merged.written.clone(), merged.origin(origin));
        entry.file.take_if(|file| file.as_os_str().is_empty());
        match &mut entry.state {
            EntryState::Disabled => return &mut self.entries[position],
            EntryState::Usable(server) => {
                let patterns = &mut Arc::make_mut(server).exposure.default_patterns;
                patterns.clone_from(&merged.default_patterns);
            }
            EntryState::Invalid(problem) => name_the_place(problem, merged),
        }
        for warning in merged.warnings.iter().map(|text| format!("{id}: {text}")) {
            if !self.warnings[earlier..].contains(&warning) {
                self.warnings.push(warning);
            }
        }
        &mut self.entries[position]
    }

    /// Reads one entry and adds it, with its warnings and secrets.
    pub fn add(&mut self, id: &str, written: Value, origin: Origin) -> &mut Entry {
        let mut warnings = Vec::new();
        let members = written.as_object();
        let mut entry = members.map_or_else(Object::new, |keys| normalise(keys, &mut warnings));
        let is_disabled = Fields(&entry).flag("disabled") == Ok(Some(true));
        // A disabled entry is expanded only for its secrets, which is not worth a login shell.
        let lookup = |name: &str| match origin.environment.text(name) {
            None if !is_disabled => login_shell_env(origin.environment)?.get(name).cloned(),
            inherited => inherited,
        };
        let mut variables = Variables::new(&lookup, origin.workspace);
        variables.store = Some(SecretStore::new(origin.dirs, origin.environment));

        let lints = escape_lints::check(&entry, &mut warnings).and(unfilled::check_schemes(&entry));
        let expansion = expand(&mut entry, &mut variables, origin, &mut warnings);
        warnings.extend(unfilled::placeholders(&entry, &variables.own));
        let (fields, linger) = (Fields(&entry), self.settings.share_linger);
        let server = (check_shape(id, &written).and(lints).and(expansion))
            .and_then(|()| launch::read(id, fields, origin, &variables))
            .and_then(|launch| sandbox_keys::apply(launch, fields, origin, &mut warnings))
            .and_then(|launch| read_options(Server::new(id, launch), fields, origin))
            .map(|server| Server {
                deferred: variables.deferred,
                ..server
            })
            .and_then(|server| share_key::apply(server, (fields, origin), linger, &mut warnings))
            .map(|server| pass_variables(server, &written, origin, &mut variables.used));
        let state = match (fields.flag("disabled"), server) {
            (Ok(Some(true)), _) => EntryState::Disabled,
            (Ok(_), Ok(server)) => EntryState::Usable(Arc::new(server)),
            (_, Err(problem)) | (Err(problem), _) => EntryState::Invalid(problem),
        };

        if state != EntryState::Disabled {
            let located = |warning| format!("{id}: {warning}");
            self.warnings.extend(warnings.iter().map(located));
        }
        self.entries.push(Entry {
            id: id.to_owned(),
            prefix: fields.text("prefix").ok().flatten().map(str::to_owned),
            file: Some(origin.file.to_owned()),
            written,
            state,
        });
        self.secrets.add_stored(variables.stored);
        let variables = variables.used.into_iter().chain(variables.own);
        self.secrets.add(entry, variables);
        let added = self.entries.len() - 1;
        &mut self.entries[added]
    }
}

/// A server that inherits only the basics still gets the variables that its `env_vars` names.
fn pass_variables(
    mut server: Server,
    written: &Value,
    origin: Origin,
    used: &mut Vec<(String, String)>,
) -> Server {
    if let Launch::Command(command) = &mut server.launch
        && command.inherits_only_basics
    {
        for name in passed_names(written) {
            let is_declared = command.declares(name.as_ref());
            if let Some(value) = origin.environment.text(name).filter(|_| !is_declared) {
                used.push((name.to_owned(), value.clone()));
                command.env.insert(name.to_owned(), value);
            }
        }
    }
    server
}

/// For a bad value that is not in the entry itself, where the user would look for it.
fn name_the_place(problem: &mut Problem, merged: &Merged) {
    let mut elsewhere =
        (merged.keys.iter()).filter(|key| key.is_default || key.file != merged.file);
    let has_unset_variable = |key: &str| {
        let (value, mut words) = (
            merged.written[key].to_string(),
            problem.cause.split([' ', ',']),
        );
        problem.code == "unset-variable"
            && words.any(|name| {
                ["${", "${env:"]
                    .iter()
                    .any(|start| value.contains(&format!("{start}{name}}}")))
            })
    };
    let is_named = |key: &str| problem.cause.contains(&format!("\"{key}\""));
    if let Some(key) = elsewhere.find(|key| is_named(&key.name) || has_unset_variable(&key.name)) {
        let block = if key.is_default {
            "\"defaults\" in "
        } else {
            ""
        };
        problem.cause += &format!(" (see {block}{})", key.file.display());
    }
}

fn check_shape(id: &str, written: &Value) -> Result<(), Problem> {
    let cause = match written {
        _ if id.trim().is_empty() => "the entry has no name",
        Value::Object(_) => return Ok(()),
        _ => "the entry is not an object",
    };
    let hint = r#"write it like "NAME": {"command": "npx", "args": ["-y", "PACKAGE"]}"#;
    Err(launch::invalid(cause, hint))
}

/// Expands all that it can even when it fails, so that the entry's secrets are known.
fn expand(
    entry: &mut Object,
    variables: &mut Variables,
    origin: Origin,
    warnings: &mut Vec<String>,
) -> Result<(), Problem> {
    expand_key(entry, "envFile", variables);
    let env_file = (variables.check())
        .and_then(|()| variables.deferred.check_keys(entry))
        .and_then(|()| launch::path(Fields(entry), "envFile", origin))
        .and_then(|path| path.map_or(Ok(()), |path| read_env_file(&path, variables, warnings)));
    // READMEs use a variable of `env` in `args`, as in mcp-remote's `Authorization:${AUTH}`.
    expand_key(entry, "env", variables);
    let env = Fields(entry).pairs("env").unwrap_or_default();
    variables.define(env);
    // Other hosts' keys may hold variables of their own, which are no reason to fail.
    for key in SERVER_KEYS.iter().filter(|key| !key.starts_with("env")) {
        expand_key(entry, key, variables);
    }
    (env_file.and(variables.check())).and(variables.deferred.check_keys(entry))
}

fn expand_key(entry: &mut Object, key: &str, variables: &mut Variables) {
    if let Some(value) = entry.get_mut(key) {
        template::visit_strings(value, &mut |text| *text = variables.expand(text));
    }
}

fn read_env_file(
    path: &Path,
    variables: &mut Variables,
    warnings: &mut Vec<String>,
) -> Result<(), Problem> {
    let shown = path.display();
    let Some(text) = text::read_text(path)? else {
        let cause = format!("its \"envFile\" {shown} does not exist");
        let hint = "create it, with a NAME=value on each line; a relative path starts at the config file's folder";
        return Err(Problem::new("env-file-missing", cause, hint));
    };
    let file = env_file::parse(&text);
    let located = |warning| format!("{shown}: {warning}");
    warnings.extend(file.warnings.iter().map(located));
    variables.own = file.values;
    Ok(())
}

/// 0 turns it off. Below the least, a cut result would have no room for its notice.
fn read_result_cap(entry: Fields) -> Result<Option<usize>, Problem> {
    const KEY: &str = "maxResultBytes";
    match entry.number::<u64>(KEY, 0..=0) {
        Ok(_) => Ok(None),
        Err(_) => entry.number(KEY, 1000..=u32::MAX.into()),
    }
}

fn read_options(defaults: Server, entry: Fields, origin: Origin) -> Result<Server, Problem> {
    entry.text("prefix")?;
    let eras = [("legacy", Protocol::Legacy), ("modern", Protocol::Modern)];
    let unless_zero = |key| Ok(entry.duration(key, 0)?.filter(|wait| !wait.is_zero()));
    Ok(Server {
        protocol: entry.choice("protocol", &eras)?,
        lazy: entry.flag("lazy")?.unwrap_or_default(),
        idle_stop: unless_zero("idleStopMs")?,
        start_timeout: (entry.duration("startTimeoutMs", 1)?).unwrap_or(defaults.start_timeout),
        call_timeout: unless_zero("callTimeoutMs")?,
        watch: watch_key::read(entry, &defaults.launch, origin)?,
        exposure: Exposure {
            enabled_tools: entry.list("enabledTools")?,
            disabled_tools: entry.list("disabledTools")?.unwrap_or_default(),
            confirm: confirm::read(entry)?,
            read_only: entry.flag("readOnly")?.unwrap_or_default(),
            default_patterns: Vec::new(),
            rename: entry.pairs("rename")?.into_iter().collect(),
            search: entry.choice("expose", &[("search", true), ("list", false)])? == Some(true),
            always_listed_tools: entry.list("alwaysListedTools")?.unwrap_or_default(),
            pin: entry.flag("pin")?.unwrap_or_default(),
            max_result_bytes: read_result_cap(entry)?,
        },
        ..defaults
    })
}
