//! A server's stderr and stdout noise: logged at a bounded rate (a token bucket), with the last lines kept.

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

#[derive(Debug, PartialEq, Eq)]
pub enum Logged {
    Printed,
    /// The caller must schedule a `flush`.
    FirstHeldBack,
    HeldBack,
}

/// One stream of a server's text.
pub struct ThrottledLog {
    last_lines: VecDeque<String>,
    line_count: u64,
    tokens: f64,
    refilled: Instant,
    held_back: usize,
}

impl Default for ThrottledLog {
    fn default() -> Self {
        Self {
            last_lines: VecDeque::new(),
            line_count: 0,
            tokens: BURST_BYTES,
            refilled: Instant::now(),
            held_back: 0,
        }
    }
}

impl ThrottledLog {
    pub fn line_count(&self) -> u64 {
        self.line_count
    }

    pub fn log(&mut self, server: &str, line: String) -> Logged {
        let now = Instant::now();
        let earned = (now - self.refilled).as_secs_f64() * BYTES_PER_SECOND;
        (self.tokens, self.refilled) = ((self.tokens + earned).min(BURST_BYTES), now);
        if self.held_back == 0 && self.tokens > 0.0 {
            self.tokens -= (line.len() + LINE_OVERHEAD_BYTES) as f64;
            print(server, &line);
        } else {
            self.held_back += 1;
        }
        if self.last_lines.len() == KEPT_LINES {
            self.last_lines.pop_front();
        }
        self.last_lines.push_back(line);
        self.line_count += 1;
        match self.held_back {
            0 => Logged::Printed,
            1 => Logged::FirstHeldBack,
            _ => Logged::HeldBack,
        }
    }

    /// Says how many lines were left out, and prints the last of them.
    pub fn flush(&mut self, server: &str, redactor: &Redactor) {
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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_flood_is_held_back_until_a_flush_and_a_refill() {
        let (mut log, redactor) = (ThrottledLog::default(), Redactor::default());
        assert_eq!(log.log("s", "x".repeat(256 * 1024)), Logged::Printed);
        assert_eq!(log.log("s", "a".into()), Logged::FirstHeldBack);
        assert_eq!(log.log("s", "b".into()), Logged::HeldBack);
        assert_eq!(log.latest(2, &redactor), ["a", "b"]);
        tokio::time::advance(Duration::from_secs(1)).await;
        log.flush("s", &redactor);
        assert_eq!(log.log("s", "c".into()), Logged::Printed);
        assert_eq!(log.line_count(), 4);
    }
}
