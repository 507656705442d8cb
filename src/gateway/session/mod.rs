//! The host's side: its handshake, its open requests, and everything that is written to it.

mod answer;
mod batches;
mod handshake;
mod intake;
mod method;
mod requests;
mod results;
mod roots;
mod sink;
mod streams;
mod subscriptions;
mod workspace;

pub use answer::Answer;
pub use handshake::hello_of;
pub use intake::Incoming;
pub use method::Method;
pub use requests::{Request, Stage};
pub use results::{
    cut_instructions, discover_result, initialize_result, instructions_for, list_result,
};
pub use roots::Roots;
pub use streams::{CallCheck, Clients, Kind, Outgoing, Stream};
pub use subscriptions::{Subscriber, Subscriptions};
pub use workspace::Workspace;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::handshake::Handshake;
use self::requests::Requests;
use self::sink::Sink;
use self::streams::Streams;
use crate::downstream::Context;
use crate::gateway::events::{Event, Scheduler};
use crate::known_hosts::Host;
use crate::protocol::capabilities::{CapabilitiesCache, ClientCapabilities};
use crate::protocol::ids::{BatchId, RequestKey, ServerRequestId};
use crate::protocol::{Era, compose};
use crate::transcript::{self, Note, Peer};
use crate::transport::Outbox;
use crate::wire::{Json, MAX_MESSAGE_BYTES, Splice};

