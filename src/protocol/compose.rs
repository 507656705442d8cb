//! Writes the messages that we originate. Ids, params and results are JSON text.

use std::fmt::Display;

use crate::wire::quote;

pub fn request(id: impl Display, method: &str, params: impl Display) -> String {
    let method = quote(method);
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":{method},"params":{params}}}"#)
}

pub fn notification(method: &str, params: impl Display) -> String {
    let method = quote(method);
    format!(r#"{{"jsonrpc":"2.0","method":{method},"params":{params}}}"#)
}

pub fn cancellation(id: impl Display, reason: &str) -> String {
    let params = format!(r#"{{"requestId":{id},"reason":{}}}"#, quote(reason));
    notification("notifications/cancelled", params)
}

pub fn result(id: impl Display, result: impl Display) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#)
}

pub fn error(id: impl Display, error: impl Display) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#)
}

pub fn error_object(code: i64, message: &str) -> String {
    format!(r#"{{"code":{code},"message":{}}}"#, quote(message))
}

pub fn refusal(id: impl Display, code: i64, message: &str) -> String {
    error(id, error_object(code, message))
}

/// A tool's result with one text, and any further members written as `,"key":value`.
pub fn text_result(text: &str, more: &str) -> String {
    let text = quote(text);
    format!(r#"{{"content":[{{"type":"text","text":{text}}}]{more}}}"#)
}
