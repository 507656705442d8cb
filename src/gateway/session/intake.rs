//! Takes in the host's messages: records and checks each, and enters a request in the table.

use tokio::time::Instant;

use super::answer::Answer;
use super::method::Method;
use super::requests::{Request, Stage};
use super::streams::Streams;
use super::{Input, Session, note};
use crate::downstream::ClientHello;
use crate::protocol::capabilities::ClientCapabilities;
use crate::protocol::ids::{BatchId, RequestKey, ServerRequestId};
use crate::protocol::translate::RequestMeta;
use crate::protocol::{Era, LogLevel, code, compose};
use crate::transcript::Peer;
use crate::wire::{Id, Json, Malformed, Message, Oversized};

const MAX_BATCH_MEMBERS: usize = 4096;

/// What is left to do with a message once the session has seen it.
pub enum Incoming {
    Request(RequestKey),
    /// The first request that tells the host's capabilities, which launches the servers.
    FirstRequest(RequestKey, ClientHello),
    Reply(ServerRequestId),
    Notification,
    Handled,
}

impl Session {
    #[inline]
    pub fn receive(&mut self, message: &Message<'_>, batch: Option<BatchId>) -> Incoming {
        let key = message
            .method
            .and(message.id)
            .map(|_| self.requests.next_key());
        self.context
            .recorder
            .received(Peer::HOST, message, note(key, None));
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
            (None, _) if has_null_id(message) => {
                self.reject_invalid(None, batch, "a request's id must not be null");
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
            _ => self.reject_invalid(None, None, "a batch may hold at most 4,096 messages"),
        }
        None
    }

    pub fn end_batch(&mut self, batch: BatchId) {
        self.sink.finish(None, Some(batch));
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
            if let Some((id, code, why)) = rejection(text, parsed) {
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
        if oversized.is_reply {
            return id?.parse().ok().map(ServerRequestId);
        }
        self.reject_invalid(id, None, "a message may be at most 64 MiB");
        None
    }

    /// A stateless client cancels by closing its stream, which the transcript shows as the message that stdio has for it.
    pub fn record_cancellation(&self, key: RequestKey, reason: &str) {
        if let Some(request) = self.request(key) {
            let text = compose::cancellation(&request.id, reason);
            if let Ok(message) = Message::parse(&text) {
                (self.context.recorder).received(Peer::HOST, &message, note(Some(key), None));
            }
        }
    }

    pub fn on_initialized(&mut self) {
        self.handshake.on_initialized();
        self.send_unsent();
    }

    pub fn end_input(&mut self) {
        if self.input == Input::Open {
            self.streams().into_iter().for_each(Streams::close_others);
            self.input = Input::Ended;
        }
        self.check_all_answered();
    }

    fn reject_invalid(&mut self, id: Option<&str>, batch: Option<BatchId>, why: &str) {
        self.reject(id, batch, code::INVALID_REQUEST, why);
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
        let capabilities = own.unwrap_or(self.capabilities());
        let request = read_request(
            id,
            message,
            &fields,
            capabilities,
            batch,
            self.context.now(),
        );
        let (method, era) = (request.method, request.era);
        if self.requests.insert(key, request, self.clients).is_err() {
            let why = "a request with this id is still open";
            self.reject_invalid(Some(id.raw()), batch, why);
            return Incoming::Handled;
        }
        self.sink.expect_reply(Some(key), batch);
        if let Err(refusal) = validate(message, &fields, method, era) {
            self.answer(key, refusal);
            return Incoming::Handled;
        }
        if !self.handshake.is_over() || method == Method::Initialize {
            let may_be_probed = !self.has_streams();
            let hello = (self.handshake).on_request(method, era, message, may_be_probed);
            self.send_unsent();
            if let Some(hello) = hello {
                return Incoming::FirstRequest(key, hello);
            }
        }
        Incoming::Request(key)
    }
}

#[inline]
fn read_request(
    id: Json<'_>,
    message: &Message<'_>,
    fields: &RequestMeta<'_>,
    capabilities: ClientCapabilities,
    batch: Option<BatchId>,
    began: Instant,
) -> Request {
    let name = message.method_name();
    let era = match &*name {
        "initialize" => Era::Legacy,
        "server/discover" => Era::Modern,
        _ => fields.era(),
    };
    Request {
        id: Id::new(id),
        era,
        method: Method::named(&name, era),
        batch,
        began,
        progress_token: fields.progress_token.map(Id::new),
        had_progress: false,
        has_protocol_fields: fields.version.is_some(),
        is_task_call: era == Era::Legacy && message.task.is_some_and(Json::is_object),
        log_level: fields.log_level.and_then(LogLevel::parse),
        capabilities,
        stage: Stage::Received,
    }
}

fn has_null_id(message: &Message<'_>) -> bool {
    message.root().get("id").is_some() && !message.method_name().starts_with("notifications/")
}

/// The id, code and message of the error that a malformed message gets.
fn rejection<'a>(
    text: &str,
    parsed: Result<Message<'a>, Malformed<'a>>,
) -> Option<(Option<Json<'a>>, i64, &'static str)> {
    let (Ok(Message { id, .. }) | Err(Malformed::NotJsonRpc { id })) = parsed else {
        let why = "this line is not JSON; send one message a line";
        return Some((None, code::PARSE_ERROR, why));
    };
    let has = |key: &str| Json::parse(text).and_then(|value| value.get(key)).is_some();
    // A reply gets none: its id is one of ours, and means something else to the host.
    let is_reply = !has("method") && (has("result") || has("error"));
    let why = r#"not a JSON-RPC request: it needs "jsonrpc": "2.0", a method, and a string or number as its id"#;
    (!is_reply).then_some((id, code::INVALID_REQUEST, why))
}

#[inline]
fn validate(
    request: &Message<'_>,
    fields: &RequestMeta<'_>,
    method: Method,
    era: Era,
) -> Result<(), Answer> {
    if request.repeats_a_field {
        let why = "a key comes twice in the request or its params";
        Err(Answer::Refusal(code::INVALID_REQUEST, why.to_owned()))
    } else if request.params.is_some_and(|params| !params.is_object()) {
        Err(Answer::invalid_params("params must be an object"))
    } else if era == Era::Legacy || is_bare_discover(fields, method) {
        Ok(())
    } else {
        fields.validate().map_err(Answer::Error)
    }
}

fn is_bare_discover(fields: &RequestMeta<'_>, method: Method) -> bool {
    method == Method::Discover && fields.version.is_none() && fields.era() == Era::Legacy
}
