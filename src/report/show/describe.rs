//! Puts a timeline's items into words, for the terminal, the page and the summary alike.

use std::borrow::Cow;

use crate::diagnose::Diagnosis;
use crate::report::timeline::item::{Call, Item, Outcome, Party};
use crate::transcript::{Direction, Record};
use crate::wire::{Json, Message};

/// What it is: a call's method and tool, or the kind of an event.
pub fn title(item: &Item) -> String {
    let record = match item {
        Item::Call(call) => {
            let asks = match (call.from, &call.server) {
                (Party::Server, _) => "asks ",
                (Party::Gateway, None) => "is asked ",
                _ => "",
            };
            let name = call
                .name
                .as_ref()
                .map(|name| format!(" {name}"))
                .unwrap_or_default();
            return format!("{asks}{}{name}", call.method);
        }
        Item::Event(record) => record,
    };
    match record.traffic() {
        Some((_, message)) if message.method.is_none() => "reply to no open request".into(),
        Some((Direction::In, message)) => format!("sends {}", message.method_name()),
        Some((Direction::Out, message)) => format!("is sent {}", message.method_name()),
        None if record.is_crash() => "crash".into(),
        None if record.kind == "exit" => "stopped".into(),
        None => record.kind.to_string(),
    }
}

/// What stands beside the title: a call's outcome and duration, or an event's gist.
pub fn gist(item: &Item) -> String {
    match item {
        Item::Call(call) => outcome(call),
        Item::Event(record) => event(record),
    }
}

/// What goes under the title, each line after its mark.
pub fn details(item: &Item) -> Vec<(&'static str, String)> {
    match item {
        Item::Call(call) => {
            let sides = [("→", &call.lines.request), ("←", &call.lines.reply)];
            let bodies = sides
                .into_iter()
                .filter_map(|(mark, line)| Some((mark, body(&Record::parse(line.as_ref()?)?))));
            bodies.filter(|(_, body)| !body.is_empty()).collect()
        }
        Item::Event(record) => diagnosis(record).map_or_else(Vec::new, |diagnosis| {
            let evidence = diagnosis.evidence.into_iter().map(|line| ("|", line));
            evidence.chain([("hint:", diagnosis.hint)]).collect()
        }),
    }
}

pub fn diagnosis(record: &Record) -> Option<Diagnosis> {
    serde_json::from_str(record.json().get("diagnosis")?.raw()).ok()
}

fn outcome(call: &Call) -> String {
    let words = match call.outcome {
        Outcome::Ok => "ok in",
        Outcome::Error => "error in",
        Outcome::Cancelled => "cancelled after",
        Outcome::Unanswered => "never answered, after",
        Outcome::Waiting => return "still waiting".into(),
        Outcome::Unknown => return "outcome not recorded".into(),
    };
    format!(
        "{words} {}",
        call.ms.map_or("an unknown time".into(), duration)
    )
}

fn event(record: &Record) -> String {
    let field = |key: &str| record.json().get(key).filter(|value| !value.is_null());
    let labelled = |label: &str, key: &str| field(key).map(|value| format!("{label} {value}"));
    let words = match &*record.kind {
        "in" | "out" => Some(body(record)),
        "start" => labelled("pid", "pid"),
        "ready" => Some(format!("protocol {}", record.text("protocol"))),
        "exit" => labelled("signal", "signal").or_else(|| labelled("exit code", "code")),
        "restart" => field("afterMs")
            .and_then(Json::as_u64)
            .map(|ms| format!("in {}", duration(ms as f64))),
        "failure" => diagnosis(record).map(|diagnosis| diagnosis.cause),
        "config" => field("entry").map(|entry| entry.to_string()),
        "dropped" => Some(record.text("reason").into()),
        "gap" => {
            let count = field("records").map_or("some", Json::raw);
            Some(format!(
                "{count} records are missing: {}",
                record.text("reason")
            ))
        }
        _ => Some(noting_cut(record, record.text("text"))),
    };
    words.unwrap_or_default()
}

/// The part of a message that a person wants to read.
pub fn body(record: &Record) -> String {
    if record.cut {
        let head = record.text("head");
        return noting_cut(record, payload_of_head(&head).into());
    }
    match &record.message {
        Some(message) => essence(message),
        None => record
            .json()
            .get("msg")
            .map(|json| json.to_string())
            .unwrap_or_default(),
    }
}

fn essence(message: &Message) -> String {
    let payload = message
        .error
        .or(message.result)
        .or(message.param("arguments"))
        .or(message.params);
    payload.map(readable).unwrap_or_default()
}

/// An error's message, a result's one text, or else the JSON.
pub fn readable(payload: Json) -> String {
    let mut content = payload.get("content").into_iter().flat_map(Json::items);
    let only_text = content
        .next()
        .filter(|_| content.next().is_none())
        .and_then(|block| block.text("text"));
    match (only_text, payload.get("code"), payload.text("message")) {
        (Some(text), ..) => text.into(),
        (_, Some(code), Some(message)) => format!("{message} ({code})"),
        _ if payload.raw() == "{}" => String::new(),
        _ => payload.to_string(),
    }
}

/// The beginning of a cut message, without its envelope.
pub fn payload_of_head(head: &str) -> &str {
    head.match_indices('{')
        .nth(1)
        .map_or(head, |(at, _)| &head[at..])
}

fn noting_cut(record: &Record, kept: Cow<str>) -> String {
    match (record.cut, kept.is_empty()) {
        (false, _) => kept.into(),
        (true, true) => format!("({}, not kept)", size(record.bytes)),
        (true, false) => format!("({}, cut) {kept}", size(record.bytes)),
    }
}

/// One line of at most `most` characters and an ellipsis.
pub fn shorten(text: &str, most: usize) -> String {
    let end = text
        .char_indices()
        .nth(most)
        .map_or(text.len(), |(at, _)| at);
    let ellipsis = if end < text.len() { "…" } else { "" };
    text[..end].replace(['\n', '\r', '\t'], " ") + ellipsis
}

pub fn duration(ms: f64) -> String {
    match ms {
        ..10.0 => format!("{ms:.2} ms"),
        ..1000.0 => format!("{ms:.0} ms"),
        _ => format!("{:.1} s", ms / 1000.0),
    }
}

pub fn size(bytes: u64) -> String {
    indicatif::DecimalBytes(bytes).to_string()
}

/// Such as `1 call` or `2 calls`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
