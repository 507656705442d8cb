//! One server, ready to launch: variables expanded, paths absolute, defaults filled in.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Deferred, Sandbox};
use crate::files::{Globs, is_same_variable};

#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    pub id: String,
    pub launch: Launch,
    /// The values that `launch` still lacks. `SecretValues::fill` gets them.
    pub deferred: Deferred,
    /// Detected if None.
    pub protocol: Option<Protocol>,
    pub lazy: bool,
    pub idle_stop: Option<Duration>,
    pub start_timeout: Duration,
    pub call_timeout: Option<Duration>,
    /// A change to a match restarts it.
    pub watch: Option<Globs>,
    pub share: Option<Share>,
    pub exposure: Exposure,
}

impl Server {
    pub fn new(id: impl Into<String>, launch: Launch) -> Self {
        Self {
            id: id.into(),
            launch,
            deferred: Deferred::default(),
            protocol: None,
            lazy: false,
            idle_stop: None,
            // Long enough for `npx` to download a server on its first run.
            start_timeout: Duration::from_secs(120),
            call_timeout: None,
            watch: None,
            share: None,
            exposure: Exposure::default(),
        }
    }
}

/// One process serves several windows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Share {
    /// Only the windows on this folder. `None` for all of the user's.
    pub project: Option<PathBuf>,
    /// How long the process outlives its last window.
    pub linger: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Protocol {
    Legacy,
    Modern,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Launch {
    Command(Command),
    Remote(Remote),
    Memo { dir: PathBuf },
}

impl Launch {
    pub fn sandbox(&self) -> Option<&Sandbox> {
        match self {
            Self::Command(command) => command.sandbox.as_deref(),
            _ => None,
        }
    }

    pub fn sandbox_mut(&mut self) -> Option<&mut Sandbox> {
        match self {
            Self::Command(command) => command.sandbox.as_deref_mut(),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    /// As written, so it may be a whole command line when `args` is empty.
    pub program: String,
    pub args: Vec<String>,
    /// `envFile`, then `env`.
    pub env: BTreeMap<String, String>,
    pub cwd: Option<PathBuf>,
    /// `inheritEnv: false`. Left out when off, so that older cache keys stay the same.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inherits_only_basics: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Box<Sandbox>>,
}

impl Command {
    /// Whether the entry itself gives this variable a value.
    pub fn declares(&self, name: &OsStr) -> bool {
        self.env.keys().any(|own| is_same_variable(name, own))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Remote {
    pub url: String,
    pub headers: Vec<(String, String)>,
    /// Detected if None.
    pub kind: Option<RemoteKind>,
    pub auth: Auth,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum RemoteKind {
    StreamableHttp,
    Sse,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Auth {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    /// The block's other keys, expanded.
    pub extra: serde_json::Map<String, serde_json::Value>,
}

/// Which of a server's tools the host sees, and how.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exposure {
    /// Globs. None allows all.
    pub enabled_tools: Option<Vec<String>>,
    pub disabled_tools: Vec<String>,
    pub confirm: Confirm,
    /// Hides every tool that is not marked read-only.
    pub read_only: bool,
    /// The globs that the defaults give every server, so that it is no mistake if none matches.
    pub default_patterns: Vec<String>,
    /// From the server's name for a tool to the user's.
    pub rename: BTreeMap<String, String>,
    pub search: bool,
    /// Globs for the tools that `search` leaves in the list.
    pub always_listed_tools: Vec<String>,
    pub pin: bool,
    pub max_result_bytes: Option<usize>,
}

/// The tools that the user is asked about before each call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Confirm {
    /// Every tool that is not marked read-only.
    pub writes: bool,
    pub globs: Vec<String>,
}

impl Confirm {
    pub fn is_on(&self) -> bool {
        self.writes || !self.globs.is_empty()
    }
}

impl Exposure {
    /// Whether any of the keys that take tools is set.
    pub fn names_tools(&self) -> bool {
        self.enabled_tools.is_some()
            || !self.disabled_tools.is_empty()
            || !self.confirm.globs.is_empty()
            || self.read_only
            || !self.always_listed_tools.is_empty()
            || !self.rename.is_empty()
    }
}
