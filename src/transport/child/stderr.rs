//! Reads a server's stderr whether or not anyone listens, since a full pipe would block the server.

use std::collections::VecDeque;
use std::pin::pin;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use crate::diagnose::whole_words;
use crate::transport::{LinkEvent, Reader};

const READ_BYTES: usize = 4096;
/// The rest of a longer line is counted and left out.
const MAX_LINE_BYTES: usize = 16 * 1024;
/// Past this, the oldest lines that nobody has taken are counted and left out.
const MAX_BACKLOG_BYTES: usize = 128 * 1024;
/// What a pipe can hold, and so what a process can leave unread when it exits.
const PIPE_BYTES: usize = 256 * 1024;
/// A prompt has no line end, so a line that stays unfinished this long is passed on as it is.
const PARTIAL_LINE_TIMEOUT: Duration = Duration::from_millis(500);

/// Passes lines on until `exit` resolves, and for at most `drain_timeout` after that.
pub async fn relay<T>(
    stderr: &mut Reader,
    events: &mpsc::Sender<LinkEvent>,
    exit: impl Future<Output = T>,
    drain_timeout: Duration,
) -> T {
    let mut exit = pin!(exit);
    let mut buffer = vec![0; READ_BYTES];
    let mut lines = Backlog::default();
    let (mut open, mut last_read) = (true, Instant::now());
    let ending = loop {
        tokio::select! {
            biased;
            ending = &mut exit => break ending,
            Ok(permit) = events.reserve(), if !lines.ready.is_empty() => permit.send(lines.take()),
            read = stderr.read(&mut buffer), if open => {
                let length = read.unwrap_or(0);
                (open, last_read) = (length > 0, Instant::now());
                lines.push(&buffer[..length]);
                if length == READ_BYTES {
                    // A flood must not keep other servers' traffic waiting.
                    tokio::task::yield_now().await;
                }
            }
            () = sleep_until(last_read + PARTIAL_LINE_TIMEOUT), if lines.has_partial_line() => lines.end_line(),
        }
    };
    // With room from the start, so that it takes few reads.
    let mut rest = Vec::with_capacity(16 * READ_BYTES);
    let mut stderr = stderr.take(PIPE_BYTES as u64);
    let _ = tokio::time::timeout(drain_timeout, stderr.read_to_end(&mut rest)).await;
    lines.push(&rest);
    if lines.has_partial_line() {
        lines.end_line();
    }
    if !lines.ready.is_empty() {
        let _ = events.send(lines.take()).await;
    }
    ending
}

#[derive(Default)]
struct Backlog {
    ready: VecDeque<String>,
    ready_bytes: usize,
    dropped_lines: usize,
    line: Vec<u8>,
    line_length: usize,
}

impl Backlog {
    fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let text = piece.strip_suffix(b"\n").unwrap_or(piece);
            let room = MAX_LINE_BYTES - self.line.len();
            self.line.extend_from_slice(&text[..text.len().min(room)]);
            self.line_length += text.len();
            if text.len() < piece.len() {
                self.end_line();
            }
        }
    }

    fn has_partial_line(&self) -> bool {
        self.line_length > 0
    }

    fn end_line(&mut self) {
        let text = String::from_utf8_lossy(&self.line);
        let line = match std::mem::take(&mut self.line_length) {
            ..=MAX_LINE_BYTES => text.trim_end_matches('\r').to_owned(),
            length => format!(
                "{}… (a line of {length} bytes)",
                whole_words(&text, MAX_LINE_BYTES)
            ),
        };
        self.line.clear();
        self.ready_bytes += line.len() + 1;
        self.ready.push_back(line);
        while self.ready_bytes > MAX_BACKLOG_BYTES
            && let Some(oldest) = self.ready.pop_front()
        {
            self.ready_bytes -= oldest.len() + 1;
            self.dropped_lines += 1;
        }
    }

    fn take(&mut self) -> LinkEvent {
        let dropped = std::mem::take(&mut self.dropped_lines);
        if dropped > 0 {
            self.ready.push_front(format!("({dropped} lines left out)"));
        }
        self.ready_bytes = 0;
        LinkEvent::Stderr(std::mem::take(&mut self.ready).into())
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;

    use super::*;

    fn lines_of(event: LinkEvent) -> Vec<String> {
        let LinkEvent::Stderr(lines) = event else {
            panic!("{event:?}")
        };
        lines
    }

    #[test]
    fn an_endless_line_is_cut_and_the_next_is_whole() {
        let mut backlog = Backlog::default();
        backlog.push(b"key: ");
        (0..1000).for_each(|_| backlog.push(&[b'x'; 1000]));
        assert_eq!(backlog.line.len(), MAX_LINE_BYTES);
        backlog.push(b"\ncaf\xc3");
        backlog.push(b"\xa9 \xff\r\n");
        let expected = ["key:… (a line of 1000005 bytes)", "café \u{fffd}"];
        assert_eq!(lines_of(backlog.take()), expected);
    }

    #[tokio::test(start_paused = true)]
    async fn a_flood_that_nobody_takes_is_drained_and_its_end_is_kept() {
        let (mut server, stderr) = tokio::io::duplex(4096);
        let mut stderr: Reader = Box::new(stderr);
        let (events, mut taken) = mpsc::channel(1);
        let (exited, exit) = tokio::sync::oneshot::channel();
        let flood = async {
            server
                .write_all("noise\n".repeat(100_000).as_bytes())
                .await
                .unwrap();
            server.write_all(b"last words").await.unwrap();
            exited.send(()).unwrap();
            taken.recv().await.unwrap();
            lines_of(taken.recv().await.unwrap())
        };
        let (lines, _) = tokio::join!(
            flood,
            relay(&mut stderr, &events, exit, Duration::from_millis(50))
        );
        assert!(lines[0].ends_with("lines left out)"));
        assert_eq!(lines.last().unwrap(), "last words");
    }

    #[tokio::test(start_paused = true)]
    async fn a_prompt_is_passed_on_without_its_line_end() {
        let (mut server, stderr) = tokio::io::duplex(4096);
        let mut stderr: Reader = Box::new(stderr);
        let (events, mut taken) = mpsc::channel(1);
        server.write_all(b"Proceed? ").await.unwrap();
        tokio::select! {
            () = relay(&mut stderr, &events, std::future::pending(), Duration::ZERO) => unreachable!(),
            event = taken.recv() => assert_eq!(lines_of(event.unwrap()), ["Proceed? "]),
        }
    }
}
