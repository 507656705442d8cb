//! Gathers what is not a message into lines, and tells text from decoration: blanks and terminal escapes.

use super::frame::{Frame, Sink};

/// A longer line is cut, and the rest of it is left out.
const MAX_LINE_BYTES: usize = 64 * 1024;
/// More than this beside a message counts as text without being looked at.
const MAX_DECORATION_BYTES: usize = 256;

#[derive(Default)]
pub struct NoiseLine {
    bytes: Vec<u8>,
    follows_message: bool,
    was_cut: bool,
}

impl NoiseLine {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    pub fn is_at_line_start(&self) -> bool {
        self.is_empty() && !self.follows_message
    }

    #[inline]
    fn is_empty(&self) -> bool {
        self.bytes.is_empty() && !self.was_cut
    }

    pub fn is_decoration(&self) -> bool {
        let is_short = !self.was_cut && self.bytes.len() <= MAX_DECORATION_BYTES;
        is_short && past_decoration(&self.bytes).is_empty()
    }

    pub fn push(&mut self, mut noise: &[u8], sink: &mut impl Sink) {
        // Progress bars end their lines with a carriage return alone.
        while let Some(end) = memchr::memchr2(b'\n', b'\r', noise) {
            self.extend(&noise[..end], sink);
            self.end_line(sink);
            noise = &noise[end + 1..];
        }
        self.extend(noise, sink);
    }

    #[inline]
    pub fn after_message(&mut self, line_ended: bool, sink: &mut impl Sink) {
        if !self.is_empty() {
            self.follows_message = true;
            self.end_line(sink);
        }
        self.follows_message = !line_ended;
    }

    pub fn end_line(&mut self, sink: &mut impl Sink) {
        let is_blank = self.bytes.trim_ascii().is_empty();
        if !(is_blank || self.follows_message && self.is_decoration()) {
            sink(Frame::Noise(&String::from_utf8_lossy(&self.bytes)));
        }
        self.bytes.clear();
        (self.follows_message, self.was_cut) = (false, false);
    }

    fn extend(&mut self, text: &[u8], sink: &mut impl Sink) {
        if self.was_cut {
            return;
        }
        let room = MAX_LINE_BYTES - self.bytes.len();
        self.bytes.extend_from_slice(&text[..text.len().min(room)]);
        if text.len() > room {
            // Cut between words where one ends nearby: half a secret could not be masked.
            let word_end = self.bytes.iter().rposition(u8::is_ascii_whitespace);
            let word_end = word_end.filter(|end| *end > MAX_LINE_BYTES / 2);
            self.bytes.truncate(word_end.unwrap_or(MAX_LINE_BYTES));
            self.bytes
                .extend_from_slice(b" [the rest of this line is left out]");
            self.end_line(sink);
            self.was_cut = true;
        }
    }
}

/// Whether what follows a value leaves it standing apart: a line end, or the next message.
pub fn ends_a_message(after: &[u8]) -> bool {
    let rest = past_decoration(&after[..after.len().min(MAX_DECORATION_BYTES)]);
    matches!(rest, [] | [b'\n' | b'\r' | b'{', ..]) || rest.starts_with(b"Content-")
}

/// Skips blanks, a byte order mark, terminal escapes and the punctuation of a batch.
fn past_decoration(mut bytes: &[u8]) -> &[u8] {
    loop {
        bytes = match bytes {
            [b' ' | b'\t' | b'[' | b',' | b']' | 0, rest @ ..] => rest,
            [0xef, 0xbb, 0xbf, rest @ ..] => rest,
            [0x1b, b'[', rest @ ..] => past(rest, |byte| (0x40..=0x7e).contains(&byte)),
            [0x1b, b']', rest @ ..] => past(rest, |byte| byte == 0x07 || byte == b'\\'),
            _ => return bytes,
        };
    }
}

fn past(bytes: &[u8], is_last: impl Fn(u8) -> bool) -> &[u8] {
    let last = bytes.iter().position(|&byte| is_last(byte));
    last.map_or(&[], |last| &bytes[last + 1..])
}
