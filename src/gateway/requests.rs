//! The table of the host's open requests. Replying means removing the entry, so each is answered
//! at most once.

use foldhash::HashMap;
use tokio::time::Instant;

use super::Gateway;
use crate::catalog::Kind;
use crate::diagnose::Diagnosis;
use crate::downstream::Task;
use crate::protocol::capabilities::Abilities;
use crate::protocol::{Era, LogLevel, code, compose, translate};
use crate::transcript::Note;
use crate::wire::{Id, Json, Splice};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Initialize,
    Discover,
    Ping,
    List(Kind),
    CallTool,
    GetPrompt,
    Read,
    Complete,
    Subscribe,
    Unsubscribe,
    Listen,
    SetLevel,
    ListTasks,
    /// `tasks/result`, whose reply ends the task.
    TaskResult,
    OtherTask,
    Unknown,
}

impl Method {
    #[inline]
    pub fn named(name: &str, era: Era) -> Self {
        match (name, era) {
            ("tools/call", _) => Self::CallTool,
            ("prompts/get", _) => Self::GetPrompt,
            ("resources/read", _) => Self::Read,
            ("completion/complete", _) => Self::Complete,
            ("initialize", _) => Self::Initialize,
            ("server/discover", _) => Self::Discover,
            ("tasks/get" | "tasks/cancel", _) | ("tasks/update", Era::Modern) => Self::OtherTask,
            ("subscriptions/listen", Era::Modern) => Self::Listen,
            ("ping", Era::Legacy) => Self::Ping,
            ("resources/subscribe", Era::Legacy) => Self::Subscribe,
            ("resources/unsubscribe", Era::Legacy) => Self::Unsubscribe,
            ("logging/setLevel", Era::Legacy) => Self::SetLevel,
            ("tasks/list", Era::Legacy) => Self::ListTasks,
            ("tasks/result", Era::Legacy) => Self::TaskResult,
            _ => Kind::ALL
                .into_iter()
                .find(|kind| kind.method() == name)
                .map_or(Self::Unknown, Self::List),
        }
    }

    /// Whether `input_required` may answer it.
    pub fn takes_input(self) -> bool {
        matches!(self, Self::CallTool | Self::GetPrompt | Self::Read)
    }
}

pub struct Request {
    pub id: Id,
    pub era: Era,
    pub method: Method,
    pub batch: Option<u64>,
    pub began: Instant,
    pub progress_token: Option<Id>,
    pub had_progress: bool,
    pub has_protocol_fields: bool,
    /// A modern request's own.
    pub log_level: Option<LogLevel>,
    pub abilities: Abilities,
    pub stage: Stage,
}

pub enum Stage {
    /// Being routed, or in one of the tables of those that wait or listen.
    Unsent,
    /// The number of its call.
    Forwarded(u64),
    /// The gateway is getting the answer itself.
    Working(#[expect(dead_code, reason = "held so that dropping it aborts the work")] Task),
    /// Answered, but the host must first handle its progress.
    Held {
        reply: String,
        ping: Option<u64>,
        _timer: Task,
    },
}

#[derive(Default)]
pub struct Requests {
    open: HashMap<u64, Request>,
    by_id: HashMap<Id, u64>,
    last_number: u64,
}

impl Requests {
    #[inline]
    pub fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    /// Returns `false`, and leaves the table alone, when the id is in use.
    #[inline]
    pub fn insert(&mut self, number: u64, request: Request) -> bool {
        let is_new = *self.by_id.entry(request.id.clone()).or_insert(number) == number;
        if is_new {
            self.open.insert(number, request);
        }
        is_new
    }

    #[inline]
    pub fn get(&self, number: u64) -> Option<&Request> {
        self.open.get(&number)
    }

    #[inline]
    pub fn get_mut(&mut self, number: u64) -> Option<&mut Request> {
        self.open.get_mut(&number)
    }

    pub fn set_stage(&mut self, number: u64, stage: Stage) {
        if let Some(request) = self.open.get_mut(&number) {
            request.stage = stage;
        }
    }

    pub fn number_of(&self, id: Json<'_>) -> Option<u64> {
        self.by_id.get(&Id::new(id)).copied()
    }

    /// Oldest first.
    pub fn numbers(&self) -> Vec<u64> {
        let mut numbers: Vec<u64> = self.open.keys().copied().collect();
        numbers.sort_unstable();
        numbers
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }
}

impl Gateway {
    /// Sends a whole reply, id included.
    #[inline]
    pub(super) fn reply_now(&mut self, number: u64, reply: &Splice<'_>, now: Instant) {
        if let Some(request) = self.take_request(number) {
            let note = Note {
                call: Some(number),
                took: Some(now - request.began),
            };
            self.host.reply(request.batch, reply, note);
        }
    }

    /// Answers with a result of our own, which is a JSON object.
    pub(super) fn answer(&mut self, number: u64, result: &str) {
        let Some(request) = self.requests.get(number) else {
            return;
        };
        let reply = match (request.era, result.strip_suffix('}')) {
            (Era::Modern, Some("{")) => {
                compose::result(&request.id, format_args!("{{{}}}", translate::COMPLETE))
            }
            (Era::Modern, Some(open)) => compose::result(
                &request.id,
                format_args!("{open},{}}}", translate::COMPLETE),
            ),
            _ => compose::result(&request.id, result),
        };
        self.conclude(number, &Splice::new(&reply), Instant::now());
    }

    pub(super) fn answer_error(&mut self, number: u64, error: &str) {
        if let Some(request) = self.requests.get(number) {
            let reply = compose::error(&request.id, error);
            self.conclude(number, &Splice::new(&reply), Instant::now());
        }
    }

    pub(super) fn refuse(&mut self, number: u64, code: i64, message: &str) {
        let error = compose::error_object(code, &self.context.redactor.text(message));
        self.answer_error(number, &error);
    }

    /// A tool's failure is a result, which the model can read.
    pub(super) fn fail_with_text(&mut self, number: u64, text: &str) {
        match self.requests.get(number).map(|request| request.method) {
            Some(Method::CallTool) => {
                let result =
                    compose::text_result(&self.context.redactor.text(text), r#","isError":true"#);
                self.answer(number, &result);
            }
            _ => self.refuse(number, code::INTERNAL_ERROR, text),
        }
    }

    pub(super) fn fail(&mut self, number: u64, server: &str, why: &Diagnosis) {
        self.fail_with_text(number, &format!("The server `{server}` failed: {why}"));
    }

    pub(super) fn cancel(&mut self, number: u64, reason: &str) {
        if let Some(request) = self.take_request(number) {
            if let Stage::Forwarded(call) = request.stage {
                self.abandon_call(call, reason);
            }
            self.host.settle(request.batch);
            if request.method == Method::Initialize {
                self.host.end_greeting();
            }
        }
    }

    #[inline]
    fn take_request(&mut self, number: u64) -> Option<Request> {
        let request = self.requests.open.remove(&number)?;
        self.requests.by_id.remove(&request.id);
        if !matches!(request.stage, Stage::Forwarded(_)) {
            if let Stage::Held {
                ping: Some(ping), ..
            } = request.stage
            {
                self.questions.remove(ping);
            }
            self.waiting.forget(number);
            self.forget_listener(number);
        }
        if self.host.input_has_ended && self.requests.is_empty() {
            self.handle
                .upgrade()
                .inspect(|handle| handle.answered_all.notify_one());
        }
        Some(request)
    }
}
