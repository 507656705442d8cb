//! Finds the messages in a server's stdout, whatever else is printed around them.
//!
//! Every `{` outside a value opens a candidate, which is scanned once as its bytes arrive. One
//! that turns out not to be JSON is dropped up to the point where it failed, so the work is linear.

use std::borrow::Cow;
use std::ops::Range;

use super::field::Field;
use super::frame::{Frame, Placement, Sink};
use super::lines::text_of;
use super::noise::{NoiseLine, ends_a_message};
use super::overflow::{Overflow, first_id, last_id};
use super::scan::{Scan, Scanner};
use super::short::take_short_lines;
use super::{Buffer, MAX_MESSAGE_BYTES, Message, compact};

/// Far more than is shown, so that a secret is masked before the text is cut.
const MAX_QUOTED_BYTES: usize = 8192;

#[derive(Default)]
pub struct Framer {
    pub buffer: Buffer,
    /// The scan of the candidate at the buffer's start.
    candidate: Option<Scanner>,
    /// The offset of the candidate's latest newline.
    line_end: Option<usize>,
    noise: NoiseLine,
    overflow: Option<Overflow>,
}

impl Framer {
    /// Hands over everything in the buffer that is complete.
    pub fn drain(&mut self, sink: &mut impl Sink) {
        while !self.buffer.is_empty() && self.step(sink) {}
    }

    /// The output has ended, so whatever is left is noise.
    pub fn end(&mut self, sink: &mut impl Sink) {
        while self.overflow.is_none() && self.candidate.is_some() {
            self.reject_candidate(self.buffer.len(), sink);
            self.drain(sink);
        }
        self.noise.end_line(sink);
    }

    /// The start of what has been printed but not finished, such as a prompt.
    pub fn unfinished(&self) -> String {
        let bytes = self.noise.bytes().iter().chain(self.buffer.unread());
        String::from_utf8_lossy(&bytes.take(MAX_QUOTED_BYTES).copied().collect::<Vec<u8>>())
            .into_owned()
    }

    /// Returns `false` when it needs more input.
    #[inline]
    fn step(&mut self, sink: &mut impl Sink) -> bool {
        if let Some(overflow) = &mut self.overflow {
            let (report, ended) = overflow.skip(&mut self.buffer);
            if let Some(report) = report {
                sink(Frame::TooLong(report));
            }
            if ended {
                self.overflow = None;
            }
            return ended;
        }
        if self.candidate.is_none() && self.noise.is_at_line_start() {
            // Of the messages on a line of their own, only an error can be refused, and none comes this way.
            take_short_lines(&mut self.buffer, |message| {
                sink(Frame::Message(message, Placement::Line));
                true
            });
        }
        let bytes = self.buffer.unread();
        if self.candidate.is_none() && bytes.first() != Some(&b'{') {
            let length = memchr::memchr(b'{', bytes).unwrap_or(bytes.len());
            self.noise.push(self.buffer.take(length), sink);
            return true;
        }
        let scanner = self.candidate.get_or_insert_default();
        let scan = scanner.advance(bytes);
        let reach = match scan {
            Scan::Done(at) | Scan::LineEnd(at) | Scan::Bad(at) => at,
            Scan::More => bytes.len(),
        };
        match scan {
            _ if reach > MAX_MESSAGE_BYTES => {
                self.overflow = Some(Overflow::new(bytes, scanner));
                self.buffer.take(MAX_MESSAGE_BYTES - 1024);
                (self.candidate, self.line_end) = (None, None);
            }
            Scan::Done(end) => self.emit(end, sink),
            Scan::Bad(at) => self.reject_candidate(at, sink),
            _ if self.has_absorbed_a_message(reach, scan == Scan::More) => {
                self.reject_candidate(reach, sink)
            }
            Scan::LineEnd(at) => {
                let goes_on = |last: &u8| b"{[,:".contains(last);
                if self.line_end.replace(at).is_none()
                    && !bytes[..at].trim_ascii_end().last().is_some_and(goes_on)
                {
                    self.report_broken_reply(at, sink);
                }
            }
            Scan::More => return false,
        }
        true
    }

