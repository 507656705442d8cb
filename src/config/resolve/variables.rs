//! Expands variables, and reports those that have no value.

use std::collections::BTreeSet;
use std::path::{MAIN_SEPARATOR_STR, Path};

use super::launch::invalid;
use super::{Values, unfilled};
use crate::config::parse::template::{Part, is_built_in, is_deferred, is_host_variable, parts};
use crate::config::{CommandLine, Deferred, Problem, SecretStore, check_secret_name};
use crate::files::is_same_variable;

pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

pub struct Variables<'a> {
    lookup: Lookup<'a>,
    workspace: Option<&'a Path>,
    /// From the entry's `envFile` and `env`. They come before the environment, as they do for the server.
    pub own: Values,
    /// Each value that went into the entry, and each default, by name.
    pub used: Vec<(String, String)>,
    /// The references that had no value, without their braces.
    missing: Vec<String>,
    /// Without it no secret is set.
    pub store: Option<SecretStore>,
    pub deferred: Deferred,
    /// The values of its secrets that are known without the keychain.
    pub stored: Vec<String>,
    /// The first fault in a `${secret:…}` or `${cmd:…}`.
    fault: Option<Problem>,
}

impl<'a> Variables<'a> {
    pub fn new(lookup: Lookup<'a>, workspace: Option<&'a Path>) -> Self {
        Self {
            lookup,
            workspace,
            own: Values::new(),
            used: Vec::new(),
            missing: Vec::new(),
            store: None,
            deferred: Deferred::default(),
            stored: Vec::new(),
            fault: None,
        }
    }

    /// On Windows each also replaces the same name in another case.
    pub fn define(&mut self, values: impl IntoIterator<Item = (String, String)>) {
        for (name, value) in values {
            self.own.retain(|own, _| !is_same_variable(own, &name));
            self.own.insert(name, value);
        }
    }

    /// A reference with no value stays as it is, and makes [`Self::check`] fail.
    pub fn expand(&mut self, text: &str) -> String {
        let expand = |part| match part {
            Part::Text(text) => text.to_owned(),
            Part::Home => self.resolve("userHome", None),
            Part::Variable { name, default } if is_deferred(name) => self.defer(name, default),
            Part::Variable { name, default } => self.resolve(name, default),
        };
        parts(text).into_iter().map(expand).collect()
    }

    fn defer(&mut self, name: &str, default: Option<&str>) -> String {
        let (kind, rest) = name.split_once(':').unwrap_or_default();
        let marker = match kind {
            "secret" => self.secret(rest, default),
            _ => (self.command_line(rest)).map(|line| self.deferred.add_program(line)),
        };
        marker.unwrap_or_else(|problem| {
            self.fault.get_or_insert(problem);
            format!("${{{name}}}")
        })
    }

    fn secret(&mut self, name: &str, default: Option<&str>) -> Result<String, Problem> {
        check_secret_name(name)?;
        self.used.extend(default.map(|it| (name.into(), it.into())));
        let listed = self.store.as_ref().map(|store| store.look_up(name));
        match (listed.transpose()?.flatten(), default) {
            (Some(listed), _) => {
                self.stored.extend(listed.value_in_file);
                Ok(self.deferred.add_secret(name, &listed.stamp))
            }
            (None, Some(default)) => Ok(self.expand(default)),
            (None, None) => Err(unset_secret(name)),
        }
    }

