//! The edits that carry one message from one era to the other.

use serde_json::json;

use super::ids::ServerRequestId;
use super::{Era, LEGACY_VERSIONS, LogLevel, MODERN, code, compose, meta, supported_versions};
use crate::wire::{Json, Message, Splice};

/// Marks a result that must not be cached or shared between users.
pub const NO_CACHING: &str = r#""ttlMs":0,"cacheScope":"private""#;
pub const COMPLETE: &str = r#""resultType":"complete""#;

/// What routing needs from a request's `_meta`.
#[derive(Default)]
pub struct RequestMeta<'a> {
    pub progress_token: Option<Json<'a>>,
    pub version: Option<Json<'a>>,
    pub capabilities: Option<Json<'a>>,
    pub log_level: Option<Json<'a>>,
}

impl<'a> RequestMeta<'a> {
    #[inline(always)]
    pub fn of(request: &Message<'a>) -> Self {
        request.meta.map(Self::read).unwrap_or_default()
    }

    fn read(meta: Json<'a>) -> Self {
        let mut fields = Self::default();
        for (key, value) in meta.members() {
            match key.as_str().as_deref() {
                Some(meta::PROGRESS_TOKEN) if value.is_number() || value.is_string() => {
                    fields.progress_token = Some(value);
                }
                Some(meta::PROTOCOL_VERSION) => fields.version = Some(value),
                Some(meta::CLIENT_CAPABILITIES) => fields.capabilities = Some(value),
                Some(meta::LOG_LEVEL) => fields.log_level = Some(value),
                _ => {}
            }
        }
        fields
    }

    /// A request is legacy when it has no protocol fields, or names a legacy version in them.
    #[inline]
    pub fn era(&self) -> Era {
        match self.version.map(Json::as_str) {
            None if self.capabilities.is_none() => Era::Legacy,
            Some(Some(version)) if LEGACY_VERSIONS.contains(&&*version) => Era::Legacy,
            _ => Era::Modern,
        }
    }

    /// Checks a modern request's protocol fields. Fails with a JSON-RPC error object.
    #[inline]
    pub fn validate(&self) -> Result<(), String> {
        let invalid = |what: String| Err(compose::error_object(code::INVALID_PARAMS, &what));
        let Some(version) = self.version.and_then(Json::as_str) else {
            return invalid(format!("_meta lacks {}", meta::PROTOCOL_VERSION));
        };
        if version != MODERN && !LEGACY_VERSIONS.contains(&&*version) {
            Err(unsupported_version(&version))
        } else if !self.capabilities.is_some_and(Json::is_object) {
            invalid(format!("_meta lacks {}", meta::CLIENT_CAPABILITIES))
        } else if (self.log_level).is_some_and(|level| LogLevel::parse(level).is_none()) {
            invalid(format!("{} is not a log level", meta::LOG_LEVEL))
        } else {
            Ok(())
        }
    }
}

/// A JSON-RPC error object.
pub fn unsupported_version(requested: &str) -> String {
    let data = json!({"supported": supported_versions(), "requested": requested});
    let message = "Unsupported protocol version";
    json!({"code": code::UNSUPPORTED_VERSION, "message": message, "data": data}).to_string()
}

/// The `_meta` members that every modern request carries.
pub fn protocol_fields(capabilities: &str, client: &str, level: Option<LogLevel>) -> String {
    let level = level.map(|level| format!(r#","{}":"{}""#, meta::LOG_LEVEL, level.name()));
    format!(
        r#""{}":"{MODERN}","{}":{capabilities},"{}":{client}{}"#,
        meta::PROTOCOL_VERSION,
        meta::CLIENT_CAPABILITIES,
        meta::CLIENT_INFO,
        level.unwrap_or_default()
    )
}

/// Adds members to the `_meta` of a request or notification, making what is missing.
pub fn add_meta<'a>(
    message: &Message<'a>,
    members: impl Into<compact_str::CompactString>,
    edits: &mut Splice<'a>,
) {
    let members = members.into();
    let own_meta = || format!(r#""_meta":{{{members}}}"#);
    match (message.params, message.meta) {
        (_, Some(meta)) => edits.append(meta, members),
        (Some(params), None) => {
            if message.has_null_meta {
                edits.remove(params, &["_meta"]);
            }
            edits.append(params, own_meta());
        }
        (None, None) => edits.set(message.root(), "params", format!("{{{}}}", own_meta())),
    }
}

fn is_per_hop(key: &str) -> bool {
    matches!(
        key,
        meta::PROTOCOL_VERSION
            | meta::CLIENT_CAPABILITIES
            | meta::CLIENT_INFO
            | meta::LOG_LEVEL
            | meta::SERVER_INFO
            | meta::SUBSCRIPTION_ID
    )
}

/// Removes the `_meta` members that belong to a modern hop. Some legacy peers reject them.
pub fn strip_hop_meta(message: &Message<'_>, edits: &mut Splice<'_>) {
    for (key, value) in message.meta.into_iter().flat_map(Json::members) {
        if key.as_str().is_some_and(|key| is_per_hop(&key)) {
            edits.remove_member(key, value);
        }
    }
}

/// A reply under another id.
pub fn with_id<'a>(reply: &Message<'a>, id: &str) -> Splice<'a> {
    let mut edits = Splice::of_reply(reply);
    set_id(reply, id, &mut edits);
    edits
}

