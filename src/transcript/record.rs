//! One line of a transcript, as views into its text.

use std::borrow::Cow;
use std::time::SystemTime;

use super::format::Direction;
use crate::wire::{Json, Message};

pub struct Record<'a> {
    pub json: Json<'a>,
    pub time: Cow<'a, str>,
    pub kind: Cow<'a, str>,
    /// None for the host, and for the gateway itself.
    pub server: Option<Cow<'a, str>>,
    pub call: Option<u64>,
    pub ms: Option<f64>,
    pub bytes: u64,
    /// `message` is only an outline, or `text` only a beginning.
    pub cut: bool,
    pub message: Option<Message<'a>>,
}

impl<'a> Record<'a> {
    /// None unless the line is a JSON object with a `time` and a `type`.
    pub fn parse(line: &'a str) -> Option<Self> {
        let json = Json::parse(line)?;
        let (mut time, mut kind, mut server, mut message) = (None, None, None, None);
        let (mut call, mut ms, mut bytes, mut cut) = (None, None, None, false);
        for (key, value) in json.members() {
            match key.raw() {
                r#""time""# => time = value.as_str(),
                r#""type""# => kind = value.as_str(),
                r#""server""# => server = value.as_str(),
                r#""call""# => call = value.as_u64(),
                r#""ms""# => ms = value.raw().parse().ok().filter(|ms: &f64| ms.is_finite()),
                r#""bytes""# => bytes = value.as_u64(),
                r#""cut""# => cut = value.is_true(),
                r#""msg""# => message = Message::parse(value.raw()).ok(),
                _ => {}
            }
        }
        let bytes = bytes.unwrap_or_else(|| message.map_or(0, |message| message.text.len() as u64));
        Some(Self {
            json,
            time: time?,
            kind: kind?,
            server,
            call,
            ms,
            bytes,
            cut,
            message,
        })
    }

    pub fn line(&self) -> &'a str {
        self.json.raw()
    }

    pub fn moment(&self) -> Option<SystemTime> {
        parse_time(&self.time)
    }

    /// Which way a message went, and the message.
    pub fn traffic(&self) -> Option<(Direction, &Message<'a>)> {
        let direction = match &*self.kind {
            "in" => Direction::In,
            "out" => Direction::Out,
            _ => return None,
        };
        Some((direction, self.message.as_ref()?))
    }

    /// A string field, or an empty text.
    pub fn text(&self, key: &str) -> Cow<'a, str> {
        self.json.text(key).unwrap_or_default()
    }

    /// An exit that the gateway did not ask for.
    pub fn is_crash(&self) -> bool {
        self.kind == "exit" && !self.json.get("expected").is_some_and(Json::is_true)
    }
}

pub fn parse_time(time: &str) -> Option<SystemTime> {
    time.is_ascii()
        .then(|| humantime::parse_rfc3339_weak(time).ok())?
}
