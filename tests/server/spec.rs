//! What a test server lists and how it misbehaves. The server and the harness both compile this file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const MODERN: &str = "2026-07-28";
pub const LATEST_LEGACY: &str = "2025-11-25";

/// Of a file beside the spec, which holds the id of the test's own process.
#[cfg(windows)]
pub const TEST_PID_ENDING: &str = "test-pid";

/// The `_meta` keys of the modern era.
pub mod meta {
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
}

/// A server speaks one era and refuses the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Era {
    Legacy,
    Modern,
}

/// The server reads its spec again before every list, so a test may change it meanwhile.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub era: Era,
    /// The revision that `initialize` is answered with. By default, the one asked for.
    pub version: Option<String>,
    /// By default, everything but tasks.
    pub capabilities: Option<Value>,
    pub instructions: Option<String>,
    /// Definitions are JSON text, sent byte for byte. By default there are `echo` and `run`.
    pub tools: Vec<String>,
    pub prompts: Vec<String>,
    pub resources: Vec<String>,
    pub templates: Vec<String>,
    pub page_size: Option<usize>,
    /// The last page points at itself, for ever.
    pub endless_cursor: bool,
    /// The `ttlMs` of a modern server's lists.
    pub ttl_ms: u64,
    /// Run before the first line is read.
    pub on_start: Vec<Step>,
    /// Run for a request or notification, by tool name or else by method. A tool call's own
    /// `steps` argument comes first.
    pub on: BTreeMap<String, Vec<Step>>,
    /// Run at the end of stdin, before exiting.
    pub on_end: Vec<Step>,
    /// Whether received lines are journalled. Launches always are.
    pub journal_lines: bool,
    /// Reads messages only after a `Content-Length` header, and skips other lines.
    pub reads_frames: bool,
}

impl Default for Spec {
    fn default() -> Self {
        Self {
            era: Era::Legacy,
            version: None,
            capabilities: None,
            instructions: None,
            tools: vec![plain_tool("echo"), plain_tool("run")],
            prompts: Vec::new(),
            resources: Vec::new(),
            templates: Vec::new(),
            page_size: None,
            endless_cursor: false,
            ttl_ms: 3_600_000,
            on_start: Vec::new(),
            on: BTreeMap::new(),
            on_end: Vec::new(),
            journal_lines: true,
            reads_frames: false,
        }
    }
}

/// A valid definition of a tool that takes any arguments.
pub fn plain_tool(name: &str) -> String {
    let description = format!("The {name} tool");
    let schema = serde_json::json!({"type": "object", "properties": {}});
    serde_json::json!({"name": name, "description": description, "inputSchema": schema}).to_string()
}

/// One thing that a server does. When a request's steps have not replied, the default reply follows.
///
/// In `Stdout`, `Flood`, `Result` and `Error`, `$ID` stands for the request's id, `$TOKEN` for its
/// progress token and `$REPLY` for the default reply, without a newline.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    /// Sends the default reply now. Twice sends it twice.
    Reply,
    /// Replies with this JSON text as the result.
    Result(String),
    /// Replies with this JSON text as the error.
    Error(String),
    /// Leaves out the default reply.
    NoReply,
    /// Replies with one text of this many bytes, and with the id last.
    LargeReply(usize),
    /// Replies with a handle to a task of this id, which the remaining steps complete.
    Task(String),

    /// Writes this in one piece, adding no newline. With `$REPLY` in it, it counts as the reply.
    Stdout(String),
    Bytes(Vec<u8>),
    /// Writes this line to stderr.
    Stderr(String),
    /// Writes this to stdout so many times, adding no newlines.
    Flood(String, usize),
    FloodStderr(String, usize),

    /// Sends so many progress notifications, if the request has a token.
    Progress(u32),
    /// Sends a log message of this level and text, if the client's log level admits it.
    Log(String, String),
    /// Reports an update of this URI to whoever subscribed to it.
    Updated(String),
    /// Reports a change of `tools`, `prompts` or `resources`.
    ListChanged(String),
    /// Sends a notification of this method and params.
    Notify(String, Value),
    /// Asks the client these methods and params, the way the era does. The results (or errors) are
    /// appended to `answers` in the default reply.
    Ask(Vec<(String, Value)>),

    /// Milliseconds. Other requests are served meanwhile.
    Sleep(u64),
    /// Waits until the gate of this name is opened. Other requests are served meanwhile.
    WaitFor(String),
    /// Opens the gate of this name, to tell a test how far the steps have come.
    Open(String),
    /// Reads no more of stdin until the gate is opened. No step beside it may wait.
    StopReadingUntil(String),
    /// Never gets further, until the spec file is deleted.
    Hang,

    Exit(i32),
    /// Dies of a signal.
    Abort,
    /// Unix only.
    CloseStdout,
    /// Survives and journals SIGTERM, SIGINT and SIGHUP. Unix only.
    IgnoreSignals,
    /// Starts a process that ignores signals, shares our stdout and stderr, and hangs.
    Grandchild,
    /// Starts this program with this argument, and does not wait for it.
    Start([String; 2]),
    /// Listens on this loopback port, or exits as a Node.js server does when it is taken.
    HoldPort(u16),
    /// Locks a file of this name beside the spec, or exits as SQLite's users do when it is taken.
    HoldLock(String),
}

/// A line of the journal, which every launch of one spec appends to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    Launched(Launch),
    Received { pid: u32, line: String },
    InputEnded { pid: u32 },
    Signalled { pid: u32, signal: String },
    Grandchild { pid: u32 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub pid: u32,
    /// Those after the spec's path.
    pub args: Vec<String>,
    pub cwd: std::path::PathBuf,
    pub env: BTreeMap<String, String>,
}
