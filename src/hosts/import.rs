//! A host's entry, rewritten so that it means the same in the gateway's config.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::host_file::HostFile;
use super::key_path::{self, is_set};
use super::start_folder::depends_on_folder;
use super::{references, sandbox_keys, watch_key};
use crate::config::{self, Command};
use crate::diagnose::Diagnosis;
use crate::known_hosts::{Format, Host, Quirk, Reference};

/// Notes, and approvals that the host will ask for again. Losing one is not worth a warning.
const HARMLESS_KEYS: [&str; 13] = [
    "alwaysAllow",
    "autoApprove",
    "default_tools_approval_mode",
    "trust",
    "required",
    "description",
    "name",
    "source",
    "version",
    "gallery",
    "fromGalleryId",
    "metadata",
    "comment",
];

pub struct Import {
    pub entry: Value,
    /// What will be different behind the gateway.
    pub warnings: Vec<String>,
}

impl HostFile {
    /// Rewrites one of this file's entries for the gateway's config. An error says why it has to stay.
    pub fn import(&self, written: &Value, workspace: Option<&Path>) -> Result<Import, Diagnosis> {
        let Some(members) = written.as_object() else {
            return Ok(Import {
                entry: written.clone(),
                warnings: Vec::new(),
            });
        };
        let mut entry = Value::from(config::flatten(members));
        check_host_only(self.host, &entry)?;
        let folder = self.start_folder(workspace);
        // The terminal and other hosts start the gateway in other folders than this host does.
        let needs_cwd = entry.get("cwd").is_none()
            && !self.follows_workspace()
            && depends_on_folder(&entry, &folder);
        let mut warnings = sandbox_keys::import(self, &mut entry);
        read_references(self.host, &mut entry)?;
        read_keys(&self.host.format, &mut entry);
        watch_key::import(self, &mut entry);
        warnings.extend(read_tools(self.host, &mut entry));
        if needs_cwd {
            entry["cwd"] = folder.to_string_lossy().into();
        }
        for key in ["cwd", "envFile"] {
            if let Some(path) = entry[key].as_str().filter(|path| config::is_relative(path)) {
                entry[key] = self.resolve_relative(path, &folder).into();
            }
        }
        warnings.extend(differences(self.host, &entry));
        Ok(Import { entry, warnings })
    }

    fn follows_workspace(&self) -> bool {
        self.host.files.starts_in_workspace && self.project.is_none()
    }

    /// We would take a relative path from our config's folder, which the host never did.
    fn resolve_relative(&self, relative: &str, start_folder: &Path) -> String {
        if self.follows_workspace() {
            return format!("${{workspaceFolder:-~}}/{relative}");
        }
        let usual = start_folder.join(relative);
        let beside = self.path.with_file_name(relative);
        let is_beside = !usual.exists() && beside.exists();
        let path = if is_beside { beside } else { usual };
        PathBuf::from_iter(&path).to_string_lossy().into_owned()
    }
}

fn check_host_only(host: &Host, entry: &Value) -> Result<(), Diagnosis> {
    let matters = |(key, harmless): &&(&str, &[&str])| {
        let matters = |value: &&Value| is_set(value) && !harmless.iter().any(|word| *value == word);
        key_path::select(entry, key).iter().any(matters)
    };
    let unsets = host.format.has(Quirk::NullUnsets)
        && key_path::select(entry, "env/*").contains(&&Value::Null);
    // A host that has no row may be a fork of any that has.
    let is_unknown = host == Host::other();
    let alike = Host::all()
        .iter()
        .filter(|known| is_unknown || *known == host);
    let what = match alike.flat_map(|known| known.format.host_only).find(matters) {
        Some((key, _)) => format!("\"{}\"", key.replace('/', ".")),
        None if unsets => "the null in \"env\"".to_owned(),
        None => return Ok(()),
    };
    let acts = if is_unknown { "may act" } else { "acts" };
    let cause = format!("{} {acts} on {what}, and the gateway cannot", host.title);
    let hint = "it goes on working there; to move it all the same, take that out and import again";
    Err(Diagnosis::new("host-only-key", cause, hint))
}

fn read_references(host: &Host, entry: &mut Value) -> Result<(), Diagnosis> {
    let misreads_braces = !host.format.references.contains(&Reference::Opencode)
        && entry.as_object().is_some_and(config::is_opencode_entry);
    let members = entry.as_object_mut().into_iter().flatten();
    for (key, value) in
        members.filter(|(key, _)| config::is_known_key(key) || key.starts_with("oauth"))
    {
        // A program or a folder that begins with a plain `~` never worked, but an argument may.
        let keeps_tilde = !host.format.has(Quirk::ExpandsHome)
            && key != "cwd"
            && !(key == "command" && value.is_string());
        let mut is_kept = true;
        config::visit_strings(
            value,
            &mut |text| match references::read(&host.format, key, text) {
                Some(ours) if misreads_braces && config::from_opencode(&ours) != ours => {
                    is_kept = false
                }
                Some(ours) if keeps_tilde && config::starts_at_home(&ours) => {
                    *text = ours.replacen('~', config::PLAIN_TILDE, 1)
                }
                Some(ours) => *text = ours,
                None => is_kept = false,
            },
        );
        if !is_kept {
            let cause = format!(
                "\"{key}\" has text that the gateway would expand in another way than {}",
                host.title
            );
            let hint =
                "it goes on working there; docs/configuration.md lists what the gateway expands";
            return Err(Diagnosis::new("host-only-key", cause, hint));
        }
    }
    Ok(())
}

