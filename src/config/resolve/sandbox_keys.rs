//! An entry's `sandboxEnabled` and `sandbox`. What would not hold as it is written stops the entry.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::launch::{self, invalid};
use crate::config::parse::fields::Fields;
use crate::config::parse::keys::near_miss;
use crate::config::parse::sandbox_block::{SANDBOX_FLAG, SANDBOX_KEY, SANDBOX_LISTS};
use crate::config::parse::template::is_relative;
use crate::config::{Launch, Object, Origin, OwnFiles, Problem, Sandbox};
use crate::files;

pub fn apply(
    mut launch: Launch,
    entry: Fields,
    origin: Origin,
    warnings: &mut Vec<String>,
) -> Result<Launch, Problem> {
    let only_defaults = (origin.keys.iter()).any(|key| key.name == SANDBOX_KEY && key.is_default);
    let has_rules = entry.0.get(SANDBOX_KEY).is_some_and(asks_for_something);
    match (entry.flag(SANDBOX_FLAG)?, &mut launch) {
        (Some(false), _) => {}
        (None, _) if !has_rules => {}
        (Some(true), Launch::Command(command)) => {
            let sandbox = read(entry, origin)?;
            warnings.extend(sandbox.allow_write.iter().filter_map(|it| missing(it)));
            command.sandbox = Some(Box::new(sandbox));
        }
        (None, Launch::Command(_)) if only_defaults => warnings.push(
            "it runs with no sandbox, so the default \"sandbox\" does not apply; set \"sandboxEnabled\" to true or false".into(),
        ),
        (None, Launch::Command(_)) => {
            let cause = "\"sandbox\" would do nothing without \"sandboxEnabled\"";
            let hint = "set \"sandboxEnabled\" to true, or to false to run it with no sandbox";
            return Err(invalid(cause, hint));
        }
        _ => {
            let cause = "only a server that has a \"command\" can be sandboxed";
            return Err(invalid(cause, "remove \"sandboxEnabled\" and \"sandbox\""));
        }
    }
    Ok(launch)
}

/// Linux opens a path by a mount, which needs an existing file.
fn missing(path: &Path) -> Option<String> {
    let is_missing = cfg!(target_os = "linux") && !Sandbox::is_glob(path) && !path.exists();
    let shown = path.display();
    is_missing.then(|| {
        format!("allowWrite has {shown}, which does not exist: create it, and restart the server")
    })
}

fn asks_for_something(value: &Value) -> bool {
    match value {
        Value::Object(members) => members.values().any(asks_for_something),
        other => !matches!(other, Value::Null | Value::Bool(false)),
    }
}

/// Whether a path of its sandbox starts at the workspace without saying so.
pub fn starts_at_workspace(written: &Value) -> bool {
    let lists = written[SANDBOX_KEY]["filesystem"].as_object().into_iter();
    let paths = (lists.flatten().filter_map(|(_, list)| list.as_array())).flatten();
    written["cwd"].is_null() && paths.filter_map(Value::as_str).any(is_relative)
}

fn read(entry: Fields, origin: Origin) -> Result<Sandbox, Problem> {
    let none = Object::new();
    let block = entry.object(SANDBOX_KEY)?.unwrap_or(Fields(&none));
    check_keys(block, "", &SANDBOX_LISTS.map(|(group, _)| group))?;
    let [filesystem, network] = SANDBOX_LISTS.map(|(name, lists)| {
        let group = block.object(name)?.unwrap_or(Fields(&none));
        check_keys(group, name, lists).map(|()| group)
    });
    let (filesystem, network) = (filesystem?, network?);
    let cwd = launch::path(entry, "cwd", origin)?;
    let paths = |key| -> Result<_, Problem> {
        let texts = filesystem.list(key)?.unwrap_or_default();
        let read = |text: &String| path(key, text, cwd.as_deref(), origin.workspace);
        texts.iter().map(read).collect()
    };
    let domains = |key| -> Result<_, Problem> {
        let texts = network.list(key)?.unwrap_or_default();
        texts.iter().map(|text| domain(key, text)).collect()
    };
    let dirs = origin.dirs;
    let config_files = origin.files.iter().cloned().chain([dirs.config_file()]);
    let env_file = launch::path(entry, "envFile", origin)?;
    Ok(Sandbox {
        allow_write: paths("allowWrite")?,
        deny_read: paths("denyRead")?,
        deny_write: paths("denyWrite")?,
        allowed_domains: domains("allowedDomains")?,
        denied_domains: domains("deniedDomains")?,
        own: OwnFiles {
            folders: dirs.roots(),
            config_files: config_files.flat_map(std::path::absolute).collect(),
            other_env_files: Vec::new(),
            read_only: dirs.kept_from_servers().chain(env_file).collect(),
            sandboxes: dirs.sandboxes(),
        },
    })
}

fn check_keys(object: Fields, group: &str, known: &[&'static str]) -> Result<(), Problem> {
    let Some(key) = object.0.keys().find(|key| !known.contains(&key.as_str())) else {
        return Ok(());
    };
    let place = format!("{group}.{key}");
    let cause = format!("\"sandbox\" has no rule {}", place.trim_start_matches('.'));
    let in_its_group = |(group, lists): (&str, &[&'static str])| {
        near_miss(key, lists).map(|list| format!("{group}.{list}"))
    };
    let meant = SANDBOX_LISTS.into_iter().find_map(in_its_group);
    let hint = match meant.or(near_miss(key, known).map(str::to_owned)) {
        Some(meant) => format!("did you mean {meant}?"),
        None => format!("the keys there are {}", known.join(", ")),
    };
    Err(invalid(cause, hint))
}

/// As in VS Code, a relative one starts where the server does.
fn path(
    key: &str,
    text: &str,
    cwd: Option<&Path>,
    workspace: Option<&Path>,
) -> Result<PathBuf, Problem> {
    let has_braces = (text.split('{').skip(1)).any(|rest| rest.contains(',') && rest.contains('}'));
    if text.is_empty() || text.starts_with(['!', '~']) || text.contains('\0') || has_braces {
        let cause = format!("in \"sandbox\", an item of {key} is no path");
        let hint = "write each like ~/.ssh or ${workspaceFolder}/**/*.pem, with no ! or {a,b}";
        return Err(invalid(cause, hint));
    }
    let path = match cwd.or(workspace) {
        Some(folder) => folder.join(text),
        None if Path::new(text).has_root() => text.into(),
        None => {
            let cause = format!("{key} has a relative path, and no project folder is open");
            let hint = "open a folder in the host, set \"cwd\", or give the whole path";
            return Err(Problem::new("no-workspace", cause, hint));
        }
    };
    let path = path
        .parent()
        .filter(|_| path.ends_with("**"))
        .unwrap_or(&path);
    // The sandbox follows no link that a server could have made, but this one the user opened.
    let inside = workspace.and_then(|folder| Some((folder, path.strip_prefix(folder).ok()?)));
    let real = inside.map(|(folder, rest)| files::resolve(folder).join(rest));
    Ok(real.as_deref().unwrap_or(path).components().collect())
}

fn domain(key: &str, text: &str) -> Result<String, Problem> {
    let all = (key == "deniedDomains" && text == "*").then(|| text.to_owned());
    all.or_else(|| Sandbox::domain_rule(text)).ok_or_else(|| {
        let cause = format!("in \"sandbox\", an item of {key} is no domain");
        let hint =
            "write each like example.com, *.example.com or localhost:3000, with no scheme or path";
        invalid(cause, hint)
    })
}
