//! Lists the recorded runs, and finds and opens the one that a command names.

use std::cmp::Reverse;
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::diagnose::Diagnosis;
use crate::files::{Dirs, resolve};
use crate::transcript::{Reader, Record, StoredRun, stored_runs};

const MAX_RECORDS_BEFORE_ROOTS: usize = 2000;
const SEE_LIST: &str = "`trunkline transcript list` shows the recorded runs";

#[derive(Serialize)]
pub struct RunInfo {
    pub run: String,
    pub time: String,
    pub command: String,
    pub workspace: Option<String>,
    pub live: bool,
    pub bytes: u64,
    pub files: Vec<String>,
    #[serde(skip)]
    first_file: PathBuf,
}

/// The recorded runs, newest first.
pub fn list(dirs: &Dirs) -> Result<Vec<RunInfo>, Diagnosis> {
    let folder = dirs.transcripts();
    let stored = stored_runs(&folder, "").map_err(|error| unreadable(&folder, &error))?;
    let described = stored.into_iter().filter_map(|run| describe(dirs, run));
    let mut runs: Vec<_> = described.collect();
    runs.sort_by_cached_key(|run| Reverse(run.time.clone()));
    Ok(runs)
}

/// None for a run that has no readable header: one that is only beginning, or met a full disk.
fn describe(dirs: &Dirs, stored: StoredRun) -> Option<RunInfo> {
    let first_file = stored.parts.first()?.path.clone();
    let mut reader = Reader::open(&first_file).ok()?;
    let workspace = (reader.header.workspace.clone()).or_else(|| workspace_from_roots(&mut reader));
    let files = stored.parts.iter().map(|part| part.path.display());
    Some(RunInfo {
        live: reader.is_live(dirs),
        bytes: stored.bytes(),
        files: files.map(|path| path.to_string()).collect(),
        run: stored.id,
        time: reader.header.time,
        command: reader.header.command,
        workspace,
        first_file,
    })
}

/// The host gives its roots just after the handshake, so only the first records are read.
fn workspace_from_roots(reader: &mut Reader) -> Option<String> {
    let (mut folder, mut seen) = (None, 0);
    let read = reader.read(|record| {
        seen += 1;
        if record.kind == "workspace" {
            folder = record.json().text("folder").map(String::from);
        }
        match folder.is_some() || seen == MAX_RECORDS_BEFORE_ROOTS {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    });
    read.ok().and(folder)
}

/// A run by its file or by any distinct part of its id.
pub fn named(dirs: &Dirs, name: &Path) -> Result<PathBuf, Diagnosis> {
    if name.exists() {
        return Ok(name.to_owned());
    }
    let name = name.to_string_lossy();
    let mut matching = list(dirs)?;
    matching.retain(|run| run.run.contains(name.trim_end_matches(".jsonl")));
    let cause = match &matching[..] {
        [only] => return Ok(only.first_file.clone()),
        [] => format!("there is no file or run called {name}"),
        several => format!("{name} fits {} runs", several.len()),
    };
    Err(Diagnosis::new("unknown-run", cause, SEE_LIST))
}

/// The latest `serve` run of this workspace or of one around it, else the latest of any kind.
pub fn latest(dirs: &Dirs, workspace: Option<&Path>) -> Result<PathBuf, Diagnosis> {
    let runs = list(dirs)?;
    let served_in = |place: Option<&Path>| {
        runs.iter().find(|run| {
            let workspace = || run.workspace.as_ref().map(|path| resolve(path.as_ref()));
            run.command == "serve" && workspace().as_deref() == place
        })
    };
    let own = match workspace {
        Some(workspace) => resolve(workspace)
            .ancestors()
            .find_map(|place| served_in(Some(place))),
        None => served_in(None),
    };
    let run = own.or(runs.first()).ok_or_else(|| {
        let folder = dirs.transcripts();
        let cause = format!("no run has been recorded in {}", folder.display());
        let hint = "use the gateway from your host, or `trunkline call`, then try again";
        Diagnosis::new("no-transcript", cause, hint)
    })?;
    Ok(run.first_file.clone())
}

/// A reader whose errors are diagnoses.
pub struct TranscriptFile {
    pub path: PathBuf,
    pub reader: Reader,
}

impl TranscriptFile {
    pub fn open(path: &Path) -> Result<Self, Diagnosis> {
        let reader = Reader::open(path).map_err(|error| unreadable(path, &error))?;
        let path = path.to_owned();
        Ok(Self { path, reader })
    }

    /// `stop` is asked after each record.
    pub fn read_until(
        &mut self,
        stop: impl Fn() -> bool,
        mut visit: impl FnMut(&Record),
    ) -> Result<(), Diagnosis> {
        let read = self.reader.read(|record| {
            visit(record);
            match stop() {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        });
        read.map_err(|error| unreadable(&self.path, &error))
    }

    pub fn read(&mut self, visit: impl FnMut(&Record)) -> Result<(), Diagnosis> {
        self.read_until(|| false, visit)
    }
}

fn unreadable(path: &Path, error: &io::Error) -> Diagnosis {
    let hint = match error.kind() {
        io::ErrorKind::InvalidData => {
            "give a transcript or an export as Trunkline wrote it: UTF-8, one record a line"
        }
        _ => SEE_LIST,
    };
    let cause = format!("cannot read {}: {error}", path.display());
    Diagnosis::new("unreadable-transcript", cause, hint)
}

/// For `--server` with an id that the records do not have.
pub fn unknown_server<'a>(id: &str, known: impl Iterator<Item = &'a str>) -> Diagnosis {
    let hint = match &*known.collect::<Vec<_>>().join(", ") {
        "" => SEE_LIST.into(),
        known => format!("it has: {known}"),
    };
    let cause = format!("the run has no server called {id}");
    Diagnosis::new("unknown-server", cause, hint)
}
