//! Describes a timeline's items, for the terminal, the HTML page and the summary.

use std::borrow::Cow;

use crate::diagnose::Diagnosis;
use crate::report::timeline::item::{Call, Item, Outcome, Party};
use crate::transcript::{Direction, Record};
use crate::wire::Json;

/// A call's method and tool, or an event's type.
pub fn title(item: &Item) -> String {
    let record = match item {
        Item::Call(call) => {
            let verb = match (call.from, &call.server) {
                (Party::Server, _) => "asks ",
                (Party::Gateway, None) => "is asked ",
                _ => "",
            };
            let name = call.name.as_ref().map(|name| format!(" {name}"));
            return format!("{verb}{}{}", call.method, name.unwrap_or_default());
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

/// The text beside the title: a call's outcome and duration, or an event's main fact.
pub fn synopsis(item: &Item) -> String {
    match item {
        Item::Call(call) => outcome(call),
        Item::Event(record) => event(record),
    }
}

/// The lines under the title, each with its marker.
pub fn details(item: &Item) -> Vec<(&'static str, String)> {
    match item {
        Item::Call(call) => {
            let sides = [("→", &call.lines.request), ("←", &call.lines.reply)];
            let bodies = sides
                .into_iter()
                .filter_map(|(marker, line)| Some((marker, body(&Record::parse(line.as_ref()?)?))));
            let stderr = call.stderr.iter().map(|line| ("stderr:", line.clone()));
            (bodies.filter(|(_, body)| !body.is_empty()).chain(stderr)).collect()
        }
        Item::Event(record) => diagnosis(record).map_or_else(Vec::new, |diagnosis| {
            let evidence = diagnosis.evidence.into_iter().map(|line| ("|", line));
            evidence.chain([("hint:", diagnosis.hint)]).collect()
        }),
    }
}

fn diagnosis(record: &Record) -> Option<Diagnosis> {
    serde_json::from_str(record.json().get("diagnosis")?.raw()).ok()
}

fn outcome(call: &Call) -> String {
    let text = match call.outcome {
        Outcome::Ok => "ok in",
        Outcome::Error => "error in",
        Outcome::Cancelled => "cancelled after",
        Outcome::Unanswered => "never answered, after",
        Outcome::Waiting => return "still waiting".into(),
        Outcome::Unknown => return "outcome not recorded".into(),
    };
    let time = call.ms.map_or("an unknown time".into(), duration);
    format!("{text} {time}")
}

fn event(record: &Record) -> String {
    let field = |key: &str| record.json().get(key).filter(|value| !value.is_null());
    let labelled = |label: &str, key: &str| field(key).map(|value| format!("{label} {value}"));
    let text = match &*record.kind {
        "in" | "out" => Some(body(record)),
        "start" => labelled("pid", "pid"),
        "ready" => Some(format!("protocol {}", record.text("protocol"))),
        "exit" => labelled("signal", "signal").or_else(|| labelled("exit code", "code")),
        "restart" => field("afterMs")
            .and_then(Json::as_u64)
            .map(|ms| format!("in {}", duration(ms as f64))),
        "failure" => diagnosis(record).map(|diagnosis| diagnosis.cause),
        "config" => field("entry").map(|entry| entry.to_string()),
        "workspace" => Some(record.text("folder").into()),
        "dropped" => Some(record.text("reason").into()),
        "confirm" => {
            let reason = field("reason").map(|_| format!(" ({})", record.text("reason")));
            let (tool, decision) = (record.text("tool"), record.text("decision"));
            Some(format!("{tool}: {decision}{}", reason.unwrap_or_default()))
        }
        "gap" => {
            let count = field("records").map_or("some", Json::raw);
            let reason = record.text("reason");
            Some(format!("{count} records are missing: {reason}"))
        }
        _ => Some(with_cut_notice(record, record.text("text"))),
    };
    text.unwrap_or_default()
}

/// The payload of a message, without its envelope.
fn body(record: &Record) -> String {
    if record.cut {
        let head = record.text("head");
        return with_cut_notice(record, payload_of_head(&head).into());
    }
    let Some(message) = &record.message else {
        return record.json().get("msg").map_or("", Json::raw).into();
    };
    let payload = (message.error)
        .or(message.result)
        .or(message.param("arguments"))
        .or(message.params);
    payload.map(readable).unwrap_or_default()
}

/// An error's message, a result's one text, or else the JSON.
pub fn readable(payload: Json) -> String {
    let mut content = payload.items_of("content");
    let only_block = content.next().filter(|_| content.next().is_none());
    let only_text = only_block.and_then(|block| block.text("text"));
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

fn with_cut_notice(record: &Record, kept: Cow<str>) -> String {
    match (record.cut, kept.is_empty()) {
        (false, _) => kept.into(),
        (true, true) => format!("({}, not kept)", size(record.bytes)),
        (true, false) => format!("({}, cut) {kept}", size(record.bytes)),
    }
}

/// One line of at most `max` characters and an ellipsis.
pub fn shorten(text: &str, max: usize) -> String {
    let cut = text.char_indices().nth(max);
    let end = cut.map_or(text.len(), |(at, _)| at);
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
