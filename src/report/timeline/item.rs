//! What a timeline is made of: calls, and the records that belong to none.

use compact_str::CompactString;
use serde::Serialize;

use crate::transcript::{Record, parse_time};

const PROBLEM_TYPES: [&str; 5] = ["failure", "warning", "noise", "dropped", "gap"];

pub enum Item<'a> {
    Call(&'a Call),
    Event(&'a Record<'a>),
}

/// A request and its outcome, on both sides of the gateway.
#[derive(Clone, Default, Serialize)]
#[serde(tag = "type", rename = "call", rename_all = "camelCase")]
pub struct Call {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<CompactString>,
    /// The server's name for the tool or prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<CompactString>,
    /// The host's name for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exposed_name: Option<CompactString>,
    pub time: CompactString,
    pub from: Party,
    pub method: CompactString,
    pub outcome: Outcome,
    pub ms: Option<f64>,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    /// For a failed call, an excerpt of what its server wrote during it and just after it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stderr: Vec<String>,
    /// When the outcome became known.
    #[serde(skip)]
    pub end_time: CompactString,
    #[serde(skip)]
    pub lines: Lines,
}

/// A call's records. All are absent from a timeline that keeps no bodies.
#[derive(Clone, Default)]
pub struct Lines {
    pub request: Option<String>,
    /// A host's request as the server got it, and the server's reply.
    pub forwarded: Option<String>,
    pub server_reply: Option<String>,
    pub reply: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Party {
    Host,
    #[default]
    Gateway,
    Server,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Ok,
    Error,
    Cancelled,
    /// The server never replied, whatever the host was told.
    Unanswered,
    #[default]
    Waiting,
    /// The reply may lie in a gap.
    Unknown,
}

impl Lines {
    pub fn named(&self) -> impl Iterator<Item = (&'static str, &str)> {
        [
            ("request", &self.request),
            ("forwarded", &self.forwarded),
            ("serverReply", &self.server_reply),
            ("reply", &self.reply),
        ]
        .into_iter()
        .filter_map(|(name, line)| Some((name, line.as_deref()?)))
    }
}

impl Call {
    pub fn failed(&self) -> bool {
        matches!(self.outcome, Outcome::Error | Outcome::Unanswered)
    }

    /// Ends it at `time`, which gives its duration unless the reply's record did.
    pub fn end(&mut self, outcome: Outcome, time: &str) {
        let elapsed = || {
            parse_time(time)?
                .duration_since(parse_time(&self.time)?)
                .ok()
        };
        self.ms = (self.ms).or_else(|| Some(elapsed()?.as_micros() as f64 / 1000.0));
        (self.outcome, self.end_time) = (outcome, time.into());
    }
}

impl Item<'_> {
    pub fn server(&self) -> Option<&str> {
        match self {
            Self::Call(call) => call.server.as_deref(),
            Self::Event(record) => record.server.as_deref(),
        }
    }

    /// Its position in the timeline: for a call, its end.
    pub fn time(&self) -> &str {
        match self {
            Self::Call(call) => &call.end_time,
            Self::Event(record) => &record.time,
        }
    }

    pub fn is_problem(&self) -> bool {
        match self {
            // A server refuses the other era's handshake, over HTTP often with no reply.
            // A start that really failed has its own record.
            Self::Call(call) => {
                let is_probe = matches!(&*call.method, "initialize" | "server/discover");
                call.failed() && !(call.from == Party::Gateway && is_probe)
            }
            Self::Event(record) => record.is_crash() || PROBLEM_TYPES.contains(&&*record.kind),
        }
    }

    /// Whether it only repeats another item, or is protocol housekeeping.
    pub fn is_routine(&self) -> bool {
        let record = match self {
            Self::Call(call) => return call.method == "ping" && call.outcome == Outcome::Ok,
            Self::Event(record) => record,
        };
        let Some((_, message)) = record.traffic() else {
            return record.kind == "config";
        };
        let is_relayed =
            record.kind == "out" && record.server.is_none() && message.method.is_some();
        match &*message.method_name() {
            "notifications/initialized" | "notifications/cancelled" => true,
            method => is_relayed && !method.ends_with("/list_changed"),
        }
    }

    /// One line of JSON. An event is its record; a call holds its records.
    pub fn to_json(&self) -> String {
        let call = match self {
            Self::Call(call) => call,
            Self::Event(record) => return record.line().to_owned(),
        };
        let mut json = serde_json::to_string(call).unwrap_or_default();
        // The records are JSON already, and go in byte for byte before the closing brace.
        json.pop();
        for (key, line) in call.lines.named() {
            json += &format!(r#","{key}":{line}"#);
        }
        json + "}"
    }
}
