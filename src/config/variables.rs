//! Expands `${…}` and a leading `~`.

use std::collections::BTreeMap;
use std::path::{MAIN_SEPARATOR_STR, Path};

use super::{Problem, login_shell_env};

/// How deep defaults may nest, as in `${A:-${B:-c}}`.
const MAX_DEPTH: usize = 8;
/// Kinds of variable whose values only a host has.
const HOST_KINDS: [&str; 6] = [
    "input",
    "config",
    "command",
    "file",
    "secrets",
    "workspaceFolder",
];

pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn inherited(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

pub fn inherited_or_from_shell(name: &str) -> Option<String> {
    inherited(name).or_else(|| login_shell_env()?.get(name).cloned())
}

pub struct Variables<'a> {
    lookup: Lookup<'a>,
    workspace: Option<&'a Path>,
    /// From the entry's `envFile`. They come before the environment, as they do for the server.
    pub own: BTreeMap<String, String>,
    /// Each value that went into the entry, and each default, by name.
    pub used: Vec<(String, String)>,
    /// The references that had no value, without their braces.
    missing: Vec<String>,
}

/// What stands between `${` and `}`.
struct Reference<'t> {
    /// With its `env:`, if it has one.
    name: &'t str,
    default: Option<&'t str>,
    length: usize,
}

impl<'a> Variables<'a> {
    pub fn new(lookup: Lookup<'a>, workspace: Option<&'a Path>) -> Self {
        Self {
            lookup,
            workspace,
            own: BTreeMap::new(),
            used: Vec::new(),
            missing: Vec::new(),
        }
    }

    /// A reference with no value stays as it is, and makes [`Self::check`] fail.
    pub fn expand(&mut self, text: &str) -> String {
        let after_tilde = text.strip_prefix('~');
        let after_tilde =
            after_tilde.filter(|rest| rest.is_empty() || rest.starts_with(['/', '\\']));
        match (after_tilde, self.value("userHome")) {
            (Some(rest), Some(home)) => home + &self.substitute(rest, 0),
            _ => self.substitute(text, 0),
        }
    }

    fn substitute(&mut self, mut rest: &str, depth: usize) -> String {
        let mut expanded = String::new();
        while let Some((before, after)) = rest.split_once("${") {
            expanded.push_str(before);
            rest = after;
            if before.ends_with('$') {
                expanded.push('{');
            } else if let Some(reference) = Reference::at(after).filter(|_| depth < MAX_DEPTH) {
                rest = &after[reference.length..];
                expanded += &self.resolve(&reference, depth);
            } else {
                expanded.push_str("${");
            }
        }
        expanded + rest
    }

    fn resolve(&mut self, reference: &Reference, depth: usize) -> String {
        let name = reference.name;
        let value = self.value(name);
        if !is_built_in(name) {
            let known = value.as_deref().into_iter().chain(reference.default);
            let name = name.trim_start_matches("env:");
            self.used
                .extend(known.map(|value| (name.into(), value.into())));
        }
        match (value, reference.default) {
            (Some(value), default) if !value.is_empty() || default.is_none() => value,
            (_, Some(default)) => self.substitute(default, depth + 1),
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
            _ if is_hosts_own(name) => None,
            _ => {
                let name = name.strip_prefix("env:").unwrap_or(name);
                self.own.get(name).cloned().or_else(|| (self.lookup)(name))
            }
        }
    }

    pub fn check(&self) -> Result<(), Problem> {
        if let Some(name) = self.missing.iter().find(|name| is_hosts_own(name)) {
            return Err(Problem::new(
                "host-variable",
                format!("${{{name}}} is something that only the host can fill in"),
                "use ${env:NAME} or an \"envFile\" instead, or keep this server in the host's own file",
            ));
        }
        if let Some(name) = self
            .missing
            .iter()
            .find(|name| name.starts_with("workspaceFolder"))
        {
            return Err(Problem::new(
                "no-workspace",
                format!("${{{name}}} is not set, because no project folder is open"),
                "open a folder in the host, pass --workspace DIR, or give a default: ${workspaceFolder:-.}",
            ));
        }
        let mut names: Vec<&str> = (self.missing.iter())
            .map(|name| name.trim_start_matches("env:"))
            .collect();
        names.sort_unstable();
        names.dedup();
        let cause = match names[..] {
            [] => return Ok(()),
            [name] => format!("the variable {name} is not set"),
            _ => format!("the variables {} are not set", names.join(", ")),
        };
        let hint = "put NAME=value in a file and name that as \"envFile\", or export it in your shell's profile and restart the host; for the plain text ${…}, write $${…}";
        Err(Problem::new("unset-variable", cause, hint))
    }
}

impl<'t> Reference<'t> {
    /// The reference that `text`, which follows a `${`, starts with.
    fn at(text: &'t str) -> Option<Self> {
        let end = text.find(['}', '$']).unwrap_or(text.len());
        let (name, has_default) = match text[..end].split_once(":-") {
            Some((name, _)) => (name, true),
            None => (&text[..end], false),
        };
        if !(is_name(name.strip_prefix("env:").unwrap_or(name))
            || name == "/"
            || is_hosts_own(name))
        {
            return None;
        }
        let rest = &text[name.len()..];
        let close = if has_default { closing_brace(rest)? } else { 0 };
        rest[close..].starts_with('}').then(|| Self {
            name,
            default: has_default.then(|| &rest[2..close]),
            length: name.len() + close + 1,
        })
    }
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 0;
    for (offset, byte) in text.bytes().enumerate() {
        match byte {
            b'}' if open == 0 => return Some(offset),
            b'}' => open -= 1,
            // Giving up here keeps a text full of unclosed references linear.
            b'{' if open == 4 * MAX_DEPTH => return None,
            b'{' => open += 1,
            _ => {}
        }
    }
    None
}

/// Wider than a shell's names: Windows has `ProgramFiles(x86)`, and `${API-KEY}` is surely no text.
fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && (name.chars()).all(|letter| letter.is_alphanumeric() || "_-.()".contains(letter))
}

fn is_built_in(name: &str) -> bool {
    matches!(
        name,
        "userHome" | "workspaceFolder" | "workspaceFolderBasename" | "pathSeparator" | "/"
    )
}

fn is_hosts_own(name: &str) -> bool {
    (name.split_once(':')).is_some_and(|(kind, _)| HOST_KINDS.contains(&kind))
}
