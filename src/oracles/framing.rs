//! The scanner agrees with serde_json, and no noise hides or delays a real message.

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::wire::{Frame, Framer, Json, Line, Lines, Message};

const REPLY: &str = r#"{"result":{"text":"the \"real\" one"},"jsonrpc":"2.0","id":987654321}"#;

pub fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let is_json = serde_json::from_str::<IgnoredAny>(&text).is_ok();
    assert_eq!(Json::parse(&text).is_some(), is_json);
    if let (Ok(message), Ok(value)) = (Message::parse(&text), serde_json::from_str::<Value>(&text))
    {
        check_envelope(&message, &value);
    }
    check_deep(&text);
    let read_size = usize::from(bytes.first().copied().unwrap_or(0)) + 1;
    check_lines(bytes, read_size);
    check_recovery(bytes, "\n", "", read_size);
    check_recovery(bytes, "\n", "\r\n", usize::MAX);
    check_recovery(bytes, "", "\n", read_size);
}

/// Far into a message, and below its fields, the scanner reads whole blocks.
pub fn check_deep(text: &str) {
    let (long, later) = ("x".repeat(256), r#","k":0"#.repeat(16));
    for members in [
        format!(r#""a":[0,{text},0]"#),
        format!(r#""a":0,{text},"b":0"#),
    ] {
        let text = format!(r#"[["{long}",{{{members}{later}}}],7]"#);
        let is_json = serde_json::from_str::<IgnoredAny>(&text).is_ok();
        assert_eq!(Json::parse(&text).is_some(), is_json, "{text}");
    }
}

fn check_envelope(message: &Message<'_>, value: &Value) {
    let has_two_bodies = value.get("params").is_some() && value.get("result").is_some();
    if message.repeats_a_field || has_two_bodies {
        return;
    }
    let body = value.get("params").or(value.get("result"));
    let fields = [
        (message.id, value.get("id")),
        (message.method, value.get("method")),
        (message.params, value.get("params")),
        (message.error, value.get("error")),
        (message.name, body.and_then(|body| body.get("name"))),
    ];
    for (ours, theirs) in fields {
        let ours: Value = serde_json::from_str(ours.map_or("null", Json::raw)).unwrap();
        assert_eq!(&ours, theirs.unwrap_or(&Value::Null));
    }
}

fn check_lines(bytes: &[u8], read_size: usize) {
    let (mut lines, mut found) = (Lines::default(), Vec::new());
    for piece in bytes.chunks(read_size).chain([&b"\n"[..]]) {
        lines.buffer.tail().extend_from_slice(piece);
        loop {
            lines.take_short(|message| {
                found.push(message.text.to_owned());
                true
            });
            match lines.next_line() {
                Some(Line::Text(line)) => found.push(line.into_owned()),
                _ => break,
            }
        }
    }
    let expected = String::from_utf8_lossy(bytes) + "\n";
    assert_eq!(found, expected.lines().collect::<Vec<&str>>());
}

fn check_recovery(noise: &[u8], before: &str, after: &str, read_size: usize) {
    let stream = [noise, before.as_bytes(), REPLY.as_bytes(), after.as_bytes()].concat();
    let (mut framer, mut was_found) = (Framer::default(), false);
    let mut sink = |frame: Frame<'_>| {
        if let Frame::Message(message, _) = frame {
            assert!(serde_json::from_str::<IgnoredAny>(message.text).is_ok());
            assert!(!message.text.contains(['\n', '\r']));
            assert_eq!(Ok(*message), Message::parse(message.text));
            was_found |= message.text == REPLY;
        }
        true
    };
    for piece in stream.chunks(read_size) {
        framer.buffer.tail().extend_from_slice(piece);
        framer.drain(&mut sink);
    }
    assert!(
        was_found,
        "lost or delayed, with {before:?} before it and {after:?} after"
    );
    framer.end(&mut |_: Frame<'_>| true);
    assert!(framer.buffer.is_empty());
}
