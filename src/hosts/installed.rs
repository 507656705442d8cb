//! The hosts' files that have our entry.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::gateway_entry::GatewayEntry;
use super::host_file::HostFile;
use super::install_record::InstallRecord;
use super::needs::Needs;
use super::rules::HostRules;
use super::spelling;
use crate::config::{self, Layers, Sources};
use crate::diagnose::Diagnosis;
use crate::files::{self, Dirs, Environment};
use crate::known_hosts::Host;

pub struct Installed {
    pub file: HostFile,
    /// Our program, also when another one launches it.
    pub command: String,
    /// Empty when it serves the user's own config.
    configs: Vec<PathBuf>,
    entry: Value,
}

impl Installed {
    pub fn at(file: HostFile, environment: &Environment) -> Option<Self> {
        let (_, entry) = GatewayEntry::find(&file.open().ok()?)?;
        let words = spelling::words(&entry);
        Some(Self {
            configs: GatewayEntry::configs(&entry, &file, environment),
            command: words.windows(2).find(|pair| pair[1] == "serve")?[0].clone(),
            file,
            entry,
        })
    }

    pub fn serves(&self, config: &Path, dirs: &Dirs) -> bool {
        let is_it = |file: &PathBuf| files::resolve(file) == files::resolve(config);
        self.configs(dirs).iter().any(is_it)
    }

    /// What its gateway reads.
    pub fn sources(&self, dirs: &Dirs, environment: &Environment) -> Sources {
        Sources {
            files: self.configs(dirs),
            workspace: self.file.project.clone(),
            environment: environment.clone(),
            only: GatewayEntry::only(&self.entry),
        }
    }

    /// What running `install` again would add for the servers that its configs have now.
    pub fn out_of_date(&self, dirs: &Dirs, environment: &Environment) -> Option<Diagnosis> {
        let sources = self.sources(dirs, environment);
        let lacking = Needs::of(&sources, dirs).apply(self.file.host, &mut self.entry.clone());
        (!lacking.is_empty()).then(|| {
            let cause = format!(
                "the gateway's entry in {} is out of date",
                self.file.host.title
            );
            let hint = format!("run `{}`", self.file.command("install", environment));
            let evidence = format!("{} lacks {}", self.file.path.display(), lacking.join(", "));
            Diagnosis::new("entry-out-of-date", cause, hint).with_evidence([evidence])
        })
    }

    /// The enabled servers that the host's file has beside our entry.
    pub fn left_in_host(&self, dirs: &Dirs, environment: &Environment) -> Option<Diagnosis> {
        let served = self.served(dirs, environment);
        let describe = |(id, _): (String, Value)| match served.contains(&id) {
            true => format!("{id} (also behind the gateway, so the host gets its tools twice)"),
            false => id,
        };
        let entries = self.file.open().ok()?.entries().into_iter();
        let left = entries
            .filter(|(id, entry)| !GatewayEntry::is(id, entry) && !config::is_disabled(entry));
        let left = Vec::from_iter(left.map(describe));
        (!left.is_empty()).then(|| {
            let (title, path) = (self.file.host.title, self.file.path.display());
            let cause = format!("{title} still runs servers itself, from {path}");
            let command = self.file.command("install", environment);
            let hint = format!(
                "they were not checked or counted here; `{command} --import` moves them behind the gateway, or says why one stays"
            );
            Diagnosis::new("left-in-host", cause, hint).with_evidence(left)
        })
    }

    /// The host's rules that name a server which it gets through this entry.
    pub fn missed_rules(
        &self,
        workspace: Option<&Path>,
        dirs: &Dirs,
        environment: &Environment,
    ) -> Vec<Diagnosis> {
        let rules = HostRules::load(&self.file, workspace, environment);
        (self.served(dirs, environment).iter())
            .filter_map(|id| rules.missed(id, self.file.host.title))
            .collect()
    }

    /// The ids of the enabled servers behind it.
    fn served(&self, dirs: &Dirs, environment: &Environment) -> Vec<String> {
        let sources = self.sources(dirs, environment);
        let layers = Layers::read(&sources.files);
        let served = (layers.ids()).filter(|id| sources.serves(id) && !layers.is_disabled(id));
        served.map(str::to_owned).collect()
    }

    fn configs(&self, dirs: &Dirs) -> Vec<PathBuf> {
        match self.configs.is_empty() {
            true => vec![dirs.config_file()],
            false => self.configs.clone(),
        }
    }
}

/// Our entries in the user's hosts, and in their files for this workspace.
pub fn installed(workspace: Option<&Path>, environment: &Environment) -> Vec<Installed> {
    let mut all = installed_anywhere(workspace, environment);
    all.retain(|entry| entry.file.project.is_none() || entry.file.project.as_deref() == workspace);
    all
}

/// The same, and those in the other projects that `install` was run in.
pub fn installed_anywhere(workspace: Option<&Path>, environment: &Environment) -> Vec<Installed> {
    // A record comes first, because it knows which of two hosts a shared file was set up for.
    let dirs = Dirs::locate(environment);
    let mut files = dirs.map_or(vec![], |dirs| InstallRecord::files(&dirs, environment));
    for project in [None].into_iter().chain(workspace.map(Some)) {
        files.extend(
            (Host::all().iter()).flat_map(|host| HostFile::all(host, project, environment)),
        );
    }
    let mut seen = BTreeSet::new();
    files.retain(|file| seen.insert(file.identity()));
    files
        .into_iter()
        .filter_map(|file| Installed::at(file, environment))
        .collect()
}