    /// Whether unfinished noise, such as `{"config": `, has taken the message that ends just
    /// before `at` as its value. A pretty-printer would have spread and indented that object.
    fn has_absorbed_a_message(&self, at: usize, input_ran_out: bool) -> bool {
        let Some(scanner) = &self.candidate else {
            return false;
        };
        let Some(inner) = &scanner.embedded else {
            return false;
        };
        let bytes = self.buffer.unread();
        if !matches!(&bytes[inner.end..at], b"" | b"\r") {
            return false;
        }
        let is_one_line = self.line_end.is_none_or(|end| end < inner.start);
        // A read may end anywhere in a real message, also after an object inside it.
        let body = [Field::Params, Field::Result, Field::Error];
        let may_be_real = input_ran_out && body.into_iter().any(|field| scanner.has_begun(field));
        let is_unindented = bytes[inner.start - 1] == b'\n' || bytes[inner.end - 2] == b'\n';
        is_unindented || is_one_line && !may_be_real
    }

    /// If the candidate stands at the start of a line and has begun as a reply.
    fn report_broken_reply(&self, at: usize, sink: &mut impl Sink) {
        let Some(scanner) = (self.candidate.as_ref())
            .filter(|scanner| scanner.has_begun_outcome() && self.noise.is_decoration())
        else {
            return;
        };
        let bytes = self.buffer.unread();
        let rest = memchr::memchr(b'\n', &bytes[at..]);
        let line = &bytes[..rest.map_or(bytes.len(), |rest| at + rest)];
        let id = first_id(line, scanner).or_else(|| last_id(line));
        if let Some(id) = id.filter(|_| memchr::memmem::find(line, b"\"jsonrpc\"").is_some()) {
            let quoted = &line[..line.len().min(MAX_QUOTED_BYTES)];
            sink(Frame::BrokenReply(id, &String::from_utf8_lossy(quoted)));
        }
    }

    /// The candidate is noise up to `at`, but for a message that it ran into.
    fn reject_candidate(&mut self, at: usize, sink: &mut impl Sink) {
        self.report_broken_reply(at, sink);
        let embedded = self.candidate.take().and_then(|scanner| scanner.embedded);
        self.line_end = None;
        let resume = match embedded {
            Some(Range { start, .. }) => start,
            None => opening_before(self.buffer.unread(), at),
        };
        self.noise.push(self.buffer.take(resume), sink);
    }

    /// Passes on the complete value at the buffer's start, as a message or as noise.
    #[inline]
    fn emit(&mut self, end: usize, sink: &mut impl Sink) {
        let (value, after) = self.buffer.unread().split_at(end);
        let text = text_of(value);
        let is_multi_line = self.line_end.take().is_some();
        let is_intact = !is_multi_line && matches!(text, Cow::Borrowed(_));
        let has_newline = after.first() == Some(&b'\n');
        let placement = if is_intact && self.noise.is_at_line_start() && ends_line(after) {
            Placement::Line
        } else if !self.noise.is_decoration() || !ends_a_message(after) {
            Placement::Mixed
        } else if is_multi_line {
            Placement::MultiLine
        } else {
            Placement::Apart
        };
        let one_line;
        let parsed = match &self.candidate {
            // A bare carriage return ends a line for some hosts' readers.
            Some(scanner) if is_intact && !scanner.saw_return => Message::scanned(&text, scanner),
            _ => {
                one_line = compact(&text);
                Message::parse(&one_line)
            }
        };
        let taken = parsed.is_ok_and(|message| sink(Frame::Message(&message, placement)));
        self.candidate = None;
        if !taken {
            self.noise.push(self.buffer.take(end), sink);
        } else {
            self.buffer.take(end + usize::from(has_newline));
            self.noise.after_message(has_newline, sink);
        }
    }
}

/// A message whose newline has not arrived yet counts as ending its line.
fn ends_line(after: &[u8]) -> bool {
    matches!(after, [] | [b'\n' | b'\r', ..])
}

/// Where to look for the next candidate. An unclosed string in noise ends on the first quote of
/// the message after it, so that message's `{"` lies just before the failure.
fn opening_before(bytes: &[u8], failure: usize) -> usize {
    let before = &bytes[..failure];
    let before = before
        .strip_suffix(b"\"")
        .unwrap_or(before)
        .trim_ascii_end();
    match before {
        [_, .., b'{'] => before.len() - 1,
        _ => failure.max(1),
    }
}
