//! A report as one offline page.
//!
//! Recorded text enters the page only as JSON data, and the script shows it only as text nodes.
//! The content policy lets nothing else run or load, should either rule ever be broken.

use std::collections::VecDeque;
use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Report;
use crate::redact::printable;
use crate::report::show::describe::{self, shorten};
use crate::report::timeline::Timeline;
use crate::report::timeline::item::Item;
use crate::transcript::parse_time;

/// Only the latest items are shown, since a browser cannot handle a million.
const MAX_ITEMS: usize = 20_000;
const MAX_LINE_CHARS: usize = 300;

pub fn html(report: &Report) -> String {
    let (mut items, mut left_out) = (VecDeque::new(), 0);
    let mut time = UNIX_EPOCH;
    Timeline::of_lines(&report.records, &mut |item| {
        if items.len() == MAX_ITEMS {
            items.pop_front();
            left_out += 1;
        }
        time = parse_time(item.time()).unwrap_or(time);
        items.push_back(row(&item, time));
    });
    let summary = &report.summary;
    let data = json!({"facts": summary.facts, "privacy": summary.privacy, "leftOut": left_out, "items": items});
    // A browser hashes these with its own line ends, whatever the checkout has.
    let [style, script] =
        [include_str!("page.css"), include_str!("page.js")].map(|text| text.replace('\r', ""));
    let hash = |text: &str| STANDARD.encode(Sha256::digest(text));
    let policy = format!(
        "default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'",
        hash(&style),
        hash(&script),
    );
    let head = format!(
        r#"<meta http-equiv="Content-Security-Policy" content="{policy}"><style>{style}</style>"#
    );
    let data = data.to_string().replace('<', "\\u003c");
    let scripts = format!(
        r#"<script type="application/json" id="data">{data}</script><script type="module">{script}</script>"#
    );
    include_str!("page.html")
        .replace("<!-- head -->", &head)
        .replace("<!-- scripts -->", &scripts)
}

fn row(item: &Item, end: SystemTime) -> Value {
    let line = |text: &str| printable(&shorten(text, MAX_LINE_CHARS)).into_owned();
    let (kind, ms, records) = match item {
        Item::Call(call) => ("call", call.ms, call.lines.named().collect()),
        Item::Event(record) => (&*record.kind, None, vec![("record", record.line())]),
    };
    json!({
        "end": end.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64() * 1000.0,
        "server": item.server().map(line),
        "kind": kind,
        "title": line(&describe::title(item)),
        "gist": line(&describe::synopsis(item)),
        "details": describe::details(item).iter().map(|(mark, text)| line(&format!("{mark} {text}"))).collect::<Vec<_>>(),
        "ms": ms,
        "problem": item.is_problem(),
        "routine": item.is_routine(),
        "records": records.into_iter().map(|(name, text)| (name, printable(text))).collect::<Vec<_>>(),
    })
}