    /// It is split before it is expanded, so that a value stays inside its one argument.
    fn command_line(&mut self, text: &str) -> Result<CommandLine, Problem> {
        let refuse = |fault: &str, hint: &str| invalid(format!("a ${{cmd:…}} {fault}"), hint);
        let mut line = CommandLine::split(text, cfg!(windows)).ok_or_else(|| {
            let hint = "write it like ${cmd:gh auth token}";
            refuse("names no program, or leaves a quote open", hint)
        })?;
        let is_unquoted = |word: &&str| text.split_whitespace().any(|own| own == *word);
        if let Some(operator) = line.operator().filter(is_unquoted) {
            let hint = "put the line in a script, or write ${cmd:sh -c \"…\"}";
            return Err(refuse(
                &format!("has {operator}, but no shell runs it"),
                hint,
            ));
        }
        let is_from_outside = |part: &Part| matches!(part, Part::Variable { name, default } if !is_built_in(name) || default.is_some());
        if parts(&line.program).iter().any(is_from_outside) {
            let hint = "write the program's name or path; it may begin with ~";
            return Err(refuse("takes its program from a variable", hint));
        }
        let assigned = line.assignments.iter_mut().map(|(_, value)| value);
        for word in assigned.chain([&mut line.program]).chain(&mut line.args) {
            let is_nested =
                |part: &Part| matches!(part, Part::Variable { name, .. } if is_deferred(name));
            let is_written_inside = parts(word).iter().any(is_nested);
            if !is_written_inside {
                *word = self.expand(word);
            }
            if is_written_inside || self.deferred.is_in(word) {
                let hint = "put both steps in a script";
                return Err(refuse("holds a ${secret:…} or another ${cmd:…}", hint));
            }
        }
        Ok(line)
    }

    fn resolve(&mut self, name: &str, default: Option<&str>) -> String {
        let value = self.value(name);
        if !is_built_in(name) {
            let known = value.as_deref().into_iter().chain(default);
            let name = name.trim_start_matches("env:");
            self.used
                .extend(known.map(|value| (name.into(), value.into())));
        }
        match (value, default) {
            (Some(value), _) if !value.is_empty() || default.is_none() => value,
            (_, Some(default)) => self.expand(default),
            _ => {
                self.missing.push(name.to_owned());
                format!("${{{name}}}")
            }
        }
    }

    fn value(&self, name: &str) -> Option<String> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        match name {
            "userHome" => std::env::home_dir().as_deref().map(text),
            "workspaceFolder" => self.workspace.map(text),
            "workspaceFolderBasename" => Some(text(self.workspace?.file_name()?.as_ref())),
            "pathSeparator" | "/" => Some(MAIN_SEPARATOR_STR.into()),
            _ if is_host_variable(name) => None,
            _ => {
                let name = name.strip_prefix("env:").unwrap_or(name);
                value_of(&self.own, name)
                    .cloned()
                    .or_else(|| (self.lookup)(name))
            }
        }
    }

    pub fn check(&self) -> Result<(), Problem> {
        self.fault.clone().map_or(Ok(()), Err)?;
        let missing = || self.missing.iter().map(String::as_str);
        if let Some(name) = missing().find(|name| is_host_variable(name)) {
            let cause = unfilled::readable(&format!("${{{name}}}"))
                + " is something that only the host can fill in";
            let hint = "use ${env:NAME} or an \"envFile\" instead, or keep this server in the host's own file";
            return Err(Problem::new("host-variable", cause, hint));
        }
        if let Some(name) = missing().find(|name| name.starts_with("workspaceFolder")) {
            let cause = format!("${{{name}}} is not set, because no project folder is open");
            let hint = "open a folder in the host, pass --workspace DIR, or give a default: ${workspaceFolder:-.}";
            return Err(Problem::new("no-workspace", cause, hint));
        }
        let names = BTreeSet::from_iter(missing().map(|name| name.trim_start_matches("env:")));
        let cause = match &Vec::from_iter(names)[..] {
            [] => return Ok(()),
            [name] => format!("the variable {name} is not set"),
            names => format!("the variables {} are not set", names.join(", ")),
        };
        let hint = "put NAME=value in a file and name that as \"envFile\", or export it in your shell's profile and restart the host; for the plain text ${…}, write $${…}";
        Err(Problem::new("unset-variable", cause, hint))
    }
}

pub fn unset_secret(name: &str) -> Problem {
    let hint = format!("run `trunkline secret set {name}`");
    Problem::new(
        "unset-secret",
        format!("${{secret:{name}}} is not set"),
        hint,
    )
}

pub fn value_of<'a>(values: &'a Values, name: &str) -> Option<&'a String> {
    let in_another_case = || values.iter().find(|(own, _)| is_same_variable(own, name));
    values.get(name).or_else(|| Some(in_another_case()?.1))
}
