//! Reads and checks one of the host's messages.

use serde_json::json;
use tokio::time::Instant;

use super::answer::Answer;
use super::method::Method;
use super::requests::{Request, Stage};
use crate::downstream::ClientHello;
use crate::protocol::capabilities::ClientCapabilities;
use crate::protocol::ids::{BatchId, RequestKey, ServerRequestId};
use crate::protocol::translate::RequestMeta;
use crate::protocol::{Era, LEGACY_VERSIONS, LogLevel, MODERN, code, meta, supported_versions};
use crate::wire::{Id, Json, Malformed, Message};

/// What is left to do with a message once the session has seen it.
pub enum Incoming {
    Request(RequestKey),
    /// The first request that tells the host's capabilities, which launches the servers.
    FirstRequest(RequestKey, ClientHello),
    Reply(ServerRequestId),
    Notification,
    Handled,
}

#[inline]
pub fn request(
    id: Json<'_>,
    message: &Message<'_>,
    fields: &RequestMeta<'_>,
    capabilities: ClientCapabilities,
    batch: Option<BatchId>,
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
        began: Instant::now(),
        progress_token: fields.progress_token.map(Id::new),
        had_progress: false,
        has_protocol_fields: fields.version.is_some(),
        log_level: fields.log_level.and_then(LogLevel::parse),
        capabilities,
        stage: Stage::Received,
    }
}

pub fn has_null_id(message: &Message<'_>) -> bool {
    message.root().get("id").is_some() && !message.method_name().starts_with("notifications/")
}

/// The id, code and message of the error that a malformed message gets.
pub fn rejection<'a>(
    text: &str,
    parsed: Result<Message<'a>, Malformed<'a>>,
) -> Option<(Option<Json<'a>>, i64, &'static str)> {
    let (Ok(Message { id, .. }) | Err(Malformed::NotJsonRpc { id })) = parsed else {
        return Some((
            None,
            code::PARSE_ERROR,
            "this line is not JSON; send one message a line",
        ));
    };
    let has = |key: &str| Json::parse(text).and_then(|value| value.get(key)).is_some();
    // A reply gets none: its id is one of ours, and means something else to the host.
    let is_reply = !has("method") && (has("result") || has("error"));
    let why = r#"not a JSON-RPC request: it needs "jsonrpc": "2.0", a method, and a string or number as its id"#;
    (!is_reply).then_some((id, code::INVALID_REQUEST, why))
}

#[inline]
pub fn validate(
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
    } else if era == Era::Modern {
        validate_modern(fields, method)
    } else {
        Ok(())
    }
}

/// Checks the protocol fields. A bare `server/discover` is let through.
#[inline]
fn validate_modern(fields: &RequestMeta<'_>, method: Method) -> Result<(), Answer> {
    let invalid = |what: String| Err(Answer::Refusal(code::INVALID_PARAMS, what));
    let Some(version) = fields.version.and_then(Json::as_str) else {
        let is_bare = method == Method::Discover && fields.era() == Era::Legacy;
        return if is_bare {
            Ok(())
        } else {
            invalid(format!("_meta lacks {}", meta::PROTOCOL_VERSION))
        };
    };
    if version != MODERN && !LEGACY_VERSIONS.contains(&&*version) {
        let data = json!({"supported": supported_versions(), "requested": version});
        let error = json!({"code": code::UNSUPPORTED_VERSION, "message": "Unsupported protocol version", "data": data});
        Err(Answer::Error(error.to_string()))
    } else if !fields.capabilities.is_some_and(Json::is_object) {
        invalid(format!("_meta lacks {}", meta::CLIENT_CAPABILITIES))
    } else if fields
        .log_level
        .is_some_and(|level| LogLevel::parse(level).is_none())
    {
        invalid(format!("{} is not a log level", meta::LOG_LEVEL))
    } else {
        Ok(())
    }
}
