//! What each recorded server was asked, and what it then did. Both kinds of replay work from this.

use std::collections::BTreeMap;

use crate::diagnose::Diagnosis;
use crate::report::runs::{Source, unknown_server};
use crate::report::timeline::request_key::{Hop, Role};
use crate::transcript::{Direction, Record};
use crate::wire::{Json, Message, Splice};

#[derive(Default)]
pub struct Script {
    /// What the server's first process printed before it was asked anything.
    pub opening: Vec<Step>,
    pub scenes: Vec<Scene>,
    pub was_ready: bool,
    pub noise_lines: u64,
    /// The scenes that have had no reply, oldest first.
    open: Vec<(Hop, usize)>,
}

/// One request, and all that the server did because of it or after it.
pub struct Scene {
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
    /// A notification, or a request of the server's own.
    Send(String),
    Noise(String),
    Stderr(String),
    Exit(u8),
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

impl Scene {
    pub fn reply(&self) -> Option<&Body> {
        self.steps.iter().find_map(|step| match step {
            Step::Reply(body) => Some(body),
            _ => None,
        })
    }

    pub fn target(&self) -> Option<String> {
        target_of(&self.params)
    }
}

/// The tool, prompt, resource or page that a request is about.
pub fn target_of(params: &str) -> Option<String> {
    let params = Json::parse(params)?;
    ["name", "uri", "cursor"]
        .iter()
        .find_map(|key| params.text(key))
        .map(String::from)
}

/// A request's params without what belongs to one connection, such as its progress token.
pub fn portable_params(request: &Message) -> String {
    let params = request
        .params
        .filter(|params| params.is_object())
        .unwrap_or(Json::EMPTY_OBJECT);
    let mut edits = Splice::new(params.raw());
    edits.remove(params, &["_meta"]);
    edits.finish()
}

/// The script of every server in the records, or of one.
pub fn read(
    source: &mut Source,
    only: Option<&str>,
) -> Result<BTreeMap<String, Script>, Diagnosis> {
    let mut scripts = BTreeMap::<String, Script>::new();
    source.read(|record| {
        if let Some(server) = record.server.as_deref() {
            let script = scripts.entry(server.to_owned()).or_default();
            if only.is_none_or(|only| only == server) {
                script.push(record);
            }
        }
    })?;
    if let Some(id) = only.filter(|id| !scripts.contains_key(*id)) {
        return Err(unknown_server(id, scripts.keys().map(String::as_str)));
    }
    scripts.retain(|_, script| !script.scenes.is_empty());
    Ok(scripts)
}

impl Script {
    fn push(&mut self, record: &Record) {
        match (record.traffic(), Hop::of(record)) {
            (Some((Direction::Out, request)), Some((Role::Request, hop))) => {
                self.open.push((hop, self.scenes.len()));
                self.scenes.push(Scene {
                    method: request.method_name().into(),
                    params: portable_params(request),
                    request: Body::of(record, request),
                    steps: Vec::new(),
                    crashed: false,
                });
            }
            (Some((Direction::Out, _)), Some((Role::Cancellation, hop))) => _ = self.close(&hop),
            (Some((Direction::In, reply)), Some((Role::Reply, hop))) => {
                // A late or second reply is part of the fault.
                let asked = |scene: &Scene| {
                    scene
                        .request
                        .message()
                        .is_some_and(|request| request.id == reply.id)
                };
                if let Some(scene) = self
                    .close(&hop)
                    .or_else(|| self.scenes.iter().rposition(asked))
                {
                    self.scenes[scene]
                        .steps
                        .push(Step::Reply(Body::of(record, reply)));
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
            "stderr" => self.add(Step::Stderr(record.text("text").into())),
            "noise" => {
                self.noise_lines += 1;
                self.add(Step::Noise(record.text("text").into()));
            }
            "exit" if record.is_crash() => {
                let number = |key| record.json().get(key).and_then(Json::as_i64);
                // As a shell reports a death by signal.
                let code =
                    number("code").or(number("signal").map(|signal| signal.saturating_add(128)));
                self.add(Step::Exit(
                    code.and_then(|code| code.try_into().ok()).unwrap_or(1),
                ));
                for (_, scene) in self.open.drain(..) {
                    self.scenes[scene].crashed = true;
                }
            }
            _ => {}
        }
    }

    fn close(&mut self, hop: &Hop) -> Option<usize> {
        let at = self.open.iter().rposition(|(open, _)| open == hop)?;
        Some(self.open.remove(at).1)
    }

    /// Blames the newest open request, or else the last one.
    fn add(&mut self, step: Step) {
        let mut open = self.open.iter().rev().map(|&(_, scene)| scene);
        let cause = open.find(|&scene| self.scenes[scene].method != "subscriptions/listen");
        match cause.or(self.scenes.len().checked_sub(1)) {
            Some(scene) => self.scenes[scene].steps.push(step),
            None => self.opening.push(step),
        }
    }
}
