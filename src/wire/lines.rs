//! Splits the host's input, which is strictly one message a line.

use std::borrow::Cow;

use super::overflow::Overflow;
use super::scan::Scanner;
use super::short::take_short_lines;
use super::{Buffer, MAX_MESSAGE_BYTES, Message, Oversized};

#[derive(Debug)]
pub enum Line<'a> {
    /// Without its line end. Bytes that are not UTF-8 are replaced.
    Text(Cow<'a, str>),
    TooLong(Oversized),
}

#[derive(Default)]
pub struct Lines {
    pub buffer: Buffer,
    /// How much of the buffer is known to hold no newline.
    searched: usize,
    overflow: Option<Overflow>,
}

impl Lines {
    /// A quicker way than `next_line` for as long as the messages are usual ones, and `take` returns true.
    #[inline(always)]
    pub fn take_short(&mut self, mut take: impl FnMut(&Message<'_>) -> bool) {
        if self.overflow.is_none() {
            take_short_lines(&mut self.buffer, |message| {
                self.searched = 0;
                take(message)
            });
        }
    }

    /// The next whole line, or `None` when more input is needed.
    pub fn next_line(&mut self) -> Option<Line<'_>> {
        loop {
            if let Some(overflow) = &mut self.overflow {
                let (report, ended) = overflow.skip(&mut self.buffer);
                if ended {
                    self.overflow = None;
                }
                if report.is_some() || !ended {
                    return report.map(Line::TooLong);
                }
            }
            let unused = self.buffer.unread();
            let end = memchr::memchr(b'\n', &unused[self.searched..]).map(|at| self.searched + at);
            let line = &unused[..end.unwrap_or(unused.len())];
            let length = line.len() - usize::from(line.ends_with(b"\r"));
            self.searched = 0;
            if length > MAX_MESSAGE_BYTES {
                let mut scanner = Scanner::default();
                scanner.advance(line);
                self.overflow = Some(Overflow::new(line, &scanner));
            } else if let Some(end) = end {
                return Some(Line::Text(text_of(&self.buffer.take(end + 1)[..length])));
            } else {
                self.searched = unused.len();
                return None;
            }
        }
    }

    /// The input has ended, so a last line without a newline is whole.
    pub fn end(&mut self) {
        if !self.buffer.is_empty() {
            self.buffer.tail().push(b'\n');
        }
    }
}

#[inline]
pub fn text_of(bytes: &[u8]) -> Cow<'_, str> {
    match simdutf8::basic::from_utf8(bytes) {
        Ok(text) => Cow::Borrowed(text),
        Err(_) => String::from_utf8_lossy(bytes),
    }
}
