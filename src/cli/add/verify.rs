//! Tries a new entry the way a host will launch it: not from this terminal's folder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::cli::progress::ProbeDisplay;
use crate::cli::run::Run;
use crate::cli::{doctor, output};
use crate::config::{self, Config, EntryState, Layers, Server};
use crate::diagnose::Diagnosis;
use crate::hosts;
use crate::probe::{self, Progress, Report, Step};

/// Makes paths absolute that depend on this terminal's folder or PATH, which the host will not have.
pub fn make_paths_absolute(entry: &mut Value) {
    let Ok(here) = std::env::current_dir() else {
        return;
    };
    for key in ["cwd", "envFile"] {
        if let Some(path) = entry[key].as_str().filter(|path| config::is_relative(path)) {
            entry[key] = text(&here.join(path).components().collect::<PathBuf>());
        }
    }
    if entry.get("cwd").is_none() && hosts::depends_on_folder(entry, &here) {
        entry["cwd"] = text(&here);
    }
    if let Some(program) = entry["command"].as_str().and_then(in_active_environment) {
        entry["command"] = text(&program);
    }
}

/// An activated Python environment is on this terminal's PATH only.
fn in_active_environment(program: &str) -> Option<PathBuf> {
    if program.contains(['/', '\\']) {
        return None;
    }
    let found = which::which(program).ok()?;
    let holds_it = |root: OsString| !root.is_empty() && found.starts_with(root);
    let roots = ["VIRTUAL_ENV", "CONDA_PREFIX"].map(std::env::var_os);
    roots.into_iter().flatten().any(holds_it).then_some(found)
}

/// Shows each step. The entry gets a `cwd` if it turns out to work only from here.
pub async fn verify(
    id: &str,
    entry: &mut Value,
    run: &Run,
    is_project: bool,
) -> Result<(), Diagnosis> {
    let mut alone = Config::default();
    let origin = (run.sources).origin(run.sources.edit_target(), &run.context.dirs);
    let merged = Layers::read(&run.sources.files).with_defaults(id, entry.clone(), origin.file);
    let read = alone.add_merged(id, &merged, origin).clone();
    alone.register_secrets(&run.context.redactor);
    alone.warnings.iter().for_each(output::warn);
    let mut server = match &read.state {
        EntryState::Usable(server) => Server::clone(server),
        EntryState::Invalid(problem) => return Err(problem.clone().into()),
        EntryState::Disabled => {
            let cause = "the entry is disabled, so it cannot be tried";
            let hint = "pass --set disabled=false, or --force to save it untried";
            return Err(Diagnosis::new("disabled", cause, hint));
        }
    };
    let probe_as = async |server: &Server, on_step: fn(&Step)| -> Report {
        let display = ProbeDisplay::new([server]);
        let probe = async |show: &dyn Fn(Progress)| {
            let on_progress = |progress| match progress {
                Progress::Step(step) => display.above(|| on_step(&step)),
                other => show(other),
            };
            probe::probe(&run.context, &read, server, &run.config, &on_progress).await
        };
        display.track(id, probe).await
    };

    let here = std::env::current_dir().ok();
    let shared_folder = server.take_default_folder(&read.written);
    let server = &server;
    let hosts_folder = if is_project {
        run.sources.workspace.clone()
    } else {
        shared_folder.or_else(std::env::home_dir)
    };
    let elsewhere = hosts_folder.filter(|folder| folder.is_dir() && Some(folder) != here.as_ref());
    let moved = elsewhere.and_then(|folder| probe::in_folder(server, folder));
    let mut report = probe_as(moved.as_ref().unwrap_or(server), doctor::show_step).await;
    match (&report.failure, moved, here) {
        // The cache is keyed by the working directory, and some hosts do start the gateway here.
        (None, Some(moved), _) => probe::copy_cache(&run.context, &moved, server).await,
        // `npm start`, `uv run` and their like need this folder without naming it.
        (Some(failure), Some(_), Some(here)) if failure.code == "exited-early" => {
            let second = probe_as(server, |_| {}).await;
            if second.failure.is_none() {
                output::note(
                    "It exited there, in the folder that a host starts it in. From the current folder:",
                );
                second.steps.iter().for_each(doctor::show_step);
                entry["cwd"] = text(&here);
                report = second;
            }
        }
        _ => {}
    }
    for warning in &report.warnings {
        output::report(output::WARNING, "warning", warning);
    }
    if let (None, Some(cwd)) = (&report.failure, entry["cwd"].as_str()) {
        output::note(format_args!("It will always start in {cwd} (\"cwd\")."));
    }
    report.failure.map_or(Ok(()), Err)
}

fn text(path: &Path) -> Value {
    path.to_string_lossy().into()
}