/// More than what is added to a server's request on its way to the host.
const ENVELOPE_BYTES: usize = 256;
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
    clients: Clients,
    handshake: Handshake,
    input: Input,
    requests: Requests,
    capabilities: CapabilitiesCache,
    last_sent: ServerRequestId,
    /// Our requests and servers' logs that wait for the handshake.
    unsent: BTreeMap<ServerRequestId, (String, Option<RequestKey>, Note)>,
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
            clients: Clients::One,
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

    /// For a host that comes over HTTP.
    pub fn use_streams(&mut self, clients: Clients) {
        self.clients = clients;
        self.sink.use_streams(Streams::new(clients));
    }

    /// `None` on stdio, and once no more input is taken.
    pub fn streams(&mut self) -> Option<&mut Streams> {
        self.sink.streams().filter(|_| self.input == Input::Open)
    }

    pub fn has_streams(&self) -> bool {
        self.sink.has_streams()
    }

    #[inline]
    pub fn call_check(&self, key: RequestKey) -> Option<&CallCheck> {
        self.sink.call_check(key)
    }

    #[inline]
    pub fn clients(&self) -> Clients {
        self.clients
    }

    pub fn era(&self) -> Era {
        self.handshake.era()
    }

    pub fn capabilities(&self) -> ClientCapabilities {
        self.handshake.capabilities()
    }

    /// The revision of its legacy requests.
    #[inline]
    pub fn revision(&self) -> &'static str {
        self.handshake.revision()
    }

    /// `None` for one that is not in the table, and before the handshake.
    pub fn host(&self) -> Option<&'static Host> {
        self.handshake.host()
    }

    /// Without a `setting` it is the host's known limit on stdio, in which the SDKs count the line's end.
    pub fn limit_messages(&mut self, setting: Option<usize>) {
        let on_stdio = self.host().filter(|_| !self.has_streams());
        let known = || Some(on_stdio?.client.message_limit? - 1);
        let limit = setting.or_else(known).unwrap_or(MAX_MESSAGE_BYTES);
        self.sink.set_max_message_bytes(limit);
    }

    pub fn max_message_bytes(&self) -> usize {
        self.sink.max_message_bytes()
    }

    /// Why a server's request cannot be put to the host, with our id and fields around it.
    pub fn refuses_size(&self, request: &str) -> Option<String> {
        let (bytes, limit) = (request.len(), self.sink.max_message_bytes());
        let why = || format!("the request is {bytes} bytes, and the host takes at most {limit}");
        (bytes + ENVELOPE_BYTES > limit).then(why)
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

/// The ways to close a request.
impl Session {
    pub fn answer(&mut self, key: RequestKey, answer: Answer) {
        if let Some(request) = self.requests.get(key) {
            let reply = answer.into_reply(request, &self.context.redactor);
            self.reply(key, &Splice::new(&reply), Instant::now());
        }
    }

    /// Sends a whole reply. One that is too large fails its request, as it would end the connection.
    #[inline]
    pub fn reply(&mut self, key: RequestKey, reply: &Splice<'_>, now: Instant) {
        let limit = self.sink.max_message_bytes();
        let excess = reply.length_over(limit);
        match excess.and_then(|bytes| Some((bytes, self.requests.get(key)?))) {
            Some((bytes, request)) => {
                let failure = Answer::too_large(request.method, bytes, limit);
                let failure = failure.into_reply(request, &self.context.redactor);
                self.reply_after_progress(key, &Splice::new(&failure), now);
            }
            None => self.reply_after_progress(key, reply, now),
        }
    }

    /// A host that gets both in one read of stdio may take the result first and then reject the progress.
    #[inline]
    fn reply_after_progress(&mut self, key: RequestKey, reply: &Splice<'_>, now: Instant) {
        match self.requests.get(key) {
            Some(request)
                if request.had_progress && self.input != Input::Closing && !self.has_streams() =>
            {
                self.hold(key, request.era, reply.to_text());
            }
            _ => drop(self.close(key, Some((reply, now)))),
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
        let held = Stage::Held {
            reply,
            ping,
            _timer,
        };
        self.set_stage(key, held);
    }

    #[inline]
    fn close(&mut self, key: RequestKey, reply: Option<(&Splice<'_>, Instant)>) -> Option<Stage> {
        let request = self.requests.get_mut(key)?;
        let (method, batch, began) = (request.method, request.batch, request.began);
        let stage = std::mem::replace(&mut request.stage, Stage::Received);
        self.requests.remove(key);
        match reply {
            Some((reply, now)) => {
                let note = Note {
                    // As in `send_question`.
                    is_outlined: matches!(stage, Stage::Confirming),
                    ..note(Some(key), Some(now - began))
                };
                self.sink.reply(reply, Some(key), batch, note);
            }
            None => self.sink.finish(Some(key), batch),
        }
        if let Stage::Held {
            ping: Some(ping), ..
        } = stage
        {
            self.pings.remove(&ping);
        }
        if method == Method::Initialize {
            self.handshake.on_result();
            for log in std::mem::take(&mut self.early_logs) {
                self.send_log(&Splice::new(&log), None);
            }
            self.send_unsent();
        }
        self.check_all_answered();
        Some(stage)
    }

    /// Replies to something that never entered the table.
    fn reject(&mut self, id: Option<&str>, batch: Option<BatchId>, code: i64, why: &str) {
        let reply = compose::refusal(id.unwrap_or("null"), code, why);
        self.sink.expect_reply(None, batch);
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
        self.notify_as(Kind::Notification, notification, belongs_to);
    }

    fn notify_as(&self, kind: Kind, notification: &Splice<'_>, belongs_to: Option<RequestKey>) {
        if self.admits(notification) {
            (self.sink).send(notification, kind, belongs_to, Note::default());
        }
    }

    fn admits(&self, notification: &Splice<'_>) -> bool {
        let excess = notification.length_over(self.sink.max_message_bytes());
        if let Some(bytes) = excess {
            let text = format!(
                "a notification of {bytes} bytes is too large for the host, and is dropped"
            );
            tracing::warn!("{text}");
            (self.context.recorder).event(Peer::HOST, transcript::Event::Warning(text));
        }
        excess.is_none()
    }

    pub fn send_progress(&mut self, key: RequestKey, notification: &Splice<'_>) {
        if self.admits(notification)
            && let Some(request) = self.requests.get_mut(key)
        {
            request.had_progress = true;
            self.sink.send(
                notification,
                Kind::Optional,
                Some(key),
                note(Some(key), None),
            );
        }
    }

    pub fn send_log(&mut self, log: &Splice<'_>, belongs_to: Option<RequestKey>) {
        if !self.handshake.awaits_result() {
            self.notify_as(Kind::Optional, log, belongs_to);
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
        self.send_noted(belongs_to, Note::default(), write)
    }

    /// The transcript gets only its outline. It quotes a call's arguments, cut and spelled out,
    /// where masking could miss a secret.
    pub fn send_question(
        &mut self,
        about: RequestKey,
        write: impl FnOnce(ServerRequestId) -> String,
    ) -> ServerRequestId {
        let note = Note {
            is_outlined: true,
            ..Note::default()
        };
        self.send_noted(Some(about), note, write)
    }

    fn send_noted(
        &mut self,
        belongs_to: Option<RequestKey>,
        note: Note,
        write: impl FnOnce(ServerRequestId) -> String,
    ) -> ServerRequestId {
        let id = self.last_sent.advance();
        self.unsent.insert(id, (write(id), belongs_to, note));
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
            let cancellation = compose::cancellation(id, reason);
            self.notify_as(Kind::Request, &Splice::new(&cancellation), belongs_to);
        }
    }

    fn send_unsent(&mut self) {
        if self.takes_requests() {
            for (text, belongs_to, note) in std::mem::take(&mut self.unsent).into_values() {
                (self.sink).send(&Splice::new(&text), Kind::Request, belongs_to, note);
            }
        }
    }
}

#[inline]
fn note(key: Option<RequestKey>, took: Option<Duration>) -> Note {
    Note {
        call: key.map(|key| key.0),
        took,
        is_outlined: false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::gateway::testing::{SECOND, TestHost, message};

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_request_is_answered_once_in_the_form_of_its_method_and_era() {
        let mut host = TestHost::operating(Era::Modern).await;
        for method in ["tools/call", "prompts/get"] {
            let (key, _) = host.request(method, json!({}));
            host.session.answer(key, Answer::failure("down"));
            host.session.answer(key, Answer::failure("again"));
        }
        let replies = host.received.take().await;
        assert_eq!(replies.len(), 2);
        assert_eq!(replies[0]["result"]["isError"], true);
        assert_eq!(replies[0]["result"]["resultType"], "complete");
        assert_eq!(
            replies[1]["error"],
            json!({"code": -32603, "message": "down"})
        );
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn an_id_that_is_still_open_is_rejected_and_the_first_request_lives() {
        let mut host = TestHost::operating(Era::Legacy).await;
        let (key, request) = host.request("tools/call", json!({}));
        assert!(matches!(
            host.session.receive(&request, None),
            Incoming::Handled
        ));
        assert_eq!(host.received.take().await[0]["error"]["code"], -32600);
        assert_eq!(host.session.open_requests(), [key]);
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_reply_after_progress_waits_for_the_answer_to_a_ping() {
        let mut host = TestHost::operating(Era::Legacy).await;
        let (key, _) = host.request("tools/call", json!({}));
        host.session.send_progress(key, &Splice::new("{}"));
        host.session.answer(key, Answer::Result("{}".into()));
        let ping = host.received.take().await.pop().unwrap();
        assert_eq!(ping["method"], "ping");
        host.session
            .receive(&message(json!({"id": ping["id"], "result": {}})), None);
        assert_eq!(host.received.take().await[0]["id"], 2);
        assert_eq!(host.events.within(SECOND).await, []);
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn logs_wait_for_the_initialize_result_and_requests_for_initialized() {
        let mut host = TestHost::new(Era::Legacy);
        let (key, _) = host.request("initialize", json!({}));
        host.session.send_log(&Splice::new(r#""log""#), None);
        host.session.send_request(None, |_| r#""kept""#.into());
        let withdrawn = host.session.send_request(None, |_| r#""withdrawn""#.into());
        host.session.withdraw_request(withdrawn, None, "unused");
        host.session.answer(key, Answer::Result("{}".into()));
        assert_eq!(host.received.take().await[1..], ["log"]);
        host.session.on_initialized();
        assert_eq!(host.received.take().await, ["kept"]);
    }
}
