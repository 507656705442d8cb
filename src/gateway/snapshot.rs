//! A gateway's state at one moment, for `trunkline_status` and `trunkline status`.

use std::fmt;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::Gateway;
use crate::catalog::ServerKey;
use crate::config::{Entry, EntryState};
use crate::diagnose::Diagnosis;
use crate::downstream::{Server, State};

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Snapshot {
    pub version: u32,
    pub gateway_version: String,
    pub pid: u32,
    /// RFC 3339.
    pub started: Option<String>,
    pub workspace: Option<String>,
    pub config_files: Vec<String>,
    pub transcript: Option<String>,
    /// Why the config files, as they are now, are not in use.
    pub problems: Vec<Diagnosis>,
    pub warnings: Vec<String>,
    pub servers: Vec<ServerSnapshot>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ServerSnapshot {
    pub id: String,
    /// `starting`, `ready`, `asleep`, `restarting`, `failed`, `paused`, `disabled` or `invalid`.
    pub state: String,
    pub pid: Option<u32>,
    pub protocol: Option<String>,
    pub tools: usize,
    pub restarts: u32,
    pub calls: u64,
    pub errors: u64,
    pub median_ms: Option<f64>,
    pub p99_ms: Option<f64>,
    pub oldest_open_call: Option<OpenCall>,
    pub last_failure: Option<Diagnosis>,
    pub warnings: Vec<Diagnosis>,
    #[serde(skip)]
    pub(super) key: Option<ServerKey>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenCall {
    pub name: String,
    /// RFC 3339.
    pub since: String,
}

impl Gateway {
    pub(super) fn full_snapshot(&self) -> Snapshot {
        let mut snapshot = self.snapshot();
        self.presence.tallies.fill_in(&mut snapshot);
        snapshot
    }

    /// All but the counts and times of calls, which any thread can add.
    pub(super) fn snapshot(&self) -> Snapshot {
        let mut oldest: foldhash::HashMap<ServerKey, &super::calls::Call> = Default::default();
        for call in self.calls.open.values() {
            let known = oldest.entry(call.key).or_insert(call);
            *known = if call.began < known.began {
                call
            } else {
                known
            };
        }
        let describe = |entry: &Entry| {
            let mut server = self.describe(entry);
            server.oldest_open_call =
                server
                    .key
                    .and_then(|key| oldest.get(&key))
                    .map(|call| OpenCall {
                        name: call.name.to_string(),
                        since: timestamp(SystemTime::now() - call.began.elapsed()),
                    });
            server
        };
        Snapshot {
            version: FORMAT_VERSION,
            gateway_version: env!("CARGO_PKG_VERSION").to_owned(),
            pid: std::process::id(),
            transcript: self.context.recorder.path().map(path_text),
            problems: self.config_problems.clone(),
            warnings: self.config.warnings.clone(),
            servers: self.config.entries.iter().map(describe).collect(),
            ..self.presence.origin.clone()
        }
    }

    fn describe(&self, entry: &Entry) -> ServerSnapshot {
        let key = self.roster.key(&entry.id);
        let slot = key.map(|key| self.roster.slot(key));
        let server = slot.and_then(|slot| slot.server.as_deref());
        let connection = server.and_then(Server::connection);
        let state = match (server.map(Server::state), &entry.state) {
            (Some(State::Starting), _) => "starting",
            (Some(State::Ready(_)), _) if connection.is_some() => "ready",
            (Some(State::Ready(_) | State::Restarting | State::Stopped), _) => "restarting",
            (Some(State::Failed), _) => "failed",
            (Some(State::Paused { .. }), _) => "paused",
            (Some(State::Asleep), _) | (None, EntryState::Usable(_)) => "asleep",
            (None, EntryState::Disabled) => "disabled",
            (None, EntryState::Invalid(_)) => "invalid",
        };
        let mut warnings: Vec<Diagnosis> = key
            .iter()
            .flat_map(|key| self.catalog.warnings(*key))
            .collect();
        warnings.extend(
            connection
                .iter()
                .flat_map(|connection| connection.pollution()),
        );
        if connection.is_some() && server.is_some_and(Server::is_retired) {
            warnings.push(Diagnosis::new(
                "hand-over-waiting",
                "its changed entry needs a port or lock that the old process holds, so the change waits for the open calls",
                "let them finish, or cancel them",
            ));
        }
        ServerSnapshot {
            id: entry.id.clone(),
            state: state.to_owned(),
            pid: connection.as_ref().and_then(|connection| connection.pid()),
            protocol: connection.map(|connection| connection.greeting().version.clone()),
            tools: key.map_or(0, |key| self.catalog.tool_count(key)),
            restarts: server.map_or(0, Server::restarts),
            last_failure: slot
                .and_then(|slot| slot.problem.clone())
                .or_else(|| server?.last_failure()),
            warnings,
            key,
            ..ServerSnapshot::default()
        }
    }
}

pub(super) fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_millis(time).to_string()
}

pub(super) fn path_text(path: impl AsRef<Path>) -> String {
    path.as_ref().display().to_string()
}

/// What a model reads.
impl fmt::Display for Snapshot {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let indented = |why: &Diagnosis| why.to_string().replace('\n', "\n  ");
        writeln!(out, "Trunkline {}", self.gateway_version)?;
        for problem in &self.problems {
            writeln!(out, "Config problem: {}", indented(problem))?;
        }
        for warning in &self.warnings {
            writeln!(out, "Config warning: {warning}")?;
        }
        for server in &self.servers {
            let ServerSnapshot {
                id,
                state,
                tools,
                calls,
                errors,
                restarts,
                ..
            } = server;
            writeln!(
                out,
                "- {id}: {state}; tools {tools}, calls {calls}, errors {errors}, restarts {restarts}"
            )?;
            if let Some(why) = &server.last_failure {
                writeln!(out, "  last failure: {}", indented(why))?;
            }
            for warning in &server.warnings {
                writeln!(out, "  warning: {}", indented(warning))?;
            }
        }
        writeln!(out, "Config: {}", self.config_files.join(", "))?;
        write!(
            out,
            "Transcript: {}",
            self.transcript.as_deref().unwrap_or("off")
        )
    }
}
