//! The host's file that `install` or `uninstall` changes, and the user's consent to that.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::cli::{changes, literal_keys, output};
use crate::config::{self, Config, Document, Problem, Sources};
use crate::diagnose::Diagnosis;
use crate::files::{self, Dirs};
use crate::hosts::{self, GatewayEntry, HostFile, HostRules};
use crate::redact::Redactor;

use super::targets::HostArgs;

pub struct Installation {
    pub args: HostArgs,
    pub dirs: Dirs,
    pub sources: Sources,
    pub file: HostFile,
}

impl Installation {
    pub fn new(
        args: HostArgs,
        dirs: Dirs,
        sources: Sources,
        file: HostFile,
    ) -> Result<Self, Diagnosis> {
        let is_hosts = |ours: &PathBuf| files::resolve(ours) == files::resolve(&file.path);
        if sources.files.iter().any(is_hosts) {
            let path = file.path.display();
            let cause =
                format!("{path} is the host's own file, so it cannot also be the gateway's");
            let hint = "leave out --config: it names the file that the gateway reads, and the host's file is found by itself";
            return Err(Diagnosis::usage(cause, hint));
        }
        Ok(Self {
            args,
            dirs,
            sources,
            file,
        })
    }

    /// The command line that runs `install` or `uninstall` on the same file.
    pub fn command(&self, verb: &str) -> String {
        self.file.command(verb, &self.sources.environment)
    }

    /// Makes the change in the host's file, and says `done`.
    pub fn save(
        &self,
        done: &str,
        change: impl FnMut(&mut Document) -> Result<(), Problem>,
    ) -> Result<(), Diagnosis> {
        changes::report_saved(&self.file.path, done, self.file.edit(&self.dirs, change)?);
        literal_keys::sweep_after_host_edit(&self.file, &self.sources, &self.dirs);
        Ok(())
    }

    pub fn workspace(&self) -> Option<&Path> {
        self.sources.workspace.as_deref()
    }

    pub fn rules(&self) -> HostRules {
        HostRules::load(&self.file, self.workspace(), &self.sources.environment)
    }

    /// The configs that the host's entry already serves, unless `--config` chooses others.
    pub fn served(&self) -> Result<Vec<PathBuf>, Diagnosis> {
        let found = GatewayEntry::find(&self.file.open()?);
        let Some((key, entry)) = found.filter(|_| self.args.scope.config.is_empty()) else {
            return Ok(Vec::new());
        };
        let configs = GatewayEntry::configs(&entry, &self.file, &self.sources.environment);
        let has_variable = |file: &PathBuf| file.to_string_lossy().contains("${");
        if configs.iter().any(has_variable) {
            let cause = format!(
                "the \"{key}\" entry in {} names its config with a variable that only {} can fill in",
                self.file.path.display(),
                self.file.host.title
            );
            return Err(Diagnosis::usage(cause, "name that file with --config"));
        }
        Ok(configs)
    }

    /// Opens the host's file. From now on, its secrets and ours are masked in what is printed.
    pub fn open(&self) -> Result<Document, Diagnosis> {
        let document = self.file.open()?;
        let redactor = Redactor::default();
        self.register_secrets(&redactor);
        output::redact_with(redactor);
        Ok(document)
    }

    pub fn register_secrets(&self, redactor: &Redactor) {
        redactor.learn_inherited(self.sources.environment.variables());
        config::load(&self.sources, &self.dirs).register_secrets(redactor);
        let Ok(document) = self.file.open() else {
            return;
        };
        config::register_settings(redactor, "", &document.value());
        let mut theirs = Config::default();
        for (id, entry) in document.entries() {
            theirs.add(&id, entry, self.sources.origin(&self.file.path, &self.dirs));
        }
        theirs.register_secrets(redactor);
    }

    pub fn check_not_tracked(&self) -> Result<(), Diagnosis> {
        if self.args.force || !hosts::is_tracked(&self.file.path) {
            return Ok(());
        }
        let path = self.file.path.display();
        let cause = format!("git tracks {path}, so your teammates may use it too");
        let hint = "the change holds paths of this machine; pass --force to make it anyway, and keep it out of your commits";
        Err(Diagnosis::new("tracked-by-git", cause, hint))
    }

    /// None to go on, or else the code to exit with.
    pub fn ask(&self, question: &str) -> Result<Option<ExitCode>, Diagnosis> {
        if self.args.dry_run {
            output::note("This was a dry run: nothing was changed.");
            return Ok(Some(ExitCode::SUCCESS));
        }
        if output::confirm(question, self.args.yes)? {
            return Ok(None);
        }
        output::note("Nothing was changed.");
        Ok(Some(ExitCode::FAILURE))
    }
}
