//! What `install` moved out of a host's file, so that `uninstall` can undo it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::host_file::HostFile;
use crate::config::{Document, Problem, Rewrite, StoredValues, rewrite_value, secret_names};
use crate::diagnose::Diagnosis;
use crate::files::{self, Dirs, Environment};
use crate::known_hosts::Host;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct InstallRecord {
    version: u32,
    host: String,
    project: Option<PathBuf>,
    /// Version 0.1.0 recorded none.
    file: Option<PathBuf>,
    moves: Vec<Move>,
}

/// One server's entry, as it is in the file that it leaves and in the one that it goes to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub id: String,
    pub from: Value,
    pub to: Value,
}

impl Move {
    /// Adds them to the file that they go to, with their comments, but for those that are there already.
    pub fn copy(
        moves: &[Self],
        source: &Document,
        target: &mut Document,
        section: &str,
    ) -> Result<(), Problem> {
        let present = Map::from_iter(target.entries());
        let new = moves.iter().filter(|one| !present.contains_key(&one.id));
        let entries = Vec::from_iter(new.map(|one| (one.id.as_str(), &one.to)));
        target.copy_from(source, &entries, section)
    }

    /// Removes them from the file they came from, but for those that someone has changed there meanwhile.
    pub fn cut(moves: &[Self], source: &mut Document) -> Result<(), Problem> {
        let present = Map::from_iter(source.entries());
        let unchanged = moves
            .iter()
            .filter(|one| present.get(&one.id) == Some(&one.from));
        source.cut(&Vec::from_iter(unchanged.map(|one| one.id.as_str())))
    }
}

impl InstallRecord {
    /// A missing or damaged one is empty: the servers still go back, by the general rules.
    pub fn load(dirs: &Dirs, file: &HostFile) -> Self {
        Self::read(&path(dirs, file)).unwrap_or_else(|| Self {
            version: VERSION,
            host: file.host.name.into(),
            project: file.project.clone(),
            file: None,
            moves: Vec::new(),
        })
    }

    pub fn moves(&self) -> &[Move] {
        &self.moves
    }

    pub fn import_of(&self, id: &str) -> Option<&Move> {
        self.moves.iter().find(|import| import.id == id)
    }

    fn read(path: &Path) -> Option<Self> {
        let record: Self = serde_json::from_slice(&files::read(path).ok()?).ok()?;
        (record.version == VERSION).then_some(record)
    }

    pub fn add(dirs: &Dirs, file: &HostFile, moves: &[Move]) -> Result<(), Diagnosis> {
        let path = path(dirs, file);
        let written = files::lock(dirs, &path).and_then(|_lock| {
            let mut record = Self::load(dirs, file);
            record.file = Some(file.path.clone());
            record
                .moves
                .retain(|old| moves.iter().all(|new| new.id != old.id));
            record.moves.extend_from_slice(moves);
            files::write_atomic(&path, &serde_json::to_vec_pretty(&record)?)
        });
        written.map_err(|error| {
            let cause = format!("cannot write {}: {error}", path.display());
            let hint = "check the folder's permissions, and the room on the disk";
            Diagnosis::new("config-unwritable", cause, hint)
        })
    }

    /// Any other `${secret:…}` than our entry's was plain text in the host's file, and stays so.
    pub fn put_values(&mut self, values: &StoredValues) {
        for server in &mut self.moves {
            let own = values.only(&secret_names(&server.to));
            server.from = rewrite_value(&server.from, &|name, text| own.put_values(name, text));
            server.to = rewrite_value(&server.to, &|name, text| own.put_escaped_values(name, text));
        }
    }

    /// Changes the strings of the entries in a record's file. Returns whether any changed.
    pub fn rewrite_file(dirs: &Dirs, path: &Path, rewrite: Rewrite) -> std::io::Result<bool> {
        let _lock = files::lock(dirs, path)?;
        let Some(mut record) = Self::read(path) else {
            return Ok(false);
        };
        let before = record.moves.clone();
        for entry in (record.moves.iter_mut()).flat_map(|it| [&mut it.from, &mut it.to]) {
            *entry = rewrite_value(entry, rewrite);
        }
        if record.moves != before {
            files::write_atomic(path, &serde_json::to_vec_pretty(&record)?)?;
        }
        Ok(record.moves != before)
    }

    pub fn delete(dirs: &Dirs, file: &HostFile) {
        let _ = files::remove_file(&path(dirs, file));
    }

    /// The files that `install` has changed.
    pub fn files(dirs: &Dirs, environment: &Environment) -> Vec<HostFile> {
        let listed = std::fs::read_dir(dirs.installs()).into_iter().flatten();
        let mut paths = Vec::from_iter(listed.flatten().map(|found| found.path()));
        paths.sort();
        let files_of = |record: Self| {
            let host = Host::named(&record.host).unwrap_or(Host::other());
            match record.file {
                Some(path) => vec![HostFile {
                    host,
                    path,
                    project: record.project,
                }],
                None => HostFile::all(host, record.project.as_deref(), environment),
            }
        };
        paths
            .iter()
            .filter_map(|path| Self::read(path))
            .flat_map(files_of)
            .collect()
    }
}

fn path(dirs: &Dirs, file: &HostFile) -> PathBuf {
    dirs.installs()
        .join(files::unique_file_name(&file.identity()))
}
