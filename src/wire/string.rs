//! Finds the end of a JSON string, many bytes at a time. Large results are mostly strings.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16};

use super::block::{BLOCK, Block, escaped_bytes, offsets};

const LANE: usize = 16;

#[derive(Debug, PartialEq, Eq)]
pub enum StringEnd {
    /// The offset after the closing quote.
    Closed(usize),
    /// The input ran out. Go on from this offset, which is never inside an escape.
    Open(usize),
    Bad(usize),
}

/// The offset after the closing quote, for a string that ends within one lane and has no escape.
/// Keys and most values do.
#[inline(always)]
pub fn plain_string_end(bytes: &[u8], at: usize) -> Option<usize> {
    let lane = bytes.get(at..)?.first_chunk::<LANE>()?;
    let length = special(lane).trailing_zeros() as usize;
    (*lane.get(length)? == b'"').then_some(at + length + 1)
}

/// How many bytes come before the first quote, backslash or control character.
#[inline(always)]
pub fn plain_length(bytes: &[u8]) -> Option<usize> {
    let (lanes, rest) = bytes.as_chunks::<LANE>();
    for (index, lane) in lanes.iter().enumerate() {
        let special = special(lane);
        if special != 0 {
            return Some(index * LANE + special.trailing_zeros() as usize);
        }
    }
    let in_rest = rest
        .iter()
        .position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
    Some(lanes.len() * LANE + in_rest)
}

/// Library searches take a text as short as a name byte by byte.
#[inline(always)]
pub fn has_backslash(bytes: &[u8]) -> bool {
    let (Some(first), Some(last), ..=LANE) = (
        bytes.first_chunk::<8>(),
        bytes.last_chunk::<8>(),
        bytes.len(),
    ) else {
        return memchr::memchr(b'\\', bytes).is_some();
    };
    dispatch!(Level::baseline(), simd => {
        u8x16::from_slice(simd, [*first, *last].as_flattened()).simd_eq(b'\\').any_true()
    })
}

/// Scans from `at`, which is inside a string. Bytes above ASCII are not checked.
#[inline]
pub fn string_end(bytes: &[u8], mut at: usize) -> StringEnd {
    let last_lane = at + LANE;
    while at <= last_lane {
        let Some(lane) = bytes.get(at..).and_then(<[u8]>::first_chunk::<LANE>) else {
            return byte_by_byte(bytes, at);
        };
        let special = special(lane);
        if special != 0 {
            at += special.trailing_zeros() as usize;
            if bytes[at] == b'"' {
                return StringEnd::Closed(at + 1);
            }
            break;
        }
        at += LANE;
    }
    dispatch!(Level::new(), simd => block_by_block(simd, bytes, at))
}

#[inline(always)]
fn block_by_block<S: Simd>(simd: S, bytes: &[u8], mut at: usize) -> StringEnd {
    let mut first_is_escaped = false;
    while let Some(block) = Block::new(simd, &bytes[at..]) {
        let (quotes, slashes) = (block.equal(b'"'), block.equal(b'\\'));
        let mut stops = quotes | block.controls();
        if slashes != 0 || first_is_escaped {
            let escaped = escaped_bytes(slashes, &mut first_is_escaped);
            stops &= !(quotes & escaped);
            let before_stop = stops.wrapping_sub(1) & !stops;
            for offset in
                offsets(block.doubtful_escapes(escaped & before_stop & !(quotes | slashes)))
            {
                if let Err(end) = escape_length(bytes, at + offset - 1) {
                    return end;
                }
            }
        }
        if stops != 0 {
            at += stops.trailing_zeros() as usize;
            return match bytes[at] {
                b'"' => StringEnd::Closed(at + 1),
                _ => StringEnd::Bad(at),
            };
        }
        at += BLOCK;
    }
    byte_by_byte(bytes, at - usize::from(first_is_escaped))
}

fn byte_by_byte(bytes: &[u8], mut at: usize) -> StringEnd {
    loop {
        at += match bytes.get(at) {
            None => return StringEnd::Open(at),
            Some(b'"') => return StringEnd::Closed(at + 1),
            Some(b'\\') => match escape_length(bytes, at) {
                Ok(length) => length,
                Err(end) => return end,
            },
            Some(0..0x20) => return StringEnd::Bad(at),
            Some(_) => 1,
        };
    }
}

fn escape_length(bytes: &[u8], slash: usize) -> Result<usize, StringEnd> {
    match bytes.get(slash + 1) {
        None => Err(StringEnd::Open(slash)),
        Some(b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't') => Ok(2),
        Some(b'u') => {
            for digit in slash + 2..slash + 6 {
                match bytes.get(digit) {
                    None => return Err(StringEnd::Open(slash)),
                    Some(byte) if byte.is_ascii_hexdigit() => {}
                    Some(_) => return Err(StringEnd::Bad(digit)),
                }
            }
            Ok(6)
        }
        Some(_) => Err(StringEnd::Bad(slash + 1)),
    }
}

/// Uses only what every processor of its kind has, so that it is inlined with no check.
#[inline(always)]
fn special(lane: &[u8; LANE]) -> u64 {
    dispatch!(Level::baseline(), simd => {
        let lane = u8x16::from_slice(simd, lane);
        (lane.simd_eq(b'"') | lane.simd_eq(b'\\') | lane.simd_le(0x1f)).to_bitmask()
    })
}
