//! One message on its way to the server.

use bytes::Bytes;

use crate::protocol::{MODERN, OUR_INFO, compose, meta};
use crate::wire::{Json, Message, quote};

#[derive(Clone)]
pub struct Outgoing {
    pub body: Bytes,
    /// Empty for a reply.
    pub method: String,
    /// Set for a request.
    pub id: Option<u64>,
    /// The version in its `_meta`, which only a modern request has.
    pub modern_version: Option<String>,
}

impl Outgoing {
    pub fn parse(line: String) -> Option<Self> {
        let message = Message::parse(&line).ok()?;
        let own_meta = message.method.and(message.meta);
        let version = own_meta.and_then(|own| own.text(meta::PROTOCOL_VERSION));
        Some(Self {
            method: message.method_name().into_owned(),
            id: message.method.and(message.id).and_then(Json::as_u64),
            modern_version: version.map(Into::into),
            body: line.into(),
        })
    }

    pub fn discover() -> Option<Self> {
        let fields = [
            (meta::PROTOCOL_VERSION, quote(MODERN)),
            (meta::CLIENT_INFO, OUR_INFO.to_owned()),
            (meta::CLIENT_CAPABILITIES, "{}".to_owned()),
        ];
        let fields = fields.map(|(key, value)| format!("{}:{value}", quote(key)));
        let params = format!(r#"{{"_meta":{{{}}}}}"#, fields.join(","));
        Self::parse(compose::request(1, "server/discover", params))
    }

    pub fn message(&self) -> Option<Message<'_>> {
        Message::parse(std::str::from_utf8(&self.body).ok()?).ok()
    }

    pub fn param(&self, key: &str) -> Option<Json<'_>> {
        self.message()?.param(key)
    }

    /// Whether running it twice is the same as running it once, whatever the server.
    pub fn is_harmless(&self) -> bool {
        self.method.ends_with("/list")
            || matches!(&*self.method, "ping" | "initialize" | "server/discover")
    }
}
