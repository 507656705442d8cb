//! One message on its way to the server.

use bytes::Bytes;
use reqwest::header::HeaderMap;

use crate::protocol::ids::OutgoingId;
use crate::protocol::{MODERN, OUR_INFO, compose, meta};
use crate::wire::{Json, Message, quote};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Request(OutgoingId),
    Notification,
    /// To one of the server's requests. Its `method` is empty.
    Reply,
}

pub struct Outgoing {
    pub body: Bytes,
    pub kind: Kind,
    pub method: String,
    /// The version in its `_meta`, which only a modern request has.
    pub modern_version: Option<String>,
    /// The `Mcp-Param-*` headers of a modern tool call.
    pub param_headers: HeaderMap,
}

impl Outgoing {
    pub fn parse(line: String) -> Option<Self> {
        let message = Message::parse(&line).ok()?;
        let own_meta = message.method.and(message.meta);
        let version = own_meta.and_then(|own| own.text(meta::PROTOCOL_VERSION));
        Some(Self {
            kind: match (message.method, message.id.and_then(Json::as_u64)) {
                (Some(_), Some(id)) => Kind::Request(OutgoingId(id)),
                (Some(_), None) => Kind::Notification,
                (None, _) => Kind::Reply,
            },
            method: message.method_name().into_owned(),
            modern_version: version.map(Into::into),
            param_headers: HeaderMap::new(),
            body: line.into(),
        })
    }

    /// A request of the transport's own. `params` must be JSON.
    pub fn request(id: OutgoingId, method: &str, params: &str) -> Self {
        Self::parse(compose::request(id, method, params)).expect("a composed request parses")
    }

    pub fn discover() -> Self {
        let fields = [
            (meta::PROTOCOL_VERSION, quote(MODERN)),
            (meta::CLIENT_INFO, OUR_INFO.to_owned()),
            (meta::CLIENT_CAPABILITIES, "{}".to_owned()),
        ];
        let fields = fields.map(|(key, value)| format!("{}:{value}", quote(key)));
        let params = format!(r#"{{"_meta":{{{}}}}}"#, fields.join(","));
        Self::request(OutgoingId(1), "server/discover", &params)
    }

    /// A request's id. Any other message has 0, which the gateway never uses.
    pub fn id(&self) -> OutgoingId {
        match self.kind {
            Kind::Request(id) => id,
            _ => OutgoingId(0),
        }
    }

    pub fn message(&self) -> Option<Message<'_>> {
        Message::parse(std::str::from_utf8(&self.body).ok()?).ok()
    }

    pub fn param(&self, key: &str) -> Option<Json<'_>> {
        self.message()?.param(key)
    }

    /// Whether running it twice is the same as running it once, whatever the server.
    pub fn is_idempotent(&self) -> bool {
        self.method.ends_with("/list")
            || matches!(&*self.method, "ping" | "initialize" | "server/discover")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kind_follows_from_the_method_and_the_id() {
        for (line, kind) in [
            (
                compose::request(4, "ping", "{}"),
                Kind::Request(OutgoingId(4)),
            ),
            (compose::cancellation(4, "why"), Kind::Notification),
            (compose::result(4, "{}"), Kind::Reply),
        ] {
            assert_eq!(Outgoing::parse(line).unwrap().kind, kind);
        }
        assert_eq!(Outgoing::discover().modern_version.unwrap(), MODERN);
    }
}
