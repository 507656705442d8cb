//! The transcript's thread: masks each record and encodes it as a line.

use std::time::{SystemTime, UNIX_EPOCH};

use super::batch::{Batch, Content, Entry};
use super::format::{Direction, timestamp};
use super::parts::Parts;
use super::queue::{BATCH_BYTES, Queue};
use crate::redact::{Redactor, Rules};
use crate::wire::{compact, quote};

const WRITE_BYTES: usize = 64 * 1024;

pub fn run(queue: &Queue, redactor: &Redactor, mut parts: Parts) {
    let (mut batch, mut servers) = (Batch::default(), Vec::new());
    let mut encoder = Encoder::default();
    // The header alone, so that the path we report exists from the start.
    parts.append("");
    let mut is_open = true;
    while is_open {
        is_open = queue.take(&mut batch, &mut servers);
        encoder.name_servers(&servers);
        let rules = redactor.rules();
        for (entry, copy, outline) in batch.records() {
            encoder.record(&rules, entry, copy, outline);
            if encoder.lines.len() >= WRITE_BYTES.min(parts.room()) {
                parts.append(&encoder.lines);
                encoder.lines.clear();
            }
        }
        encoder
            .lines
            .extend(batch.gap.as_ref().map(|gap| gap.line()));
        if !is_open {
            encoder.open(SystemTime::now(), "end");
            encoder.lines.push_str("}\n");
        }
        parts.append(&encoder.lines);
        encoder.lines.clear();
        encoder.lines.shrink_to(2 * WRITE_BYTES);
        batch.reset(2 * BATCH_BYTES);
    }
    drop(parts);
    queue.mark_written();
}

/// Writes by hand what serde would, because at four records a call it shows in the latency.
#[derive(Default)]
struct Encoder {
    lines: String,
    /// `,"server":"…"` for each peer.
    server_fields: Vec<String>,
    /// A record's start up to its microseconds, and the second that it is for.
    opening: String,
    second: Option<u64>,
}

impl Encoder {
    fn name_servers(&mut self, servers: &[String]) {
        let new = &servers[self.server_fields.len()..];
        self.server_fields
            .extend(new.iter().map(|id| format!(r#","server":{}"#, quote(id))));
    }

    fn record(&mut self, rules: &Rules, entry: &Entry, copy: &str, outline: &str) {
        match entry.content {
            Content::Message(Direction::In) => self.message("in", rules, entry, copy, outline),
            Content::Message(Direction::Out) => self.message("out", rules, entry, copy, outline),
            Content::Noise => self.text("noise", rules, entry, copy),
            Content::Stderr => self.text("stderr", rules, entry, copy),
            Content::Event => {
                let (kind, fields) = copy.split_at(copy.find('{').unwrap_or_default());
                let fields = rules.json(fields);
                self.open_for(entry, kind);
                self.lines.extend([",", &fields[1..fields.len() - 1]]);
            }
        }
        self.lines.push_str("}\n");
    }

    #[inline]
    fn message(&mut self, kind: &str, rules: &Rules, entry: &Entry, copy: &str, outline: &str) {
        self.open_for(entry, kind);
        if let Some(call) = entry.call {
            self.number(r#","call":"#, call);
        }
        if let Some(took) = entry.took {
            self.number(r#","ms":"#, took.as_millis() as u64);
            self.lines.push('.');
            self.three_digits(took.subsec_micros() % 1000);
        }
        self.number(r#","bytes":"#, entry.bytes.into());
        let is_cut = entry.kept < entry.bytes;
        if is_cut {
            self.lines.push_str(r#","cut":true"#);
        }
        self.lines.push_str(r#","msg":"#);
        self.lines
            .push_str(&compact(&rules.json(if is_cut { outline } else { copy })));
        if is_cut && entry.kept > 0 {
            self.lines.extend([
                r#","head":"#,
                &quote(&rules.json_head(copy, entry.kept as usize)),
            ]);
        }
    }

    fn text(&mut self, kind: &str, rules: &Rules, entry: &Entry, copy: &str) {
        self.open_for(entry, kind);
        if entry.kept < entry.bytes {
            self.number(r#","cut":true,"bytes":"#, entry.bytes.into());
        }
        self.lines.extend([
            r#","text":"#,
            &quote(&rules.text_head(copy, entry.kept as usize)),
        ]);
    }

    #[inline]
    fn open_for(&mut self, entry: &Entry, kind: &str) {
        self.open(entry.time, kind);
        if let Some(field) = self.server_fields.get(entry.peer.0 as usize) {
            self.lines.push_str(field);
        }
    }

    #[inline]
    fn open(&mut self, time: SystemTime, kind: &str) {
        let since_epoch = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        if self.second.replace(since_epoch.as_secs()) != Some(since_epoch.as_secs()) {
            let stamp = timestamp(time);
            self.opening = format!(r#"{{"time":"{}"#, &stamp[..stamp.len() - "000000Z".len()]);
        }
        self.lines.push_str(&self.opening);
        self.three_digits(since_epoch.subsec_millis());
        self.three_digits(since_epoch.subsec_micros() % 1000);
        self.lines.push_str(r#"Z","type":""#);
        self.lines.push_str(kind);
        self.lines.push('"');
    }

    #[inline]
    fn number(&mut self, key: &str, value: u64) {
        self.lines.push_str(key);
        self.lines.push_str(itoa::Buffer::new().format(value));
    }

    #[inline]
    fn three_digits(&mut self, value: u32) {
        for digit in [value / 100, value / 10, value] {
            self.lines.push(char::from(b'0' + (digit % 10) as u8));
        }
    }
}