/// The same in place.
#[inline]
pub fn set_id(reply: &Message<'_>, id: &str, edits: &mut Splice<'_>) {
    if let Some(old) = reply.id {
        edits.replace(old, id);
    }
    if reply.has_both_outcomes {
        edits.remove(
            reply.root(),
            &[if reply.error.is_some() {
                "result"
            } else {
                "error"
            }],
        );
    }
}

/// A server's request or notification, less the `null` members that strict hosts reject.
pub fn relayed<'a>(message: &Message<'a>) -> Splice<'a> {
    let mut edits = Splice::new(message.text);
    for (key, value) in message
        .root()
        .members()
        .filter(|(_, value)| value.is_null())
    {
        edits.remove_member(key, value);
    }
    edits
}

pub fn request_to_legacy(request: &Message<'_>, edits: &mut Splice<'_>) {
    strip_hop_meta(request, edits);
    if let Some(params) = request.params {
        edits.remove(params, &["inputResponses", "requestState", "task"]);
    }
}

pub fn request_to_modern<'a>(
    request: &Message<'a>,
    protocol_fields: String,
    edits: &mut Splice<'a>,
) {
    strip_hop_meta(request, edits);
    add_meta(request, protocol_fields, edits);
    if let (Some(params), Some(_)) = (request.params, request.task) {
        edits.remove(params, &["task"]);
    }
}

pub fn reply_to_modern(reply: &Message<'_>, is_cacheable: bool, edits: &mut Splice<'_>) {
    if let Some(result) = reply.result {
        if let Some(other) = reply.result_type {
            edits.replace(other, "\"complete\"");
        }
        if is_cacheable {
            edits.remove(result, &["ttlMs", "cacheScope"]);
            edits.append(result, NO_CACHING);
        }
    }
    recode(reply, edits, |old| match old {
        code::RESOURCE_NOT_FOUND => Some(code::INVALID_PARAMS),
        code::URL_ELICITATION_REQUIRED => Some(code::INTERNAL_ERROR),
        _ => None,
    });
}

pub fn reply_to_legacy(reply: &Message<'_>, is_read: bool, edits: &mut Splice<'_>) {
    strip_hop_meta(reply, edits);
    for (key, value) in reply.result.into_iter().flat_map(Json::members) {
        let is_modern = match key.as_str().as_deref() {
            Some("resultType" | "ttlMs" | "cacheScope") => true,
            // Legacy clients reject the whole result unless this is an object.
            Some("structuredContent") => !value.is_object(),
            _ => false,
        };
        if is_modern {
            edits.remove_member(key, value);
        }
    }
    recode(reply, edits, |old| match old {
        code::INVALID_PARAMS if is_read => Some(code::RESOURCE_NOT_FOUND),
        code::MISSING_CAPABILITY => Some(code::INVALID_REQUEST),
        // These are about our hop to the server, which the host can do nothing about.
        code::HEADER_MISMATCH | code::UNSUPPORTED_VERSION => Some(code::INTERNAL_ERROR),
        _ => None,
    });
}

fn recode(reply: &Message<'_>, edits: &mut Splice<'_>, new_code: impl Fn(i64) -> Option<i64>) {
    if let Some(old) = reply.error.and_then(|error| error.get("code"))
        && let Some(new) = old.as_i64().and_then(new_code)
    {
        edits.replace(old, new.to_string());
    }
}

/// A legacy server's request, as an entry of `inputRequests`.
pub fn to_input_request(method: &str, params: Json<'_>) -> String {
    let mut edits = Splice::new(params.raw());
    edits.remove(params, &["elicitationId", "task"]);
    if let Some(meta) = params.get("_meta") {
        edits.remove(meta, &[meta::PROGRESS_TOKEN]);
    }
    format!(r#"{{"method":"{method}","params":{}}}"#, edits.finish())
}

/// The params of an entry of `inputRequests`, for a request to a legacy host.
pub fn from_input_request(params: Json<'_>, id: ServerRequestId) -> String {
    let mut edits = Splice::new(params.raw());
    if params.get("mode").is_some_and(|mode| mode.is("url")) {
        edits.set(params, "elicitationId", format!("\"trunkline-{id}\""));
    }
    edits.finish()
}
