//! Where a host's file is on this machine.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::diagnose::Diagnosis;
use crate::known_hosts::{Base, Host};

/// One host's file: the user's own, or a project's.
#[derive(Clone, Debug)]
pub struct HostFile {
    pub host: &'static Host,
    pub path: PathBuf,
    pub project: Option<PathBuf>,
}

impl Host {
    /// For a command's help.
    pub fn choices() -> String {
        Vec::from_iter(installable().map(|host| host.name)).join(", ")
    }

    pub fn named(name: &str) -> Result<&'static Self, Diagnosis> {
        let fold = |name: &str| name.to_lowercase().replace(['-', '_', ' '], "");
        let host = installable().find(|host| fold(host.name) == fold(name));
        host.ok_or_else(|| {
            let names: Vec<&str> = installable().map(|host| host.name).collect();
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
            (None, _) => {
                let unknown = || Diagnosis::usage("its file is not known", "use --print");
                let (base, relative) = self.user_file.as_ref().ok_or_else(unknown)?;
                (base.folder()?, *relative)
            }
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

fn installable() -> impl Iterator<Item = &'static Host> {
    Host::all().iter().filter(|host| host.user_file.is_some())
}
