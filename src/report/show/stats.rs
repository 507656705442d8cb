//! Counts and percentiles for each tool.

use compact_str::CompactString;
use foldhash::HashMap;
use hdrhistogram::Histogram;
use serde::Serialize;

use crate::report::timeline::item::{Call, Outcome};

/// Percentiles are within 1%, and a tool takes a few kilobytes however often it is called.
const SIGNIFICANT_DIGITS: u8 = 2;
const MAX_MICROS: f64 = 1e12;

type ServerAndTool = (Option<CompactString>, Option<CompactString>);

#[derive(Default)]
pub struct Stats {
    tools: HashMap<ServerAndTool, (Row, Histogram<u32>)>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// None for the gateway's own tools and for unknown ones.
    pub server: Option<String>,
    pub tool: String,
    pub calls: u64,
    pub errors: u64,
    pub cancelled: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub p50_ms: Option<f64>,
    pub p95_ms: Option<f64>,
    pub p99_ms: Option<f64>,
}

impl Stats {
    pub fn add(&mut self, call: &Call) {
        if call.method != "tools/call" {
            return;
        }
        let key = (call.server.clone(), call.name.clone());
        let (row, micros) = self.tools.entry(key).or_insert_with(|| {
            let micros = Histogram::new(SIGNIFICANT_DIGITS).expect("at most five digits");
            (Row::default(), micros)
        });
        row.calls += 1;
        row.errors += u64::from(call.failed());
        row.cancelled += u64::from(call.outcome == Outcome::Cancelled);
        row.bytes_sent = row.bytes_sent.saturating_add(call.bytes_sent);
        row.bytes_received = row.bytes_received.saturating_add(call.bytes_received);
        if let (Outcome::Ok | Outcome::Error, Some(ms)) = (call.outcome, call.ms) {
            // The histogram grows to fit anything this small.
            let _ = micros.record((ms * 1000.0).min(MAX_MICROS).round() as u64);
        }
    }

    /// The most called first.
    pub fn rows(self) -> Vec<Row> {
        let finish = |((server, tool), (row, micros)): (ServerAndTool, (Row, Histogram<u32>))| {
            let percentile = |share| {
                (!micros.is_empty()).then(|| micros.value_at_quantile(share) as f64 / 1000.0)
            };
            Row {
                server: server.map(Into::into),
                tool: tool.unwrap_or_default().into(),
                p50_ms: percentile(0.5),
                p95_ms: percentile(0.95),
                p99_ms: percentile(0.99),
                ..row
            }
        };
        let mut rows: Vec<_> = self.tools.into_iter().map(finish).collect();
        rows.sort_by(|a, b| (b.calls, &a.server, &a.tool).cmp(&(a.calls, &b.server, &b.tool)));
        rows
    }
}
