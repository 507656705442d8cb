//! A host's entry, rewritten so that it means the same in the gateway's config.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::host_file::HostFile;
use super::start_folder::depends_on_folder;
use crate::config::{self, Command};

impl HostFile {
    /// Rewrites one of this file's entries for the gateway's config.
    pub fn import(&self, written: &Value, workspace: Option<&Path>) -> Value {
        let mut entry = written.clone();
        if !entry.is_object() {
            return entry;
        }
        if !self.host.has_variables {
            config::visit_strings(&mut entry, &mut |text| *text = text.replace("${", "$${"));
        }
        let folder = self.start_folder(workspace);
        // The terminal and other hosts start the gateway in other folders than this host does.
        if entry.get("cwd").is_none()
            && !self.follows_workspace()
            && depends_on_folder(written, &folder)
        {
            entry["cwd"] = folder.to_string_lossy().into();
        }
        for key in ["cwd", "envFile"] {
            if let Some(path) = entry[key].as_str().filter(|path| config::is_relative(path)) {
                entry[key] = self.resolve_relative(path, &folder).into();
            }
        }
        entry
    }

    fn follows_workspace(&self) -> bool {
        self.host.starts_in_workspace && self.project.is_none()
    }

    /// We would take a relative path from our config's folder, which the host never did.
    fn resolve_relative(&self, relative: &str, start_folder: &Path) -> String {
        if self.follows_workspace() {
            return format!("${{workspaceFolder}}/{relative}");
        }
        let usual = start_folder.join(relative);
        let beside = self.path.with_file_name(relative);
        let is_beside = !usual.exists() && beside.exists();
        let path = if is_beside { beside } else { usual };
        PathBuf::from_iter(&path).to_string_lossy().into_owned()
    }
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
