//! The edits that carry one message from one era to the other.

use super::{LogLevel, MODERN, code, meta};
use crate::wire::{Json, Message, Splice};

/// For results that we cannot vouch for beyond this moment or this user.
pub const NO_CACHING: &str = r#""ttlMs":0,"cacheScope":"private""#;
pub const COMPLETE: &str = r#""resultType":"complete""#;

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
pub fn add_meta<'a>(message: &Message<'a>, members: &'a str, edits: &mut Splice<'a>) {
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

/// Removes the `_meta` members that belong to a modern hop. Legacy peers choke on them.
pub fn strip_hop_meta(message: &Message<'_>, edits: &mut Splice<'_>) {
    for (key, value) in message.meta.into_iter().flat_map(Json::members) {
        if key.as_str().is_some_and(|key| is_per_hop(&key)) {
            edits.remove_member(key, value);
        }
    }
}

pub fn reply_to_modern(reply: &Message<'_>, is_cacheable: bool, edits: &mut Splice<'_>) {
    if let Some(result) = reply.result {
        match reply.result_type {
            Some(stray) => edits.replace(stray, "\"complete\""),
            None => edits.append(result, COMPLETE),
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

/// A legacy server's question, as an entry of `inputRequests`.
pub fn question_to_modern(method: &str, params: Json<'_>) -> String {
    let mut edits = Splice::new(params.raw());
    edits.remove(params, &["elicitationId", "task"]);
    if let Some(meta) = params.get("_meta") {
        edits.remove(meta, &[meta::PROGRESS_TOKEN]);
    }
    format!(r#"{{"method":"{method}","params":{}}}"#, edits.finish())
}

/// The params of an entry of `inputRequests`, for a request to a legacy host.
pub fn question_to_legacy(params: Json<'_>, number: u64) -> String {
    let mut edits = Splice::new(params.raw());
    if params.get("mode").is_some_and(|mode| mode.is("url")) {
        edits.set(params, "elicitationId", format!("\"trunkline-{number}\""));
    }
    edits.finish()
}
