//! What a timeline is made of: calls, and the records that belong to none.

use compact_str::CompactString;
use serde::Serialize;

use crate::transcript::{Record, parse_time};
use crate::wire::quote;

pub enum Item<'a> {
    Call(&'a Call),
    Event(&'a Record<'a>),
}

/// A request and what became of it, on both sides of the gateway.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Call {
    #[serde(serialize_with = "as_text")]
    pub time: CompactString,
    pub from: Party,
    #[serde(skip)]
    pub server: Option<CompactString>,
    #[serde(serialize_with = "as_text")]
    pub method: CompactString,
    /// The tool or prompt, as its server calls it.
    #[serde(skip)]
    pub name: Option<CompactString>,
    /// The same, as the host calls it.
    #[serde(skip)]
    pub exposed: Option<CompactString>,
    pub outcome: Outcome,
    pub ms: Option<f64>,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    /// When the outcome became known.
    #[serde(skip)]
    pub end_time: CompactString,
    #[serde(skip)]
    pub lines: Lines,
}

/// A call's records. All are absent from a timeline that keeps no bodies.
#[derive(Default)]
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
        let Self {
            request,
            forwarded,
            server_reply,
            reply,
        } = self;
        [
            ("request", request),
            ("forwarded", forwarded),
            ("serverReply", server_reply),
            ("reply", reply),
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
        self.ms = self
            .ms
            .or_else(|| Some(elapsed()?.as_micros() as f64 / 1000.0));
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

    /// Where it stands in the timeline: for a call, at its end.
    pub fn time(&self) -> &str {
        match self {
            Self::Call(call) => &call.end_time,
            Self::Event(record) => &record.time,
        }
    }

    pub fn is_problem(&self) -> bool {
        match self {
            // A legacy server tells its era by refusing the probe, over HTTP often with no reply.
            // A start that really failed has its own record.
            Self::Call(call) => {
                call.failed() && !(call.from == Party::Gateway && call.method == "server/discover")
            }
            Self::Event(record) => {
                record.is_crash()
                    || matches!(
                        &*record.kind,
                        "failure" | "warning" | "noise" | "dropped" | "gap"
                    )
            }
        }
    }

    /// Whether it only repeats another item, or is the protocol's small talk.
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
        let mut json = String::from(r#"{"type":"call""#);
        for (key, text) in [
            ("server", &call.server),
            ("name", &call.name),
            ("exposedName", &call.exposed),
        ] {
            json.extend(
                text.as_ref()
                    .map(|text| format!(r#","{key}":{}"#, quote(text))),
            );
        }
        let fields = serde_json::to_string(call).unwrap_or_default();
        json.extend([",", fields.trim_matches(['{', '}'])]);
        json.extend(
            call.lines
                .named()
                .map(|(key, line)| format!(r#","{key}":{line}"#)),
        );
        json + "}"
    }
}

fn as_text<S: serde::Serializer>(text: &str, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(text)
}