/// Gives our spelling to the keys that our config does not read in the host's, or reads otherwise.
fn read_keys(format: &Format, entry: &mut Value) {
    let start = format
        .start_timeout
        .iter()
        .map(|timeout| ("startTimeoutMs", timeout));
    for (ours, timeout) in start.chain(
        format
            .call_timeout
            .iter()
            .map(|timeout| ("callTimeoutMs", timeout)),
    ) {
        if let Some(count) = key_path::number(entry, timeout.key).filter(|count| *count > 0.0) {
            key_path::take(entry, timeout.key);
            if entry.get(ours).is_none() {
                entry[ours] = ((count * timeout.unit_ms as f64).ceil() as u64).into();
            }
        }
    }
    let block = if entry["oauth"].is_object() {
        "oauth"
    } else {
        "auth"
    };
    for (ours, theirs) in format.keys {
        if let Some(name) = ours.strip_prefix("auth/")
            && !theirs.split('/').next().is_some_and(config::is_known_key)
            && let Some(value) = key_path::take(entry, theirs)
        {
            key_path::put(entry, &format!("{block}/{name}"), value);
        }
    }
    if let Some(path) = format.callback_path
        && let Some(port) = key_path::number(entry, "oauth/callbackPort")
        && entry["oauth"]["redirectUri"].is_null()
    {
        entry["oauth"]["redirectUri"] = format!("http://127.0.0.1:{port}{path}").into();
    }
    // Gemini CLI allows `name(arguments)`, and looks only at the name.
    let included = entry.get_mut("includeTools").into_iter();
    included.for_each(|names| {
        config::visit_strings(names, &mut |name| {
            name.truncate(name.find('(').unwrap_or(name.len()))
        })
    });
    if format.has(Quirk::FallsBackToSse) && entry["type"] == "http" {
        key_path::take(entry, "type");
    }
    if let Some(Value::String(path)) = entry
        .pointer_mut("/env/PATH")
        .filter(|_| format.has(Quirk::AppendsPath))
    {
        path.insert_str(
            0,
            if cfg!(windows) {
                "${env:PATH};"
            } else {
                "${env:PATH}:"
            },
        );
    }
}

/// A list in `tools` filters behind the gateway only if it did in the host. Returns a warning.
fn read_tools(host: &Host, entry: &mut Value) -> Option<String> {
    let is_empty = config::allow_list(&entry["tools"])?.is_empty();
    let tools = key_path::take(entry, "tools")?;
    if host.format.key("enabledTools") == Some("tools") {
        entry["enabledTools"] = tools;
        return None;
    }
    let title = host.title;
    (!is_empty).then(|| {
        format!("\"tools\" is left out, as {title} is not known to act on it; \"enabledTools\" chooses tools")
    })
}

fn differences(host: &Host, entry: &Value) -> Vec<String> {
    let Some(members) = entry.as_object() else {
        return Vec::new();
    };
    let mut from_loader = Vec::new();
    let ours = config::normalise(members, &mut from_loader);
    let is_lost = |(key, value): &(&String, &Value)| {
        let is_said = (from_loader.iter()).any(|said| said.starts_with(&format!("\"{key}\"")));
        let is_note =
            !key.starts_with(char::is_alphabetic) || HARMLESS_KEYS.contains(&key.as_str());
        is_set(value) && !is_note && !is_said && !config::is_known_key(key)
    };
    let lost = members.iter().filter(is_lost);
    let mut warnings =
        Vec::from_iter(lost.map(|(key, _)| format!("\"{key}\" has no effect behind the gateway")));
    let is_new = |key: &&str| {
        host.format.key(key).is_none()
            && ours
                .get(*key)
                .is_some_and(|list| is_set(list) || *key == "enabledTools")
    };
    if config::TOOL_FILTER_KEYS.iter().any(is_new) {
        warnings.push(format!(
            "the gateway applies its list of tools, which {} may have ignored",
            host.title
        ));
    }
    warnings
}

/// The folder of the memo.md beside a Node.js server's script.
pub fn node_memo_folder(command: &Command, start_folder: &Path) -> Option<PathBuf> {
    let cwd = command.cwd.as_deref().unwrap_or(start_folder);
    let endings = [".js", ".mjs", ".cjs", ".ts"];
    let is_script = |word: &&String| endings.iter().any(|ending| word.ends_with(ending));
    let script = cwd.join(command.args.iter().find(is_script)?);
    // The script may be in `dist` or `src`, below the memo.
    let mut folders = script.ancestors().skip(1).take(2);
    let folder = folders.find(|folder| folder.join("memo.md").is_file())?;
    Some(folder.components().collect())
}
