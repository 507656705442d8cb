//! One line of a transcript, as views into its text.

use std::borrow::Cow;
use std::str::FromStr;
use std::time::SystemTime;

use crate::transcript::format::Direction;
use crate::wire::{Json, Message, plain_length};

#[derive(Default)]
pub struct Record<'a> {
    /// Valid JSON.
    line: &'a str,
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
        let line = line.trim_ascii();
        Self::parse_plain_message(line).or_else(|| Self::parse_any(line))
    }

    /// Nearly every line is an uncut message, with its fields as the writer orders them. Reading
    /// that in one scan, where the general way takes three, is what makes `stats` fast.
    fn parse_plain_message(line: &'a str) -> Option<Self> {
        let mut rest = Fields(line.strip_suffix('}')?);
        Some(Self {
            line,
            time: rest.string(r#"{"time":""#)?,
            kind: rest.string(r#","type":""#)?,
            server: rest.string(r#","server":""#),
            call: rest.number(r#","call":"#),
            ms: rest.number(r#","ms":"#),
            bytes: rest.number(r#","bytes":"#)?,
            cut: false,
            message: Some(Message::parse(rest.0.strip_prefix(r#","msg":"#)?).ok()?),
        })
    }

    fn parse_any(line: &'a str) -> Option<Self> {
        let (mut record, mut time, mut kind, mut bytes) = (Self::default(), None, None, None);
        for (key, value) in Json::parse(line)?.members() {
            match key.raw() {
                r#""time""# => time = value.as_str(),
                r#""type""# => kind = value.as_str(),
                r#""server""# => record.server = value.as_str(),
                r#""call""# => record.call = value.as_u64(),
                r#""ms""# => record.ms = value.raw().parse().ok().filter(|ms: &f64| ms.is_finite()),
                r#""bytes""# => bytes = value.as_u64(),
                r#""cut""# => record.cut = value.is_true(),
                r#""msg""# => record.message = Message::parse(value.raw()).ok(),
                _ => {}
            }
        }
        (record.line, record.time, record.kind) = (line, time?, kind?);
        let length = record.message.map(|message| message.text.len() as u64);
        record.bytes = bytes.or(length).unwrap_or(0);
        Some(record)
    }

    pub fn line(&self) -> &'a str {
        self.line
    }

    /// All its fields. This scans the line again.
    pub fn json(&self) -> Json<'a> {
        Json::parse(self.line).unwrap_or(Json::EMPTY_OBJECT)
    }

    pub fn system_time(&self) -> Option<SystemTime> {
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
        self.json().text(key).unwrap_or_default()
    }

    /// An exit that the gateway did not ask for.
    pub fn is_crash(&self) -> bool {
        self.kind == "exit" && !self.json().get("expected").is_some_and(Json::is_true)
    }
}

/// The unread rest of a line. Each method consumes one simple field, or nothing.
struct Fields<'a>(&'a str);

impl<'a> Fields<'a> {
    #[inline(always)]
    fn string(&mut self, opening: &str) -> Option<Cow<'a, str>> {
        let rest = self.0.strip_prefix(opening)?;
        let end = plain_length(rest.as_bytes())?;
        self.0 = rest[end..].strip_prefix('"')?;
        Some(rest[..end].into())
    }

    #[inline(always)]
    fn number<T: FromStr>(&mut self, opening: &str) -> Option<T> {
        let rest = self.0.strip_prefix(opening)?;
        let is_end = |byte| !matches!(byte, b'0'..=b'9' | b'.');
        let end = rest.bytes().position(is_end)?;
        let (digits, rest) = rest.split_at(end);
        let is_not_json = matches!(
            digits.as_bytes(),
            [b'.', ..] | [.., b'.'] | [b'0', b'0'..=b'9', ..]
        );
        let number = digits.parse().ok().filter(|_| !is_not_json && end <= 20)?;
        self.0 = rest;
        Some(number)
    }
}

pub fn parse_time(time: &str) -> Option<SystemTime> {
    time.is_ascii()
        .then(|| humantime::parse_rfc3339_weak(time).ok())?
}
