//! Reads a snapshot from the gateway's parts.

use std::time::SystemTime;

use foldhash::HashMap;

use super::snapshot::{OpenCall, ServerSnapshot, Shareable, Snapshot};
use crate::catalog::Catalog;
use crate::config::{Entry, EntryState, Launch};
use crate::diagnose::Diagnosis;
use crate::downstream::{Connection, Server, State};
use crate::gateway::routing::{Call, Calls};
use crate::gateway::servers::{ActiveConfig, ServerRegistry, Slot};
use crate::protocol::ids::ConnectionId;
use crate::transcript::Recorder;

pub struct Sources<'a> {
    pub config: &'a ActiveConfig,
    pub servers: &'a ServerRegistry,
    pub catalog: &'a Catalog,
    pub calls: &'a Calls,
}

type OldestCalls<'a> = HashMap<ConnectionId, &'a Call>;

impl Sources<'_> {
    pub fn describe(&self, identity: Snapshot, recorder: &Recorder) -> Snapshot {
        let mut oldest = OldestCalls::default();
        for call in self.calls.iter() {
            let known = oldest.entry(call.to.connection.id()).or_insert(call);
            *known = std::cmp::min_by_key(*known, call, |call| call.began);
        }
        let draining = self.servers.slots().iter().flat_map(|slot| {
            let open = slot
                .draining()
                .iter()
                .filter(|server| server.connection().is_some());
            open.map(|server| describe_draining(slot, server, &oldest))
        });
        let config = self.config.get();
        Snapshot {
            transcript: recorder.path().map(|path| path.display().to_string()),
            config_files: Vec::from_iter(
                config.files.iter().map(|file| file.display().to_string()),
            ),
            problems: self.config.problems().to_vec(),
            warnings: config.warnings.clone(),
            servers: config
                .entries
                .iter()
                .map(|entry| self.describe_entry(entry, &oldest))
                .collect(),
            draining: draining.collect(),
            ..identity
        }
    }

    fn describe_entry(&self, entry: &Entry, oldest: &OldestCalls<'_>) -> ServerSnapshot {
        let key = self.servers.key(&entry.id);
        let slot = key.map(|key| self.servers.slot(key));
        let server = slot.and_then(Slot::server);
        let connection = server.and_then(|server| server.connection());
        let state = match (server.map(|server| server.state()), &entry.state) {
            _ if connection.is_some() => "ready",
            (Some(State::Starting), _) => "starting",
            (Some(State::Failed), _) => "failed",
            (Some(State::Paused { .. }), _) => "paused",
            (Some(State::Asleep), _) | (None, EntryState::Usable(_)) => "asleep",
            (Some(_), _) => "restarting",
            (None, EntryState::Disabled) => "disabled",
            (None, EntryState::Invalid(_)) => "invalid",
        };
        let mut warnings = key
            .map(|key| self.catalog.warnings(key))
            .unwrap_or_default();
        warnings.extend(
            connection
                .iter()
                .flat_map(|connection| connection.stdout_faults()),
        );
        if connection.is_some() && server.is_some_and(|server| server.is_retired()) {
            warnings.push(Diagnosis::new(
                "hand-over-waiting",
                "its new process needs a port or lock that the old one holds, so the change waits for the open calls and tasks",
                "let them finish, or cancel them",
            ));
        }
        let problem = slot.and_then(|slot| slot.problem().cloned());
        ServerSnapshot {
            id: entry.id.clone(),
            state: state.to_owned(),
            tools: key.map_or(0, |key| self.catalog.tool_count(key)),
            last_failure: problem.or_else(|| server?.status().last_failure.clone()),
            restarts: slot.map_or(0, Slot::restarts),
            warnings,
            not_shared: server.and_then(|server| why_not_shared(entry, server)),
            shareable: connection.and_then(|connection| shareable(entry, &connection)),
            key,
            ..server
                .map(|server| describe_process(server, oldest))
                .unwrap_or_default()
        }
    }
}

fn why_not_shared(entry: &Entry, server: &Server) -> Option<Diagnosis> {
    let config = server.config();
    if server.connection()?.is_shared() || !matches!(config.launch, Launch::Command(_)) {
        return None;
    }
    match config.share {
        Some(_) => server.client_state().sharing_failure(),
        None => entry.is_shared_by_workspace().then(|| {
            Diagnosis::new(
                "not-shared",
                "it is shared by \"workspace\", and this window names no project, so it runs a copy of its own",
                "open a folder in this window, or pass --workspace to `trunkline serve`",
            )
        }),
    }
}

/// An entry with `"share": false` has been decided on.
fn shareable(entry: &Entry, connection: &Connection) -> Option<Shareable> {
    let candidate = (connection.candidate()).filter(|_| entry.written["share"].is_null())?;
    Some(Shareable {
        fingerprint: candidate.fingerprint.clone(),
        needs_project: candidate.needs_project.get() || entry.uses_workspace(),
        file: entry.file.as_ref()?.display().to_string(),
    })
}

fn describe_draining(slot: &Slot, server: &Server, oldest: &OldestCalls<'_>) -> ServerSnapshot {
    let (calls, tasks) = (server.usage().calls(), server.usage().tasks());
    let why = Diagnosis::new(
        "draining",
        format!(
            "it was replaced or removed, and this process is finishing its work (open calls: {calls}, tasks: {tasks})"
        ),
        "let them finish, or cancel them; it is stopped after ten minutes with no progress",
    );
    ServerSnapshot {
        id: slot.id().to_owned(),
        state: "draining".to_owned(),
        warnings: vec![why],
        ..describe_process(server, oldest)
    }
}

fn describe_process(server: &Server, oldest: &OldestCalls<'_>) -> ServerSnapshot {
    let connection = server.connection();
    let call = connection
        .as_ref()
        .and_then(|connection| oldest.get(&connection.id()));
    ServerSnapshot {
        shared: (connection.as_ref())
            .map_or_else(|| server.config().share.is_some(), |it| it.is_shared()),
        pid: connection.as_ref().and_then(|connection| connection.pid()),
        protocol: connection.map(|connection| connection.initialize_result().version.clone()),
        restarts: server.status().restarts,
        oldest_open_call: call.map(|call| OpenCall {
            name: call.name.to_string(),
            since: humantime::format_rfc3339_millis(SystemTime::now() - call.began.elapsed())
                .to_string(),
        }),
        ..ServerSnapshot::default()
    }
}
