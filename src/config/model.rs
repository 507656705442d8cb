//! The loaded config: its entries, settings and problems.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::parse::fields::Fields;
use super::resolve::sandbox_keys::starts_at_workspace;
use super::resolve::share_key::{self, Scope};
use super::secrets::Secrets;
use super::{ProjectChanges, Server};
use crate::redact::Redactor;

/// The id of the built-in memo server.
pub const MEMO_ID: &str = "geek-memo";

/// The servers and settings of all the files in use.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// In config order, with the disabled ones and geek-memo.
    pub entries: Vec<Entry>,
    pub settings: Settings,
    pub warnings: Vec<String>,
    /// In order, with the project's if one was found.
    pub files: Vec<PathBuf>,
    /// Those that have entries or defaults.
    pub filled: Vec<PathBuf>,
    /// Those that could not be read or parsed, and why.
    pub unreadable: Vec<PathBuf>,
    pub problems: Vec<Problem>,
    /// Files that are missing or empty: fine at the start, but no reason to stop running servers.
    pub absent: Vec<PathBuf>,
    /// How many times the files name a guard's key, also those that do not parse.
    pub guard_keys: usize,
    /// The entries that a project's file adds or changes.
    pub in_project: BTreeSet<String>,
    /// Empty once the workspace is known, or if no project's file would apply.
    pub project_changes: ProjectChanges,
    pub secrets: Secrets,
}

impl Config {
    pub fn entry(&self, id: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.id == id)
    }

    /// Registers the names and secrets of every entry, and the user's patterns.
    pub fn register_secrets(&self, redactor: &Redactor) {
        (self.entries.iter()).for_each(|entry| redactor.learn_name(&entry.id));
        self.secrets.register(redactor);
        for pattern in &self.settings.redact_patterns {
            // Loading has already dropped those that do not compile.
            let _ = redactor.learn_pattern(pattern);
        }
    }

    /// What a hint has to add to a command that edits this entry.
    pub fn project_flag(&self, id: &str) -> &'static str {
        if self.in_project.contains(id) {
            " --project"
        } else {
            ""
        }
    }

    /// The servers that can be launched, in config order.
    pub fn servers(&self) -> impl Iterator<Item = &Arc<Server>> {
        self.entries.iter().filter_map(Entry::server)
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub id: String,
    pub prefix: Option<String>,
    /// None for the built-in geek-memo when no file mentions it.
    pub file: Option<PathBuf>,
    /// The entry with its defaults and overlays, and with variables unexpanded.
    pub written: serde_json::Value,
    pub state: EntryState,
}

impl Entry {
    pub fn is_shared_by_workspace(&self) -> bool {
        let scope = (self.written.as_object()).map(|keys| share_key::scope(Fields(keys)));
        scope == Some(Ok(Some(Scope::Workspace)))
    }

    pub fn uses_workspace(&self) -> bool {
        self.is_shared_by_workspace()
            || self.written.to_string().contains("${workspaceFolder")
            || starts_at_workspace(&self.written)
    }

    pub fn server(&self) -> Option<&Arc<Server>> {
        match &self.state {
            EntryState::Usable(server) => Some(server),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum EntryState {
    Usable(Arc<Server>),
    Disabled,
    Invalid(Problem),
}

/// What is wrong with a file or an entry. It quotes no value that could be a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub code: &'static str,
    pub cause: String,
    pub hint: String,
}

impl Problem {
    pub fn new(code: &'static str, cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            code,
            cause: cause.into(),
            hint: hint.into(),
        }
    }
}

/// The `trunkline` block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub max_name_length: usize,
    /// For these two, `None` leaves it to what is known of the host.
    pub startup_wait: Option<Duration>,
    pub max_host_message_bytes: Option<usize>,
    pub share_linger: Duration,
    pub transcript: TranscriptSettings,
    pub redact_patterns: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            // Cursor drops a tool when the entry's key and the name reach 60 characters.
            max_name_length: 54,
            startup_wait: None,
            max_host_message_bytes: None,
            share_linger: Duration::from_secs(30),
            transcript: TranscriptSettings::default(),
            redact_patterns: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TranscriptSettings {
    pub enabled: bool,
    pub bodies: Bodies,
    pub max_body_bytes: usize,
    pub max_file_bytes: u64,
    pub max_total_bytes: u64,
}

impl Default for TranscriptSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            bodies: Bodies::Cut,
            max_body_bytes: 8192,
            max_file_bytes: 32 << 20,
            max_total_bytes: 256 << 20,
        }
    }
}

/// How much of each message a transcript keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Bodies {
    Cut,
    Full,
    None,
}
