//! The records of a transcript, other than messages and lines of text.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Raised only when an older reader would misread a file. New fields and types leave it alone.
pub const VERSION: u64 = 1;

/// Begins a shared server's line, or the name of its logger, that may be about another window's call.
pub const SHARED_MARK: &str = "[shared] ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// Received by the gateway.
    In,
    /// Sent by the gateway.
    Out,
}

/// The first record of every file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    /// When the run began.
    pub time: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub version: u64,
    pub run: String,
    pub part: u32,
    pub trunkline: String,
    pub os: String,
    pub arch: String,
    pub pid: u32,
    pub command: String,
    pub workspace: Option<String>,
    pub bodies: String,
    /// In a report: it was made while the run went on, so its open calls have not failed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub live: bool,
}

pub enum Event {
    Start {
        generation: u32,
        pid: Option<u32>,
    },
    Ready {
        protocol: String,
    },
    Exit {
        code: Option<i32>,
        signal: Option<i32>,
        expected: bool,
    },
    /// Holds a diagnosis.
    Failure(Value),
    Restart {
        after: Duration,
    },
    /// The message before this one was not passed on.
    Dropped {
        reason: &'static str,
    },
    Warning(String),
    /// What became of the question that `confirm` puts before a call.
    Confirm {
        call: u64,
        tool: String,
        decision: &'static str,
        reason: Option<&'static str>,
    },
    /// The server's entry as written.
    Config(Value),
    /// From the host's roots.
    Workspace(Option<String>),
}

impl Event {
    /// The record's `type`, and its other fields as an object with at least one.
    pub(super) fn into_record(self) -> (&'static str, Value) {
        match self {
            Self::Start { generation, pid } => {
                ("start", json!({"generation": generation, "pid": pid}))
            }
            Self::Ready { protocol } => ("ready", json!({"protocol": protocol})),
            Self::Exit {
                code,
                signal,
                expected,
            } => (
                "exit",
                json!({"code": code, "signal": signal, "expected": expected}),
            ),
            Self::Failure(diagnosis) => ("failure", json!({"diagnosis": diagnosis})),
            Self::Restart { after } => ("restart", json!({"afterMs": after.as_millis() as u64})),
            Self::Dropped { reason } => ("dropped", json!({"reason": reason})),
            Self::Warning(text) => ("warning", json!({"text": text})),
            Self::Confirm {
                call,
                tool,
                decision,
                reason,
            } => (
                "confirm",
                json!({"call": call, "tool": tool, "decision": decision, "reason": reason}),
            ),
            Self::Config(entry) => ("config", json!({"entry": entry})),
            Self::Workspace(folder) => ("workspace", json!({"folder": folder})),
        }
    }
}

/// UTC with microseconds. Its width is fixed, so it sorts as text.
pub fn timestamp(time: SystemTime) -> String {
    // The formatter panics outside these years, which a broken clock or a damaged file can give.
    let year_9999 = UNIX_EPOCH + Duration::from_secs(253_402_300_799);
    humantime::format_rfc3339_micros(time.clamp(UNIX_EPOCH, year_9999)).to_string()
}

/// The last record of a run that has ended in order.
pub fn end_line(time: SystemTime) -> String {
    format!("{}\n", json!({"time": timestamp(time), "type": "end"}))
}

/// Records that were lost, from `since` on.
pub struct Gap {
    pub since: SystemTime,
    pub records: u64,
    pub reason: String,
}

impl Gap {
    pub fn extend(gap: &mut Option<Self>, records: u64, reason: impl FnOnce() -> String) {
        let open = || Self {
            since: SystemTime::now(),
            records: 0,
            reason: reason(),
        };
        gap.get_or_insert_with(open).records += records;
    }

    pub fn line(&self) -> String {
        let (time, records, reason) = (timestamp(self.since), self.records, &self.reason);
        let record = json!({"time": time, "type": "gap", "records": records, "reason": reason});
        format!("{record}\n")
    }
}
