//! Expands variables, and reports those that have no value.

use std::collections::BTreeSet;
use std::path::{MAIN_SEPARATOR_STR, Path};

use super::{Values, unfilled};
use crate::config::Problem;
use crate::config::parse::template::{Part, is_built_in, is_host_variable, parts};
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
}

impl<'a> Variables<'a> {
    pub fn new(lookup: Lookup<'a>, workspace: Option<&'a Path>) -> Self {
        Self {
            lookup,
            workspace,
            own: Values::new(),
            used: Vec::new(),
            missing: Vec::new(),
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
            Part::Variable { name, default } => self.resolve(name, default),
        };
        parts(text).into_iter().map(expand).collect()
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

pub fn value_of<'a>(values: &'a Values, name: &str) -> Option<&'a String> {
    let in_another_case = || values.iter().find(|(own, _)| is_same_variable(own, name));
    values.get(name).or_else(|| Some(in_another_case()?.1))
}
