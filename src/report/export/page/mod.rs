//! A report as one offline page.
//!
//! Recorded text enters the page only as JSON data, and the script shows it only as text nodes.
//! The content policy lets nothing else run or load, should either rule ever be broken.

use std::collections::VecDeque;
use std::io;
use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Summary;
use super::spool::Spool;
use crate::redact::printable;
use crate::report::show::describe::{self, shorten};
use crate::report::timeline::item::Item;
use crate::transcript::parse_time;

/// Only the latest items are shown, since a browser can take only so much.
const MAX_ITEMS: usize = 20_000;
const MAX_DATA_BYTES: usize = 16 << 20;
/// One record must not take the room of all the others.
const MAX_RECORD_CHARS: usize = 256 << 10;
const MAX_LINE_CHARS: usize = 300;

pub fn html(records: &mut Spool, summary: &Summary) -> io::Result<String> {
    let (mut items, mut bytes, mut left_out) = (VecDeque::new(), 0, 0);
    let mut time = UNIX_EPOCH;
    let on_item = |item: Item| {
        time = parse_time(item.time()).unwrap_or(time);
        let row = inert(&row(&item, time));
        bytes += row.len();
        items.push_back(row);
        while items.len() > MAX_ITEMS || bytes > MAX_DATA_BYTES {
            bytes -= items.pop_front().map_or(0, |oldest| oldest.len());
            left_out += 1;
        }
    };
    records.read(|_| (), on_item)?;
    let about = json!({"facts": summary.facts, "privacy": summary.privacy, "leftOut": left_out});
    let (about, items) = (inert(&about), Vec::from(items).join(","));
    let data = format!(r#"{{"items":[{items}],{}"#, &about[1..]);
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
    let scripts = format!(
        r#"<script type="application/json" id="data">{data}</script><script type="module">{script}</script>"#
    );
    Ok(include_str!("page.html")
        .replace("<!-- head -->", &head)
        .replace("<!-- scripts -->", &scripts))
}

/// JSON that cannot end the element that it stands in.
fn inert(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}

fn row(item: &Item, end: SystemTime) -> Value {
    let line = |text: &str| printable(&shorten(text, MAX_LINE_CHARS)).into_owned();
    let body = |text: &str| match text.char_indices().nth(MAX_RECORD_CHARS) {
        Some((end, _)) => format!("{} [cut for this page]", printable(&text[..end])),
        None => printable(text).into_owned(),
    };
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
        "records": records.into_iter().map(|(name, text)| (name, body(text))).collect::<Vec<_>>(),
    })
}
