//! The one entry that launches the gateway.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::host_file::HostFile;
use super::own_path::own_path;
use crate::config::{self, Document, Part, Problem, Sources};
use crate::diagnose::Diagnosis;
use crate::files::{self, Dirs, Environment, HOME_VARIABLE};
use crate::known_hosts::Host;

/// Short, because Cursor drops a tool when this key and its name reach 60 characters.
const KEY: &str = "mux";
/// A host does not pass these on, and without them it would use other files than the terminal.
const FOLDER_VARIABLES: [&str; 5] = [
    HOME_VARIABLE,
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "XDG_CACHE_HOME",
];

pub struct GatewayEntry(Map<String, Value>);

impl GatewayEntry {
    /// `workspace` is for a project's entry; the user's own serves every folder.
    pub fn new(
        host: &Host,
        sources: &Sources,
        dirs: &Dirs,
        workspace: Option<&Path>,
    ) -> Result<Self, Diagnosis> {
        let text = |path: &Path| Value::from(path.to_string_lossy());
        let mut args = vec![json!("serve")];
        for file in &sources.files {
            args.extend(["--config".into(), text(file)]);
        }
        if let Some(folder) = workspace {
            args.extend(["--workspace".into(), text(folder)]);
        }
        let folders = FOLDER_VARIABLES.iter().filter_map(|name| {
            let folder = files::expand_home(sources.environment.get(name)?.as_ref());
            Some((name.to_string(), text(&std::path::absolute(folder).ok()?)))
        });
        let env = Map::from_iter(folders);
        let mut entry = Map::new();
        entry.extend(host.needs_type.then(|| ("type".into(), "stdio".into())));
        entry.insert("command".into(), text(&own_path(dirs)?));
        entry.insert("args".into(), args.into());
        entry.extend((!env.is_empty()).then(|| ("env".into(), env.into())));
        Ok(Self(entry))
    }

    /// A whole file that holds only this entry.
    pub fn snippet(&self, host: &Host) -> Value {
        json!({host.section: {KEY: self.0}})
    }

    /// Adds it, or brings an earlier one up to date and keeps what the user added to that.
    pub fn write(&self, host: &Host, document: &mut Document) -> Result<(), Problem> {
        let Some((id, old)) = Self::find(document) else {
            if document.get(KEY).is_some() {
                let file = document.path().display();
                let cause = format!("{file} already has another server named \"{KEY}\"");
                let hint = "rename that entry, then run this again";
                return Err(Problem::new("id-taken", cause, hint));
            }
            document.require_section(host.section)?;
            return document.set(KEY, &self.0.clone().into(), host.section);
        };
        for (key, value) in &self.0 {
            let mut value = value.clone();
            if let (Some(kept), Some(ours)) = (old[key].as_object(), value.as_object()) {
                value = kept.clone().into_iter().chain(ours.clone()).collect();
            }
            if let (Some(kept), Some(ours)) = (old[key].as_array(), value.as_array_mut())
                && !ours.iter().any(|word| word == "--workspace")
                && let Some(flag) = kept.windows(2).find(|pair| pair[0] == "--workspace")
            {
                ours.extend_from_slice(flag);
            }
            document.set_key(&id, key, Some(&value))?;
        }
        Ok(())
    }

    /// Our entry in a host's file, also one that was written by hand under another key.
    pub fn find(document: &Document) -> Option<(String, Value)> {
        let mut entries = document.entries();
        entries.sort_by_key(|(id, _)| id != KEY);
        entries.into_iter().find(|(id, entry)| Self::is(id, entry))
    }

    pub fn is(id: &str, entry: &Value) -> bool {
        // The binary may have had another name when the entry was written.
        let is_as_written =
            id == KEY && entry["args"][0] == "serve" && entry["args"][1] == "--config";
        is_as_written || config::serve_arguments(&words(entry)).is_some()
    }

    /// The files that an entry in `file` names with `--config`. A variable that only the host can
    /// fill in stays as it is.
    pub fn configs(entry: &Value, file: &HostFile, environment: &Environment) -> Vec<PathBuf> {
        let value = |name: &str| match name {
            "userHome" => std::env::home_dir(),
            "workspaceFolder" => file.project.clone(),
            "pathSeparator" | "/" => Some(std::path::MAIN_SEPARATOR_STR.into()),
            _ => environment
                .get(name.strip_prefix("env:")?)
                .map(PathBuf::from),
        };
        let expand = |part: Part| match part {
            Part::Text(text) => text.to_owned(),
            Part::Home => "~".to_owned(),
            Part::Variable { name, .. } => value(name).map_or_else(
                || format!("${{{name}}}"),
                |path| path.to_string_lossy().into_owned(),
            ),
        };
        let locate = |named: PathBuf| {
            let named = named.to_string_lossy();
            let expanded: String = config::parts(&named).into_iter().map(expand).collect();
            file.start_folder(None)
                .join(files::expand_home(expanded.as_ref()))
        };
        let named = config::config_arguments(&words(entry));
        named.into_iter().map(locate).collect()
    }
}

fn words(entry: &Value) -> Vec<String> {
    let args = entry["args"].as_array().into_iter().flatten();
    let words = [&entry["command"]].into_iter().chain(args);
    words
        .filter_map(|word| word.as_str().map(str::to_owned))
        .collect()
}

/// A host's file that has our entry.
pub struct Installed {
    pub host: &'static Host,
    pub file: PathBuf,
    pub is_project: bool,
    pub command: String,
    /// Empty when it serves the user's own config.
    pub configs: Vec<PathBuf>,
}

impl Installed {
    pub(super) fn at(file: HostFile, environment: &Environment) -> Option<Self> {
        let (_, entry) = GatewayEntry::find(&Document::open(&file.path).ok()?)?;
        Some(Self {
            host: file.host,
            is_project: file.project.is_some(),
            configs: GatewayEntry::configs(&entry, &file, environment),
            file: file.path,
            command: entry["command"].as_str()?.to_owned(),
        })
    }

    pub fn serves(&self, config: &Path, dirs: &Dirs) -> bool {
        let is_it = |file: &PathBuf| files::resolve(file) == files::resolve(config);
        match &self.configs[..] {
            [] => is_it(&dirs.config_file()),
            configs => configs.iter().any(is_it),
        }
    }
}

/// Our entries in the user's hosts, and in their files for this workspace.
pub fn installed(workspace: Option<&Path>, environment: &Environment) -> Vec<Installed> {
    let scopes = [None].into_iter().chain(workspace.map(Some));
    let files = scopes.flat_map(|project| Host::all().iter().map(move |host| host.file(project)));
    let at = |file| Installed::at(file, environment);
    files.flatten().filter_map(at).collect()
}
