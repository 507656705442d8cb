//! What differs from one host to the next, as their documentation has it.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::diagnose::Diagnosis;

#[derive(Debug, PartialEq)]
pub struct Host {
    /// As `install` takes it.
    pub name: &'static str,
    pub title: &'static str,
    pub tool_limit: Option<usize>,
    /// The key that holds its servers.
    pub section: &'static str,
    user_file: (Base, &'static str),
    project_file: Option<&'static str>,
    /// Whether it expands `${env:NAME}`.
    pub(super) has_variables: bool,
    /// Whether it starts even the user's own servers in the open folder.
    pub(super) starts_in_workspace: bool,
    /// Whether its entries state their `type`.
    pub(super) needs_type: bool,
    /// Its key for a remote server's address, if its file can hold one.
    pub(super) url_key: Option<&'static str>,
    /// The optional keys of ours that it acts on.
    pub(super) honours: &'static [&'static str],
}

#[derive(Debug, PartialEq)]
enum Base {
    Home,
    /// ~/Library/Application Support, %APPDATA% or ~/.config.
    Applications,
}

const CURSOR: Host = Host {
    name: "cursor",
    title: "Cursor",
    tool_limit: None,
    section: "mcpServers",
    user_file: (Base::Home, ".cursor/mcp.json"),
    project_file: Some(".cursor/mcp.json"),
    has_variables: true,
    starts_in_workspace: false,
    needs_type: false,
    url_key: Some("url"),
    honours: &["envFile", "auth"],
};

static HOSTS: [Host; 4] = [
    CURSOR,
    Host {
        name: "claude-desktop",
        title: "Claude Desktop",
        user_file: (Base::Applications, "Claude/claude_desktop_config.json"),
        project_file: None,
        has_variables: false,
        url_key: None,
        honours: &[],
        ..CURSOR
    },
    Host {
        name: "vscode",
        title: "VS Code",
        tool_limit: Some(128),
        section: "servers",
        user_file: (Base::Applications, "Code/User/mcp.json"),
        project_file: Some(".vscode/mcp.json"),
        starts_in_workspace: true,
        needs_type: true,
        honours: &["envFile", "cwd"],
        ..CURSOR
    },
    Host {
        name: "windsurf",
        title: "Windsurf",
        tool_limit: Some(100),
        user_file: (Base::Home, ".codeium/windsurf/mcp_config.json"),
        project_file: None,
        url_key: Some("serverUrl"),
        honours: &["disabledTools", "disabled"],
        ..CURSOR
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

    pub fn named(name: &str) -> Result<&'static Self, Diagnosis> {
        let fold = |name: &str| name.to_lowercase().replace(['-', '_', ' '], "");
        let host = HOSTS.iter().find(|host| fold(host.name) == fold(name));
        host.ok_or_else(|| {
            let names: Vec<&str> = HOSTS.iter().map(|host| host.name).collect();
            let hint = format!(
                "choose from {}; for any other host, `trunkline install --print` gives the entry to paste",
                names.join(", ")
            );
            Diagnosis::new("usage", format!("\"{name}\" is not a known host"), hint)
        })
    }

    pub fn file(&'static self, project: Option<&Path>) -> Result<HostFile, Diagnosis> {
        let (folder, relative) = match (project, self.project_file) {
            (Some(project), Some(relative)) => (project.to_owned(), relative),
            (None, _) => (self.user_file.0.folder()?, self.user_file.1),
            (Some(_), None) => {
                let cause = format!("{} has no config file for a project", self.title);
                return Err(Diagnosis::new("usage", cause, "leave out --project"));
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
