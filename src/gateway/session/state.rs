//! The `Session`: how a request is closed, and what may be sent to the host when.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::answer::Answer;
use super::handshake::Handshake;
use super::intake::{self, Incoming};
use super::method::Method;
use super::requests::{Request, Requests, Stage};
use super::sink::Sink;
use crate::downstream::Context;
use crate::gateway::events::{Event, Scheduler};
use crate::protocol::capabilities::{CapabilitiesCache, ClientCapabilities};
use crate::protocol::ids::{BatchId, RequestKey, ServerRequestId};
use crate::protocol::translate::RequestMeta;
use crate::protocol::{Era, code, compose};
use crate::transcript::{Direction, Note, Peer};
use crate::transport::Outbox;
use crate::wire::{Id, Json, Malformed, Message, Oversized, Splice};

const MAX_BATCH_MEMBERS: usize = 4096;
const MAX_EARLY_LOGS: usize = 256;
const MAX_EARLY_LOG_BYTES: usize = 16 * 1024;
/// How long a result waits for the `ping` that shows its progress has been handled.
const BARRIER_TIMEOUT: Duration = Duration::from_millis(500);
/// A stateless host takes no `ping`, so it is given time for a separate read instead.
const BARRIER_DELAY: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Input {
    Open,
    Ended,
    /// The gateway is stopping, and no reply may be held any more.
    Closing,
}

pub struct Session {
    context: Context,
    scheduler: Scheduler,
    sink: Sink,
    handshake: Handshake,
    input: Input,
    requests: Requests,
    capabilities: CapabilitiesCache,
    last_sent: ServerRequestId,
    /// Our requests and servers' logs that wait for the handshake.
    unsent: BTreeMap<ServerRequestId, (String, Option<RequestKey>)>,
    early_logs: Vec<String>,
    /// The request whose reply each `ping` holds back.
    pings: BTreeMap<ServerRequestId, RequestKey>,
    all_answered: CancellationToken,
}

impl Session {
    pub fn new(outbox: &Rc<Outbox>, context: &Context, scheduler: &Scheduler) -> Self {
        Self {
            context: context.clone(),
            scheduler: scheduler.clone(),
            sink: Sink::new(outbox, &context.recorder),
            handshake: Handshake::default(),
            input: Input::Open,
            requests: Requests::default(),
            capabilities: CapabilitiesCache::default(),
            last_sent: ServerRequestId::default(),
            unsent: BTreeMap::new(),
            early_logs: Vec::new(),
            pings: BTreeMap::new(),
            all_answered: CancellationToken::new(),
        }
    }

    pub fn era(&self) -> Era {
        self.handshake.era()
    }

    pub fn capabilities(&self) -> ClientCapabilities {
        self.handshake.capabilities()
    }

    /// Whether the host takes notifications that belong to no request.
    pub fn takes_notifications(&self) -> bool {
        self.era() == Era::Legacy && !self.handshake.awaits_result()
    }

    pub fn input_has_ended(&self) -> bool {
        self.input != Input::Open
    }

    /// Cancelled once the input has ended and no request is open.
    pub fn all_answered(&self) -> CancellationToken {
        self.all_answered.clone()
    }

    #[inline]
    pub fn request(&self, key: RequestKey) -> Option<&Request> {
        self.requests.get(key)
    }

    pub fn stage(&self, key: RequestKey) -> Option<&Stage> {
        self.requests.get(key).map(|request| &request.stage)
    }

    pub fn key_of(&self, id: Json<'_>) -> Option<RequestKey> {
        self.requests.key_of(id)
    }

    /// Oldest first.
    pub fn open_requests(&self) -> Vec<RequestKey> {
        self.requests.keys()
    }

    #[inline]
    pub fn set_stage(&mut self, key: RequestKey, stage: Stage) {
        if let Some(request) = self.requests.get_mut(key) {
            request.stage = stage;
        }
    }

    fn takes_requests(&self) -> bool {
        self.era() == Era::Legacy && self.handshake.is_over()
    }
}

/// What the host sends.
impl Session {
    #[inline]
    pub fn receive(&mut self, message: &Message<'_>, batch: Option<BatchId>) -> Incoming {
        let key = message
            .method
            .and(message.id)
            .map(|_| self.requests.next_key());
        self.context
            .recorder
            .message(Peer::HOST, Direction::In, message.text, note(key, None));
        match (message.id, key) {
            (Some(id), Some(key)) => return self.receive_request(key, id, message, batch),
            (Some(id), None) => match id.as_u64().map(ServerRequestId) {
                Some(ping) if self.pings.contains_key(&ping) => {
                    self.release_held(self.pings[&ping])
                }
                Some(id) => return Incoming::Reply(id),
                None => {}
            },
            (None, _) if message.method.is_none() => {}
            (None, _) if intake::has_null_id(message) => {
                self.reject(
                    None,
                    batch,
                    code::INVALID_REQUEST,
                    "a request's id must not be null",
                );
            }
            (None, _) => return Incoming::Notification,
        }
        Incoming::Handled
    }

