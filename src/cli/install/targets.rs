//! Which hosts' files `install` and `uninstall` work on.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::installation::Installation;
use crate::cli::output::{self, BOLD, Text};
use crate::cli::scope::Scope;
use crate::cli::{Outcome, run};
use crate::config::Sources;
use crate::diagnose::Diagnosis;
use crate::files::{self, Dirs};
use crate::hosts::{self, HostFile, InstallRecord};
use crate::known_hosts::Host;

#[derive(clap::Args, Clone)]
pub struct HostArgs {
    #[arg(help = format!("{} [default: {}]", names(), Host::by_default().name))]
    pub host: Option<String>,
    /// Every host on this machine
    #[arg(long, conflicts_with_all = ["host", "file"])]
    pub all: bool,
    /// The host's file, if it is somewhere else; with no host, any file that has "mcpServers"
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
    /// Show the change, and launch and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Change the host's file even though git tracks it
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub scope: Scope,
}

pub struct Targets {
    args: HostArgs,
    pub dirs: Dirs,
    pub sources: Sources,
}

impl Targets {
    pub fn new(args: HostArgs) -> Outcome<Self> {
        let dirs = run::dirs()?;
        let sources = args.scope.sources(&dirs)?;
        Ok(Self {
            args,
            dirs,
            sources,
        })
    }

    pub fn for_install(&self) -> Outcome<Vec<HostFile>> {
        if !self.args.all {
            let file = self.named()?;
            return hosts::check_format(&file).map(|()| vec![file]);
        }
        let environment = &self.sources.environment;
        let mut files: Vec<HostFile> = Vec::new();
        for host in (Host::all().iter()).filter(|host| HostFile::is_present(host, environment)) {
            let file = HostFile::find(host, self.project(), environment).ok();
            // Claude Code and Copilot CLI share a project's file.
            files.extend(file.filter(|file| files.iter().all(|other| other.path != file.path)));
        }
        if files.is_empty() {
            let hint = format!(
                "start the host once, or name it ({}), or pass --file",
                names()
            );
            return Err(Diagnosis::new(
                "no-host",
                "no host was found on this machine",
                hint,
            ));
        }
        Ok(files)
    }

    pub fn for_uninstall(&self) -> Outcome<Vec<HostFile>> {
        let (project, environment) = (self.project(), &self.sources.environment);
        let has_entry = |file: &HostFile| hosts::Installed::at(file.clone(), environment).is_some();
        if self.args.all {
            let installed = hosts::installed(project, environment).into_iter();
            let mut files = Vec::from_iter(installed.map(|entry| entry.file));
            files.retain(|file| file.project.as_deref() == project);
            files.sort_by_key(|file| Host::all().iter().position(|host| host == file.host));
            return Ok(files);
        }
        // The entry may be in a file that the host has since stopped preferring.
        let named = self.named()?;
        let mut files = HostFile::all(named.host, project, environment);
        files.retain(|file| self.args.file.is_none() && has_entry(file));
        Ok(if files.is_empty() { vec![named] } else { files })
    }

    /// With `--all`, one host's failure does not stop the others.
    pub fn each(
        &self,
        files: &[HostFile],
        mut work: impl FnMut(Installation) -> Outcome,
    ) -> Outcome {
        let mut code = ExitCode::SUCCESS;
        for file in files {
            if self.args.all {
                Text::new(BOLD, format!("\n== {}", file.host.title)).note();
            }
            let (args, dirs, sources) =
                (self.args.clone(), self.dirs.clone(), self.sources.clone());
            match Installation::new(args, dirs, sources, file.clone()).and_then(&mut work) {
                Ok(ExitCode::SUCCESS) => {}
                Ok(refusal) => code = refusal,
                Err(failure) if self.args.all => code = output::fail(&failure),
                Err(failure) => return Err(failure),
            }
        }
        Ok(code)
    }

    /// The host that is named, or else the one whose file is.
    pub fn host(&self) -> Outcome<&'static Host> {
        match (&self.args.host, self.file()) {
            (Some(name), _) => Host::named(name).ok_or_else(|| {
                let hint = format!(
                    "choose from {}; for any other host, pass --file with its file, or --print for the entry to paste",
                    names()
                );
                Diagnosis::usage(format!("\"{name}\" is not a known host"), hint)
            }),
            (None, None) => Ok(Host::by_default()),
            (None, Some(path)) => {
                let environment = &self.sources.environment;
                let usual = (Host::all().iter()).flat_map(|host| HostFile::all(host, self.project(), environment));
                let mut known = InstallRecord::files(&self.dirs, environment).into_iter().chain(usual);
                let found = known.find(|known| files::resolve(&known.path) == files::resolve(&path));
                Ok(found.map_or(Host::other(), |known| known.host))
            }
        }
    }

    fn named(&self) -> Outcome<HostFile> {
        let (host, project) = (self.host()?, self.project());
        match self.file() {
            Some(path) => Ok(HostFile {
                host,
                path,
                project: project.map(Path::to_owned),
            }),
            None => HostFile::find(host, project, &self.sources.environment),
        }
    }

    fn file(&self) -> Option<PathBuf> {
        let path = files::expand_home(self.args.file.as_ref()?);
        Some(std::path::absolute(&path).unwrap_or(path))
    }

    fn project(&self) -> Option<&Path> {
        (self.sources.workspace.as_deref()).filter(|_| self.args.scope.project)
    }
}

fn names() -> String {
    Vec::from_iter(Host::all().iter().map(|host| host.name)).join(", ")
}
