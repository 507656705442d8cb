//! Where a host's file is on this machine.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use super::gateway_entry::GatewayEntry;
use crate::config::{Document, Problem, Sources};
use crate::diagnose::Diagnosis;
use crate::files::{self, Dirs, Environment};
use crate::known_hosts::{Base, Host};

/// One host's file: the user's own, a project's, or a project's part of the user's.
#[derive(Clone, Debug)]
pub struct HostFile {
    pub host: &'static Host,
    pub path: PathBuf,
    pub project: Option<PathBuf>,
}

impl HostFile {
    /// Of the places where the host looks, the one that is most in use.
    pub fn find(
        host: &'static Host,
        project: Option<&Path>,
        environment: &Environment,
    ) -> Result<Self, Diagnosis> {
        let usage = |(base, file): &(Base, Self)| {
            let document = file.open().ok();
            let exists = file.path.exists();
            [
                exists && matches!(base, Base::Package(_)),
                document.as_ref().and_then(GatewayEntry::find).is_some(),
                // A file that does not parse is reported, and not passed over.
                document.is_none_or(|document| !document.entries().is_empty()),
                exists,
                file.path.parent().is_some_and(Path::exists),
            ]
        };
        let places = Self::places(host, project, environment).into_iter();
        match (places.rev().max_by_key(usage), project) {
            (Some((_, file)), _) => Ok(file),
            (None, Some(_)) => {
                let cause = format!("{} has no config file for a project", host.title);
                Err(Diagnosis::usage(cause, "leave out --project"))
            }
            (None, None) => Err(Diagnosis::new(
                "no-home",
                "no home folder is known",
                "set HOME",
            )),
        }
    }

    /// Every place where the host looks, whether or not a file is there.
    pub fn all(
        host: &'static Host,
        project: Option<&Path>,
        environment: &Environment,
    ) -> Vec<Self> {
        let places = Self::places(host, project, environment).into_iter();
        places.map(|(_, file)| file).collect()
    }

    /// Whether this user has run the host, as far as its file or its folder tell.
    pub fn is_present(host: &'static Host, environment: &Environment) -> bool {
        let is_own =
            |folder: &Path| folder.exists() && Some(folder) != std::env::home_dir().as_deref();
        let is_there = |file: &Self| file.path.exists() || file.path.parent().is_some_and(is_own);
        Self::all(host, None, environment).iter().any(is_there)
    }

    fn places(
        host: &'static Host,
        project: Option<&Path>,
        environment: &Environment,
    ) -> Vec<(Base, Self)> {
        let place = |base, folder: &Path, relative| {
            let path = folder.join(relative).components().collect();
            (
                base,
                Self {
                    host,
                    path,
                    project: project.map(Path::to_owned),
                },
            )
        };
        if let Some(project) = project {
            let mut places = Vec::new();
            if host.files.projects_key.is_some() {
                places = Self::places(host, None, environment);
                places.retain_mut(|(_, file)| {
                    file.project = Some(project.to_owned());
                    file.open().is_ok_and(|part| !part.entries().is_empty())
                });
            }
            let files = host.files.project.iter();
            places.extend(files.map(|relative| place(Base::Home, project, relative)));
            return places;
        }
        let located = |(base, relative): &'static (Base, &str)| {
            Some(place(*base, &folder(*base, environment)?, relative))
        };
        let mut places = Vec::from_iter(host.files.user.iter().filter_map(located));
        if let Some(&(variable @ Base::Variable(_), _)) = places.first() {
            places.retain(|(base, _)| *base == variable);
        }
        places
    }

    pub fn open(&self) -> Result<Document, Problem> {
        let mut document = Document::open_for(Some(&self.host.files), &self.path)?;
        self.narrow(&mut document).map(|()| document)
    }

    /// Returns the backup's path, if an existing file was changed.
    pub fn edit(
        &self,
        dirs: &Dirs,
        mut change: impl FnMut(&mut Document) -> Result<(), Problem>,
    ) -> Result<Option<PathBuf>, Problem> {
        Document::edit_for(Some(&self.host.files), dirs, &self.path, |document| {
            self.narrow(document).and_then(|()| change(document))
        })
    }

    /// A path that no other file, and no other part of this one, has.
    pub fn identity(&self) -> PathBuf {
        match (self.part(), self.path.file_name()) {
            (Some((_, project)), Some(name)) => files::resolve(project).join(name),
            _ => files::resolve(&self.path),
        }
    }

    fn narrow(&self, document: &mut Document) -> Result<(), Problem> {
        (self.part()).map_or(Ok(()), |(key, project)| document.narrow(key, project))
    }

    /// The key and the folder, if this is a project's part of the user's own file.
    fn part(&self) -> Option<(&'static str, &Path)> {
        let is_users = (self.host.files.user.iter()).any(|(_, name)| self.path.ends_with(name));
        let key = self.host.files.projects_key.filter(|_| is_users)?;
        Some((key, self.project.as_deref()?))
    }

    /// Where the host starts this file's servers, and so the gateway.
    pub fn start_folder(&self, workspace: Option<&Path>) -> PathBuf {
        let workspace = workspace.filter(|_| self.host.files.starts_in_workspace);
        let folder = self.project.as_deref().or(workspace).map(Path::to_owned);
        folder.or_else(std::env::home_dir).unwrap_or_default()
    }

    /// The command line that runs `install` or `uninstall` on this file.
    pub fn command(&self, verb: &str, environment: &Environment) -> String {
        let path = self.path.to_string_lossy();
        let usual = Self::find(self.host, self.project.as_deref(), environment);
        let mut words = vec!["trunkline", verb, self.host.name];
        words.extend(self.project.as_ref().map(|_| "--project"));
        if !usual.is_ok_and(|usual| usual.path == self.path) {
            words.extend(["--file", &path]);
        }
        shell_words::join(words.into_iter().filter(|word| !word.is_empty()))
    }
}

/// Whether a host reads this file itself, wherever else it is used.
pub fn is_hosts_own(file: &Path, sources: &Sources) -> bool {
    let real = files::resolve(file);
    Host::all().iter().any(|host| {
        let mut users = HostFile::all(host, None, &sources.environment).into_iter();
        host.files.project.iter().any(|name| file.ends_with(name))
            || users.any(|own| files::resolve(&own.path) == real)
    })
}

fn folder(base: Base, environment: &Environment) -> Option<PathBuf> {
    let variable = |name| {
        let value = environment.get(name).filter(|value| !value.is_empty())?;
        std::path::absolute(files::expand_home(value.as_ref())).ok()
    };
    let native = || etcetera::base_strategy::choose_native_strategy().ok();
    match base {
        Base::Variable(name) => variable(name),
        Base::Home => Some(native()?.home_dir().to_owned()),
        Base::Applications if cfg!(target_os = "macos") => Some(native()?.data_dir()),
        Base::Config if cfg!(target_os = "macos") => Some(native()?.home_dir().join(".config")),
        Base::Applications | Base::Config => Some(native()?.config_dir()),
        Base::Package(start) => {
            let packages = std::fs::read_dir(variable("LOCALAPPDATA")?.join("Packages")).ok()?;
            let is_it =
                |found: &std::fs::DirEntry| found.file_name().to_string_lossy().starts_with(start);
            let package = packages
                .flatten()
                .filter(is_it)
                .map(|found| found.path())
                .min()?;
            Some(package.join("LocalCache").join("Roaming"))
        }
    }
}
