//! A server's stderr and stdout noise: relayed at a bounded rate, with the last lines kept.

use std::collections::VecDeque;

use tokio::time::Instant;

use crate::redact::Redactor;

const BURST_BYTES: f64 = 256.0 * 1024.0;
const BYTES_PER_SECOND: f64 = 16.0 * 1024.0;
/// What a line costs beyond its length, so that a flood of short lines is limited too.
const LINE_OVERHEAD_BYTES: usize = 40;
/// Enough to reach back past a stack trace to its message.
const KEPT_LINES: usize = 50;
const LINES_AFTER_A_FLOOD: usize = 12;
const EVIDENCE_CHARS: usize = 400;

/// One stream of a server's text.
pub struct Chatter {
    last_lines: VecDeque<String>,
    pub line_count: u64,
    allowance: f64,
    refilled: Instant,
    held_back: usize,
}

impl Default for Chatter {
    fn default() -> Self {
        Self {
            last_lines: VecDeque::new(),
            line_count: 0,
            allowance: BURST_BYTES,
            refilled: Instant::now(),
            held_back: 0,
        }
    }
}

impl Chatter {
    /// Returns `true` when this is the first line held back: the caller then owes a `catch_up`.
    pub fn relay(&mut self, server: &str, line: String) -> bool {
        let now = Instant::now();
        let earned = (now - self.refilled).as_secs_f64() * BYTES_PER_SECOND;
        (self.allowance, self.refilled) = ((self.allowance + earned).min(BURST_BYTES), now);
        let passes = self.held_back == 0 && self.allowance > 0.0;
        if passes {
            self.allowance -= (line.len() + LINE_OVERHEAD_BYTES) as f64;
            print(server, &line);
        } else {
            self.held_back += 1;
        }
        if self.last_lines.len() == KEPT_LINES {
            self.last_lines.pop_front();
        }
        self.last_lines.push_back(line);
        self.line_count += 1;
        !passes && self.held_back == 1
    }

    /// Says how many lines were left out, and prints the last of them.
    pub fn catch_up(&mut self, server: &str, redactor: &Redactor) {
        let held_back = std::mem::take(&mut self.held_back);
        let shown = held_back.min(LINES_AFTER_A_FLOOD);
        if held_back > shown {
            let left_out = held_back - shown;
            print(
                server,
                &format!("({left_out} lines left out: too much output)"),
            );
        }
        for line in self.latest(shown, redactor) {
            print(server, &line);
        }
    }

    /// The last lines, masked and then shortened.
    pub fn evidence(&self, redactor: &Redactor) -> Vec<String> {
        self.latest(KEPT_LINES, redactor)
    }

    pub fn latest(&self, count: usize, redactor: &Redactor) -> Vec<String> {
        let first = self.last_lines.len().saturating_sub(count);
        let lines = self.last_lines.range(first..);
        lines.map(|line| excerpt(line, redactor)).collect()
    }
}

pub fn excerpt(text: &str, redactor: &Redactor) -> String {
    let masked = redactor.text(text);
    match masked.char_indices().nth(EVIDENCE_CHARS) {
        Some((cut, _)) => format!("{}…", &masked[..cut]),
        None => masked.into_owned(),
    }
}

fn print(server: &str, line: &str) {
    tracing::info!(target: "server", server, "{line}");
}
