//! All that is known of each host, from its documentation: one row for each.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::diagnose::Diagnosis;

#[derive(Debug, PartialEq)]
pub struct Host {
    /// As `install` takes it.
    pub name: &'static str,
    pub title: &'static str,
    user_file: (Base, &'static str),
    project_file: Option<&'static str>,
    /// The key that holds its servers.
    pub section: &'static str,
    /// Whether its entries state their `type`.
    pub(super) needs_type: bool,
    /// Its key for a remote server's address, if its file can hold one.
    pub(super) url_key: Option<&'static str>,
    /// Our keys inside `auth`, each with the spelling that is written to its file.
    pub(super) auth_keys: &'static [(&'static str, &'static str)],
    /// The optional keys of ours that it acts on.
    pub(super) supported_keys: &'static [&'static str],
    pub tool_limit: Option<usize>,
    /// Whether it expands `${env:NAME}`.
    pub(super) has_variables: bool,
    /// Whether it starts even the user's own servers in the open folder.
    pub(super) starts_in_workspace: bool,
}

#[derive(Debug, PartialEq)]
enum Base {
    Home,
    /// ~/Library/Application Support, %APPDATA% or ~/.config.
    Applications,
}

/// Only Cursor documents an `auth` block, so the other hosts get its spelling too.
const CURSOR_AUTH_KEYS: &[(&str, &str)] =
    &[("clientId", "CLIENT_ID"), ("clientSecret", "CLIENT_SECRET")];

/// The first is the default.
static HOSTS: [Host; 4] = [
    Host {
        name: "cursor",
        title: "Cursor",
        user_file: (Base::Home, ".cursor/mcp.json"),
        project_file: Some(".cursor/mcp.json"),
        section: "mcpServers",
        needs_type: false,
        url_key: Some("url"),
        auth_keys: CURSOR_AUTH_KEYS,
        supported_keys: &["envFile", "auth"],
        tool_limit: None,
        has_variables: true,
        starts_in_workspace: false,
    },
    Host {
        name: "claude-desktop",
        title: "Claude Desktop",
        user_file: (Base::Applications, "Claude/claude_desktop_config.json"),
        project_file: None,
        section: "mcpServers",
        needs_type: false,
        url_key: None,
        auth_keys: CURSOR_AUTH_KEYS,
        supported_keys: &[],
        tool_limit: None,
        has_variables: false,
        starts_in_workspace: false,
    },
    Host {
        name: "vscode",
        title: "VS Code",
        user_file: (Base::Applications, "Code/User/mcp.json"),
        project_file: Some(".vscode/mcp.json"),
        section: "servers",
        needs_type: true,
        url_key: Some("url"),
        auth_keys: CURSOR_AUTH_KEYS,
        supported_keys: &["envFile", "cwd"],
        tool_limit: Some(128),
        has_variables: true,
        starts_in_workspace: true,
    },
    Host {
        name: "windsurf",
        title: "Windsurf",
        user_file: (Base::Home, ".codeium/windsurf/mcp_config.json"),
        project_file: None,
        section: "mcpServers",
        needs_type: false,
        url_key: Some("serverUrl"),
        auth_keys: CURSOR_AUTH_KEYS,
        supported_keys: &["disabledTools", "disabled"],
        tool_limit: Some(100),
        has_variables: true,
        starts_in_workspace: false,
    },
];

/// One host's file: the user's own, or a project's.
#[derive(Clone, Debug)]
pub struct HostFile {
    pub host: &'static Host,
    pub path: PathBuf,
    pub project: Option<PathBuf>,
}

impl Host {
    pub fn all() -> &'static [Self] {
        &HOSTS
    }

    pub fn by_default() -> &'static Self {
        &HOSTS[0]
    }

    /// `a, b or c`, for a command's help.
    pub fn choices() -> String {
        let [others @ .., last] = HOSTS.each_ref().map(|host| host.name);
        format!("{} or {last}", others.join(", "))
    }

    pub fn named(name: &str) -> Result<&'static Self, Diagnosis> {
        let fold = |name: &str| name.to_lowercase().replace(['-', '_', ' '], "");
        let host = HOSTS.iter().find(|host| fold(host.name) == fold(name));
        host.ok_or_else(|| {
            let names: Vec<&str> = HOSTS.iter().map(|host| host.name).collect();
            let hint = format!(
                "choose from {}; for any other host, `trunkline install --print` gives the entry to paste",
                names.join(", ")
            );
            Diagnosis::usage(format!("\"{name}\" is not a known host"), hint)
        })
    }

    pub fn file(&'static self, project: Option<&Path>) -> Result<HostFile, Diagnosis> {
        let (folder, relative) = match (project, self.project_file) {
            (Some(project), Some(relative)) => (project.to_owned(), relative),
            (None, _) => (self.user_file.0.folder()?, self.user_file.1),
            (Some(_), None) => {
                let cause = format!("{} has no config file for a project", self.title);
                return Err(Diagnosis::usage(cause, "leave out --project"));
            }
        };
        Ok(HostFile {
            host: self,
            path: folder.join(relative).components().collect(),
            project: project.map(Path::to_owned),
        })
    }
}

impl Base {
    fn folder(&self) -> Result<PathBuf, Diagnosis> {
        let base = etcetera::base_strategy::choose_native_strategy()
            .map_err(|_| Diagnosis::new("no-home", "no home folder is known", "set HOME"))?;
        Ok(match self {
            Self::Home => base.home_dir().to_owned(),
            Self::Applications if cfg!(target_os = "macos") => base.data_dir(),
            Self::Applications => base.config_dir(),
        })
    }
}

impl HostFile {
    /// Where the host starts this file's servers, and so the gateway.
    pub fn start_folder(&self, workspace: Option<&Path>) -> PathBuf {
        let workspace = workspace.filter(|_| self.host.starts_in_workspace);
        let folder = self.project.as_deref().or(workspace).map(Path::to_owned);
        folder.or_else(std::env::home_dir).unwrap_or_default()
    }
}