    /// The caller takes in each member, then calls `end_batch`.
    pub fn receive_batch<'a>(&mut self, text: &'a str) -> Option<(BatchId, Vec<Json<'a>>)> {
        let members = Json::parse(text).into_iter().flat_map(Json::items);
        let members: Vec<Json<'_>> = members.take(MAX_BATCH_MEMBERS + 1).collect();
        match members.len() {
            0 => self.receive_malformed(text, Message::parse(text), None),
            1..=MAX_BATCH_MEMBERS => return Some((self.sink.begin_batch(), members)),
            _ => self.reject(
                None,
                None,
                code::INVALID_REQUEST,
                "a batch may hold at most 4,096 messages",
            ),
        }
        None
    }

    pub fn end_batch(&mut self, batch: BatchId) {
        self.sink.finish_member(batch);
    }

    /// `parsed` is an error, or a message with neither method, result nor error.
    pub fn receive_malformed(
        &mut self,
        text: &str,
        parsed: Result<Message<'_>, Malformed<'_>>,
        batch: Option<BatchId>,
    ) {
        if !text.is_empty() {
            self.context.recorder.noise(Peer::HOST, text);
            if let Some((id, code, why)) = intake::rejection(text, parsed) {
                self.reject(id.map(Json::raw), batch, code, why);
            }
        }
    }

    /// Returns the request of ours that it was meant to answer, if any.
    pub fn receive_oversized(&mut self, oversized: Oversized) -> Option<ServerRequestId> {
        self.context
            .recorder
            .noise(Peer::HOST, "(a message of more than 64 MiB)");
        let id = oversized.id.as_ref().map(Id::raw);
        if !oversized.is_reply {
            self.reject(
                id,
                None,
                code::INVALID_REQUEST,
                "a message may be at most 64 MiB",
            );
        }
        id.filter(|_| oversized.is_reply)?
            .parse()
            .ok()
            .map(ServerRequestId)
    }

    pub fn on_initialized(&mut self) {
        self.handshake.on_initialized();
        self.send_unsent();
    }

    pub fn end_input(&mut self) {
        if self.input == Input::Open {
            self.input = Input::Ended;
        }
        self.check_all_answered();
    }

    #[inline]
    fn receive_request(
        &mut self,
        key: RequestKey,
        id: Json<'_>,
        message: &Message<'_>,
        batch: Option<BatchId>,
    ) -> Incoming {
        let fields = RequestMeta::of(message);
        let own = fields.capabilities.map(|own| self.capabilities.parse(own));
        let request = intake::request(
            id,
            message,
            &fields,
            own.unwrap_or(self.capabilities()),
            batch,
        );
        let (method, era) = (request.method, request.era);
        if self.requests.insert(key, request).is_err() {
            let why = "a request with this id is still open";
            self.reject(Some(id.raw()), batch, code::INVALID_REQUEST, why);
            return Incoming::Handled;
        }
        self.sink.expect_reply(batch);
        if let Err(refusal) = intake::validate(message, &fields, method, era) {
            self.answer(key, refusal);
            return Incoming::Handled;
        }
        if !self.handshake.is_over() || method == Method::Initialize {
            let hello = self
                .handshake
                .on_request(method, era, message, fields.capabilities);
            self.send_unsent();
            if let Some(hello) = hello {
                return Incoming::FirstRequest(key, hello);
            }
        }
        Incoming::Request(key)
    }
}

/// The ways to close a request.
impl Session {
    pub fn answer(&mut self, key: RequestKey, answer: Answer) {
        if let Some(request) = self.requests.get(key) {
            let reply = answer.into_reply(request, &self.context.redactor);
            self.reply(key, &Splice::new(&reply), Instant::now());
        }
    }

    /// Sends a whole reply, once the host has handled the progress that came before it. A host
    /// that gets both in one read may take the result first and then reject the progress.
    #[inline]
    pub fn reply(&mut self, key: RequestKey, reply: &Splice<'_>, now: Instant) {
        match self.requests.get(key) {
            Some(request) if request.had_progress && self.input != Input::Closing => {
                self.hold(key, request.era, reply.to_text());
            }
            _ => self.close(key, Some((reply, now))).map_or((), drop),
        }
    }

    /// Closes it with no reply, and returns where it was.
    pub fn cancel(&mut self, key: RequestKey) -> Option<Stage> {
        self.close(key, None)
    }

