//! Finds the end of a JSON string, many bytes at a time. Large results are mostly strings.

use wide::u8x16;

const LANE: usize = 16;
const BLOCK: usize = 64;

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
    let length = special(u8x16::from_array(*lane)).trailing_zeros() as usize;
    (*lane.get(length)? == b'"').then_some(at + length + 1)
}

/// How many bytes come before the first quote, backslash or control character.
#[inline(always)]
pub fn plain_length(bytes: &[u8]) -> Option<usize> {
    let (lanes, rest) = bytes.as_chunks::<LANE>();
    for (index, lane) in lanes.iter().enumerate() {
        let special = special(u8x16::from_array(*lane));
        if special != 0 {
            return Some(index * LANE + special.trailing_zeros() as usize);
        }
    }
    let in_rest = rest
        .iter()
        .position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
    Some(lanes.len() * LANE + in_rest)
}

/// Scans from `at`, which is inside a string. Bytes above ASCII are not checked.
#[inline]
pub fn string_end(bytes: &[u8], mut at: usize) -> StringEnd {
    let last_lane = at + LANE;
    while at <= last_lane {
        let Some(lane) = bytes.get(at..).and_then(<[u8]>::first_chunk::<LANE>) else {
            return byte_by_byte(bytes, at);
        };
        let special = special(u8x16::from_array(*lane));
        if special != 0 {
            at += special.trailing_zeros() as usize;
            if bytes[at] == b'"' {
                return StringEnd::Closed(at + 1);
            }
            break;
        }
        at += LANE;
    }
    block_by_block(bytes, at)
}

fn block_by_block(bytes: &[u8], mut at: usize) -> StringEnd {
    let mut first_is_escaped = false;
    while let Some(block) = bytes.get(at..).and_then(<[u8]>::first_chunk::<BLOCK>) {
        let quotes = mask(block, |lane| equal(lane, b'"'));
        let slashes = mask(block, |lane| equal(lane, b'\\'));
        let mut stops = quotes | mask(block, control);
        if slashes != 0 || first_is_escaped {
            let escaped = escaped_bytes(slashes, &mut first_is_escaped);
            stops &= !(quotes & escaped);
            let before_stop = stops.wrapping_sub(1) & !stops;
            let usual = quotes | slashes | mask(block, |lane| equal(lane, b'n'));
            let mut unusual = escaped & before_stop & !usual;
            while unusual != 0 {
                let slash = at + unusual.trailing_zeros() as usize - 1;
                if let Err(end) = escape_length(bytes, slash) {
                    return end;
                }
                unusual &= unusual - 1;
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

/// A bit for each byte that follows an odd run of backslashes. Adding a run's first bit to the
/// run carries past its end, which tells runs that start on odd offsets from the others.
#[inline]
fn escaped_bytes(slashes: u64, first_is_escaped: &mut bool) -> u64 {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    let carried = u64::from(*first_is_escaped);
    let slashes = slashes & !carried;
    let after_slash = slashes << 1 | carried;
    let odd_starts = slashes & !EVEN & !after_slash;
    let (even_runs, spills) = odd_starts.overflowing_add(slashes);
    *first_is_escaped = spills;
    (EVEN ^ even_runs << 1) & after_slash
}

#[inline(always)]
fn mask(block: &[u8; BLOCK], test: impl Fn(u8x16) -> u8x16) -> u64 {
    let lanes = block.as_chunks::<LANE>().0;
    let bits = |index: usize| u64::from(test(u8x16::from_array(lanes[index])).to_bitmask());
    // Written out, since a build that is tuned for size unrolls no loop.
    bits(0) | bits(1) << LANE | bits(2) << (2 * LANE) | bits(3) << (3 * LANE)
}

#[inline(always)]
fn special(lane: u8x16) -> u32 {
    (equal(lane, b'"') | equal(lane, b'\\') | control(lane)).to_bitmask()
}

#[inline(always)]
fn equal(lane: u8x16, byte: u8) -> u8x16 {
    lane.simd_eq(u8x16::splat(byte))
}

#[inline(always)]
fn control(lane: u8x16) -> u8x16 {
    lane.min(u8x16::splat(0x1f)).simd_eq(lane)
}
