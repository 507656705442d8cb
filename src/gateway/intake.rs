//! From a line of the host's to a request in the table, an answer, or a notification.

use serde_json::json;
use tokio::time::Instant;

use super::Gateway;
use super::requests::{Method, Request, Stage};
use crate::protocol::translate::RequestMeta;
use crate::protocol::{
    Era, LEGACY_VERSIONS, LogLevel, MODERN, code, compose, meta, supported_versions,
};
use crate::transcript::{Direction, Note, Peer};
use crate::wire::{Id, Json, Line, Malformed, Message, Oversized, Splice, compact};

const MAX_BATCH_MEMBERS: usize = 4096;

impl Gateway {
    #[inline]
    pub(super) fn take_line(&mut self, line: Line<'_>) {
        match line {
            Line::TooLong(oversized) => self.refuse_oversized(oversized),
            Line::Text(text) => {
                // PowerShell starts its output with a byte order mark.
                let text = compact(text.trim_start_matches('\u{feff}').trim_ascii());
                match text.as_bytes().first() {
                    None => {}
                    Some(b'[') => self.take_batch(&text),
                    Some(_) => self.take_message(&text, None),
                }
            }
        }
    }

    fn take_batch(&mut self, text: &str) {
        let members = Json::parse(text).into_iter().flat_map(Json::items);
        let members: Vec<Json<'_>> = members.take(MAX_BATCH_MEMBERS + 1).collect();
        if members.is_empty() {
            return self.take_message(text, None);
        } else if members.len() > MAX_BATCH_MEMBERS {
            return self.reject(
                None,
                None,
                code::INVALID_REQUEST,
                "a batch may hold at most 4,096 messages",
            );
        }
        let batch = Some(self.host.begin_batch());
        members
            .into_iter()
            .for_each(|member| self.take_message(member.raw(), batch));
        self.host.settle(batch);
    }

    #[inline]
    fn take_message(&mut self, text: &str, batch: Option<u64>) {
        let message = match Message::parse(text) {
            Ok(message) if message.is_bare() => {
                return self.take_malformed(text, &Malformed::NotJsonRpc { id: message.id }, batch);
            }
            Ok(message) => message,
            Err(malformed) => return self.take_malformed(text, &malformed, batch),
        };
        let number = message
            .method
            .and(message.id)
            .map(|_| self.requests.next_number());
        let note = Note {
            call: number,
            took: None,
        };
        self.host
            .recorder
            .message(Peer::HOST, Direction::In, message.text, note);
        match (message.id, number) {
            (Some(id), Some(number)) => self.take_request_line(number, id, &message, batch),
            (Some(id), None) => self.take_answer(id, &message),
            (None, _) if message.method.is_none() => {}
            (None, _)
                if message.root().get("id").is_some()
                    && !message.method_name().starts_with("notifications/") =>
            {
                self.reject(
                    None,
                    batch,
                    code::INVALID_REQUEST,
                    "a request's id must not be null",
                );
            }
            (None, _) => self.take_notification(&message),
        }
    }

    fn take_malformed(&mut self, text: &str, malformed: &Malformed<'_>, batch: Option<u64>) {
        self.host.recorder.noise(Peer::HOST, text);
        let Malformed::NotJsonRpc { id } = malformed else {
            return self.reject(
                None,
                batch,
                code::PARSE_ERROR,
                "this line is not JSON; send one message a line",
            );
        };
        let has = |key: &str| Json::parse(text).and_then(|value| value.get(key)).is_some();
        // The id of a reply is one of ours, and means something else to the host.
        if has("method") || !(has("result") || has("error")) {
            let why = r#"not a JSON-RPC request: it needs "jsonrpc": "2.0", a method, and a string or number as its id"#;
            self.reject(id.map(Json::raw), batch, code::INVALID_REQUEST, why);
        }
    }

    fn refuse_oversized(&mut self, oversized: Oversized) {
        let why = "a message may be at most 64 MiB";
        self.host
            .recorder
            .noise(Peer::HOST, "(a message of more than 64 MiB)");
        let id = oversized.id.as_ref().map(Id::raw);
        if !oversized.is_reply {
            self.reject(id, None, code::INVALID_REQUEST, why);
        } else if let Some(number) = id.and_then(|id| id.parse().ok()) {
            self.refuse_question(number, why);
        }
    }