    pub fn release_held(&mut self, key: RequestKey) {
        if let Some(Stage::Held { reply, .. }) =
            self.requests.get_mut(key).map(|open| &mut open.stage)
        {
            let reply = std::mem::take(reply);
            self.close(key, Some((&Splice::new(&reply), Instant::now())));
        }
    }

    pub fn stop_holding_replies(&mut self) {
        self.input = Input::Closing;
        self.open_requests()
            .into_iter()
            .for_each(|key| self.release_held(key));
    }

    fn hold(&mut self, key: RequestKey, era: Era, reply: String) {
        let takes_ping = era == Era::Legacy && self.takes_requests() && !self.input_has_ended();
        let ping = takes_ping
            .then(|| self.send_request(Some(key), |id| compose::request(id, "ping", "{}")));
        self.pings.extend(ping.map(|ping| (ping, key)));
        let delay = if takes_ping {
            BARRIER_TIMEOUT
        } else {
            BARRIER_DELAY
        };
        let _timer = self.scheduler.after(delay, Event::BarrierOver(key));
        self.set_stage(
            key,
            Stage::Held {
                reply,
                ping,
                _timer,
            },
        );
    }

    #[inline]
    fn close(&mut self, key: RequestKey, reply: Option<(&Splice<'_>, Instant)>) -> Option<Stage> {
        let request = self.requests.remove(key)?;
        match reply {
            Some((reply, now)) => {
                let note = note(Some(key), Some(now - request.began));
                self.sink.reply(reply, Some(key), request.batch, note);
            }
            None => request
                .batch
                .into_iter()
                .for_each(|batch| self.sink.finish_member(batch)),
        }
        if let Stage::Held {
            ping: Some(ping), ..
        } = request.stage
        {
            self.pings.remove(&ping);
        }
        if request.method == Method::Initialize {
            self.handshake.on_result();
            for log in std::mem::take(&mut self.early_logs) {
                self.notify(&Splice::new(&log), None);
            }
            self.send_unsent();
        }
        self.check_all_answered();
        Some(request.stage)
    }

    /// Replies to something that never entered the table.
    fn reject(&mut self, id: Option<&str>, batch: Option<BatchId>, code: i64, why: &str) {
        let reply = compose::refusal(id.unwrap_or("null"), code, why);
        self.sink.expect_reply(batch);
        self.sink
            .reply(&Splice::new(&reply), None, batch, Note::default());
    }

    #[inline]
    fn check_all_answered(&self) {
        if self.input_has_ended() && self.requests.is_empty() {
            self.all_answered.cancel();
        }
    }
}

/// What else the host is sent.
impl Session {
    pub fn notify(&self, notification: &Splice<'_>, belongs_to: Option<RequestKey>) {
        self.sink.send(notification, belongs_to, Note::default());
    }

    pub fn send_progress(&mut self, key: RequestKey, notification: &Splice<'_>) {
        if let Some(request) = self.requests.get_mut(key) {
            request.had_progress = true;
            self.sink
                .send(notification, Some(key), note(Some(key), None));
        }
    }

    pub fn send_log(&mut self, log: &Splice<'_>, belongs_to: Option<RequestKey>) {
        if !self.handshake.awaits_result() {
            self.notify(log, belongs_to);
        } else if self.early_logs.len() < MAX_EARLY_LOGS {
            self.early_logs
                .extend(Some(log.to_text()).filter(|text| text.len() <= MAX_EARLY_LOG_BYTES));
        }
    }

    /// `write` makes the request's text from its id. It is sent once the handshake is over.
    pub fn send_request(
        &mut self,
        belongs_to: Option<RequestKey>,
        write: impl FnOnce(ServerRequestId) -> String,
    ) -> ServerRequestId {
        let id = self.last_sent.advance();
        self.unsent.insert(id, (write(id), belongs_to));
        self.send_unsent();
        id
    }

    pub fn withdraw_request(
        &mut self,
        id: ServerRequestId,
        belongs_to: Option<RequestKey>,
        reason: &str,
    ) {
        if self.unsent.remove(&id).is_none() {
            self.notify(&Splice::new(&compose::cancellation(id, reason)), belongs_to);
        }
    }

    fn send_unsent(&mut self) {
        if self.takes_requests() {
            for (text, belongs_to) in std::mem::take(&mut self.unsent).into_values() {
                self.sink
                    .send(&Splice::new(&text), belongs_to, Note::default());
            }
        }
    }
}

#[inline]
fn note(key: Option<RequestKey>, took: Option<Duration>) -> Note {
    Note {
        call: key.map(|key| key.0),
        took,
    }
}
