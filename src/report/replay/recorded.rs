//! What each recorded server was asked, and what it then did. Both kinds of replay work from this.

use std::collections::BTreeMap;

use crate::diagnose::Diagnosis;
use crate::report::runs::{TranscriptFile, unknown_server};
use crate::report::timeline::request_key::{MessageRole, RequestKey};
use crate::transcript::{Direction, Record};
use crate::wire::{Json, Message, Splice};

#[derive(Default)]
pub struct RecordedServer {
    /// What the server's first process printed before it was asked anything.
    pub startup: Vec<Step>,
    pub exchanges: Vec<Exchange>,
    pub was_ready: bool,
    pub noise_lines: u64,
    /// The exchanges with no reply yet, oldest first.
    open: Vec<(RequestKey, usize)>,
}

/// One request, and all that the server did because of it or after it.
pub struct Exchange {
    pub method: String,
    /// A JSON object, without `_meta`.
    pub params: String,
    pub request: Body,
    pub steps: Vec<Step>,
    /// The server died with this request open.
    pub crashed: bool,
}

pub enum Step {
    Reply(Body),
    /// A notification or a server request.
    Send(String),
    /// Noise or a crash, which is replayed as it is.
    Act(Action),
}

#[derive(Clone)]
pub enum Action {
    Stdout(String),
    Stderr(String),
    Exit(u8),
}

/// Why a request got no valid reply.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    Died,
    Silent,
    Invalid,
}

pub struct Body {
    /// The message, or only its outline if there is a `head`.
    pub text: String,
    /// All that was kept of a cut message.
    pub head: Option<String>,
}

impl Body {
    fn of(record: &Record, message: &Message) -> Self {
        Self {
            text: message.text.to_owned(),
            head: record.cut.then(|| record.text("head").into()),
        }
    }

    pub fn message(&self) -> Option<Message<'_>> {
        Message::parse(&self.text).ok()
    }
}

impl Exchange {
    pub fn reply(&self) -> Option<&Body> {
        self.steps.iter().find_map(|step| match step {
            Step::Reply(body) => Some(body),
            _ => None,
        })
    }

    pub fn fault(&self) -> Option<Fault> {
        match self.reply() {
            Some(body) => (!body.message()?.is_valid_reply()).then_some(Fault::Invalid),
            None if self.crashed => Some(Fault::Died),
            None => Some(Fault::Silent),
        }
    }

    pub fn ends_in_exit(&self) -> bool {
        (self.steps.iter()).any(|step| matches!(step, Step::Act(Action::Exit(_))))
    }

    pub fn target(&self) -> Option<String> {
        target_of(&self.params)
    }
}

/// The tool, prompt, resource or page that a request is about.
pub fn target_of(params: &str) -> Option<String> {
    let params = Json::parse(params)?;
    let keys = ["name", "uri", "cursor"];
    keys.iter().find_map(|key| Some(params.text(key)?.into()))
}

/// A request's params without what belongs to one connection, such as its progress token.
pub fn portable_params(request: &Message) -> String {
    let params = request.params.filter(|params| params.is_object());
    let params = params.unwrap_or(Json::EMPTY_OBJECT);
    let mut edits = Splice::new(params.raw());
    edits.remove(params, &["_meta"]);
    edits.finish()
}

/// The recording of every server, or of one.
pub fn read(
    file: &mut TranscriptFile,
    only: Option<&str>,
) -> Result<BTreeMap<String, RecordedServer>, Diagnosis> {
    let mut recordings = BTreeMap::<String, RecordedServer>::new();
    file.read(|record| {
        if let Some(server) = record.server.as_deref() {
            let recording = recordings.entry(server.to_owned()).or_default();
            if only.is_none_or(|only| only == server) {
                recording.push(record);
            }
        }
    })?;
    if let Some(id) = only.filter(|id| !recordings.contains_key(*id)) {
        return Err(unknown_server(id, recordings.keys().map(String::as_str)));
    }
    recordings.retain(|_, recording| !recording.exchanges.is_empty());
    Ok(recordings)
}

impl RecordedServer {
    fn push(&mut self, record: &Record) {
        match (record.traffic(), RequestKey::of(record)) {
            (Some((Direction::Out, request)), Some((MessageRole::Request, key))) => {
                self.open.push((key, self.exchanges.len()));
                self.exchanges.push(Exchange {
                    method: request.method_name().into(),
                    params: portable_params(request),
                    request: Body::of(record, request),
                    steps: Vec::new(),
                    crashed: false,
                });
            }
            (Some((Direction::Out, _)), Some((MessageRole::Cancellation, key))) => {
                _ = self.close(&key)
            }
            (Some((Direction::In, reply)), Some((MessageRole::Reply, key))) => {
                // A late or second reply is part of the fault.
                let has_id = |request: Message| request.id == reply.id;
                let asked = |exchange: &Exchange| exchange.request.message().is_some_and(has_id);
                let open = self.close(&key);
                if let Some(index) = open.or_else(|| self.exchanges.iter().rposition(asked)) {
                    let step = Step::Reply(Body::of(record, reply));
                    self.exchanges[index].steps.push(step);
                }
            }
            (Some((Direction::In, message)), _) if !record.cut => {
                self.add(Step::Send(message.text.into()))
            }
            (Some(_), _) => {}
            (None, _) => self.event(record),
        }
    }

    fn event(&mut self, record: &Record) {
        match &*record.kind {
            "ready" => self.was_ready = true,
            "stderr" => self.add(Step::Act(Action::Stderr(record.text("text").into()))),
            "noise" => {
                self.noise_lines += 1;
                self.add(Step::Act(Action::Stdout(record.text("text").into())));
            }
            "exit" if record.is_crash() => {
                let number = |key| record.json().get(key).and_then(Json::as_i64);
                // As a shell reports a death by signal.
                let signal = number("signal").map(|signal| signal.saturating_add(128));
                let code = (number("code").or(signal)).and_then(|code| code.try_into().ok());
                self.add(Step::Act(Action::Exit(code.unwrap_or(1))));
                for (_, exchange) in self.open.drain(..) {
                    self.exchanges[exchange].crashed = true;
                }
            }
            _ => {}
        }
    }

    fn close(&mut self, key: &RequestKey) -> Option<usize> {
        let at = self.open.iter().rposition(|(open, _)| open == key)?;
        Some(self.open.remove(at).1)
    }

    /// Attributes a step to the newest open request, or else to the last one.
    fn add(&mut self, step: Step) {
        let mut open = self.open.iter().rev().map(|&(_, exchange)| exchange);
        let cause =
            open.find(|&exchange| self.exchanges[exchange].method != "subscriptions/listen");
        match cause.or(self.exchanges.len().checked_sub(1)) {
            Some(exchange) => self.exchanges[exchange].steps.push(step),
            None => self.startup.push(step),
        }
    }
}