    /// Replies to something that never entered the table.
    fn reject(&mut self, id: Option<&str>, batch: Option<u64>, code: i64, why: &str) {
        self.host.expect_reply(batch);
        let reply = compose::refusal(id.unwrap_or("null"), code, why);
        self.host
            .reply(batch, &Splice::new(&reply), Note::default());
    }

    #[inline]
    fn take_request_line(
        &mut self,
        number: u64,
        id: Json<'_>,
        message: &Message<'_>,
        batch: Option<u64>,
    ) {
        let fields = RequestMeta::of(message);
        let name = message.method_name();
        let era = match &*name {
            "initialize" => Era::Legacy,
            "server/discover" => Era::Modern,
            _ => fields.era(),
        };
        let method = Method::named(&name, era);
        let request = Request {
            id: Id::new(id),
            era,
            method,
            batch,
            began: Instant::now(),
            progress_token: fields.progress_token.map(Id::new),
            had_progress: false,
            has_protocol_fields: fields.version.is_some(),
            log_level: fields.log_level.and_then(LogLevel::parse),
            abilities: fields.capabilities.map_or(self.host.abilities, |own| {
                self.host.latest.abilities_of(own)
            }),
            stage: Stage::Unsent,
        };
        if !self.requests.insert(number, request) {
            return self.reject(
                Some(id.raw()),
                batch,
                code::INVALID_REQUEST,
                "a request with this id is still open",
            );
        }
        self.host.expect_reply(batch);
        if message.repeats_a_field {
            return self.refuse(
                number,
                code::INVALID_REQUEST,
                "a key comes twice in the request or its params",
            );
        } else if message.params.is_some_and(|params| !params.is_object()) {
            return self.refuse(number, code::INVALID_PARAMS, "params must be an object");
        } else if era == Era::Modern
            && let Some(error) = modern_error(&fields, method)
        {
            return self.answer_error(number, &error);
        }
        if self.offer.is_none() || !self.host.has_moved_on || method == Method::Initialize {
            self.meet_host(method, era, message, fields.capabilities);
        }
        self.route(number, message);
    }

    fn take_notification(&mut self, notification: &Message<'_>) {
        match &*notification.method_name() {
            "notifications/initialized" => self.host_moved_on(),
            "notifications/cancelled" => {
                let number = notification
                    .param("requestId")
                    .and_then(|id| self.requests.number_of(id));
                let reason = notification.param("reason").and_then(Json::as_str);
                if let Some(number) = number {
                    self.cancel(number, reason.as_deref().unwrap_or("the host cancelled it"));
                }
            }
            "notifications/progress" => self.relay_progress_to_server(notification),
            "notifications/roots/list_changed" => self.announce_roots(),
            _ => {}
        }
    }
}

/// What is wrong with a modern request's protocol fields. A bare `server/discover` is let through.
#[inline]
fn modern_error(fields: &RequestMeta<'_>, method: Method) -> Option<String> {
    let invalid = |what: String| Some(compose::error_object(code::INVALID_PARAMS, &what));
    let Some(version) = fields.version.and_then(Json::as_str) else {
        let is_bare = method == Method::Discover && fields.era() == Era::Legacy;
        return if is_bare {
            None
        } else {
            invalid(format!("_meta lacks {}", meta::PROTOCOL_VERSION))
        };
    };
    if version != MODERN && !LEGACY_VERSIONS.contains(&&*version) {
        let data = json!({"supported": supported_versions(), "requested": version});
        let error = json!({"code": code::UNSUPPORTED_VERSION, "message": "Unsupported protocol version", "data": data});
        Some(error.to_string())
    } else if !fields.capabilities.is_some_and(Json::is_object) {
        invalid(format!("_meta lacks {}", meta::CLIENT_CAPABILITIES))
    } else if fields
        .log_level
        .is_some_and(|level| LogLevel::parse(level).is_none())
    {
        invalid(format!("{} is not a log level", meta::LOG_LEVEL))
    } else {
        None
    }
}
