//! Undoes one layer of escaping, and remembers where each byte came from.

use std::ops::Range;

pub struct Decoded {
    pub bytes: Vec<u8>,
    /// After each escape: the offset here, and the offset in the source.
    offsets: Vec<(usize, usize)>,
    /// The escapes left no bytes, so those at the end of a range lie outside it.
    were_dropped: bool,
}

impl Decoded {
    /// The source of these bytes. Whole characters map to whole escapes.
    pub fn source(&self, range: Range<usize>) -> Range<usize> {
        let last = usize::from(self.were_dropped && !range.is_empty());
        self.source_offset(range.start)..self.source_offset(range.end - last) + last
    }

    fn source_offset(&self, offset: usize) -> usize {
        let passed = self.offsets.partition_point(|&(here, _)| here <= offset);
        let (here, there) = self.offsets[..passed].last().unwrap_or(&(0, 0));
        there + offset - here
    }
}

/// JSON's escapes, and those that Python's `repr` and shells add. `None` when there is nothing to undo.
pub fn backslashes(text: &[u8]) -> Option<Decoded> {
    decode(text, b'\\', |escape, out| {
        let (character, length) = match *escape.get(1)? {
            b'n' => ('\n', 2),
            b'r' => ('\r', 2),
            b't' => ('\t', 2),
            b'b' => ('\u{8}', 2),
            b'f' => ('\u{c}', 2),
            b'e' if escape.starts_with(b"\\e[") => ('\x1b', 2),
            b'0' if escape.starts_with(b"\\033") => ('\x1b', 4),
            b'u' => unicode_escape(escape)?,
            b'x' => (char::from_u32(hex(escape.get(2..4)?)?)?, 4),
            same @ (b'"' | b'\\' | b'/' | b'\'') => (char::from(same), 2),
            _ => return None,
        };
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        Some(length)
    })
}

/// URL encoding. `None` when there is nothing to undo.
pub fn percents(text: &[u8]) -> Option<Decoded> {
    decode(text, b'%', |escape, out| {
        out.push(hex(escape.get(1..3)?)? as u8);
        Some(3)
    })
}

/// For the prefilter: how colour codes begin when they are escaped.
pub const COLOUR_LITERALS: &str = r"u001b x1b[ 033[ \e[";

/// Drops colour codes and other terminal control sequences. `None` when there are none.
pub fn colours(text: &[u8]) -> Option<Decoded> {
    let decoded = decode(text, 0x1b, |escape, _| {
        // `tput sgr0` begins with this.
        if escape.starts_with(b"\x1b(B") {
            return Some(3);
        }
        let rest = escape.strip_prefix(b"\x1b[")?;
        let end = rest.iter().position(|byte| !(b'0'..=b'?').contains(byte))?;
        rest[end].is_ascii_alphabetic().then_some(end + 3)
    })?;
    Some(Decoded {
        were_dropped: true,
        ..decoded
    })
}

fn decode(
    text: &[u8],
    introducer: u8,
    read_escape: impl Fn(&[u8], &mut Vec<u8>) -> Option<usize>,
) -> Option<Decoded> {
    let (mut bytes, mut offsets, mut copied) = (Vec::new(), Vec::new(), 0);
    for at in memchr::memchr_iter(introducer, text) {
        if at < copied {
            continue;
        }
        bytes.extend_from_slice(&text[copied..at]);
        copied = at;
        if let Some(length) = read_escape(&text[at..], &mut bytes) {
            copied += length;
            offsets.push((bytes.len(), copied));
        }
    }
    (!offsets.is_empty()).then(|| {
        bytes.extend_from_slice(&text[copied..]);
        Decoded {
            bytes,
            offsets,
            were_dropped: false,
        }
    })
}

fn unicode_escape(escape: &[u8]) -> Option<(char, usize)> {
    let unit = |at: usize| Some(hex(escape.get(at..at + 6)?.strip_prefix(b"\\u")?)? as u16);
    let units = [unit(0)?, unit(6).unwrap_or(0)];
    Some(match char::decode_utf16(units).next()? {
        Ok(character) => (character, 6 * character.len_utf16()),
        Err(_) => (char::REPLACEMENT_CHARACTER, 6),
    })
}

fn hex(digits: &[u8]) -> Option<u32> {
    digits.iter().try_fold(0, |value, &digit| {
        Some(value * 16 + char::from(digit).to_digit(16)?)
    })
}
