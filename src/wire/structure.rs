//! Reads the inside of objects and arrays a block at a time: each rule of the grammar is a few
//! operations on masks, and only brackets, words and exponents are visited one by one.

use fearless_simd::{Level, Simd, dispatch};

use super::block::{BLOCK, Block, escaped_bytes, in_strings, offsets, past};
use super::number::Digits;

const WORD_BYTES: usize = 8;

/// Goes on from just after a comma, for as long as whole blocks are plainly valid, and leaves what
/// is in doubt to the scanner.
pub fn skip_members(bytes: &[u8], at: usize, open: &mut OpenBrackets<'_>) -> Skipped {
    dispatch!(Level::new(), simd => skip_blocks(simd, bytes, at, open))
}

pub struct Skipped {
    /// Just after a comma or a bracket.
    pub end: usize,
    pub may_have_uri: bool,
}

/// The offsets of those that may be closed here, after that of the one around them.
pub struct OpenBrackets<'a> {
    pub offsets: &'a mut [u32],
    /// The index of the innermost. The places after it are free.
    pub last: usize,
}

#[inline(always)]
fn skip_blocks<S: Simd>(
    simd: S,
    bytes: &[u8],
    mut at: usize,
    open: &mut OpenBrackets<'_>,
) -> Skipped {
    let (stack, mut last, mut uri_keys) = (&mut *open.offsets, open.last, 0);
    let mut innermost = stack[last] as usize;
    let mut next = Stretch::find(simd, &bytes[at..]);
    'blocks: while let Some(stretch) = next {
        // Begun early, so that the processor has other work while it waits for each step of this.
        next = Stretch::find(simd, &bytes[at + stretch.length..]);
        let members = stretch.members();
        uri_keys |= members.uri_keys;
        let (start, mut unchecked) = (at, u64::MAX);
        let doubtful = |innermost: usize| match bytes.get(innermost) {
            Some(b'{') => members.doubtful_in_object,
            Some(_) => members.doubtful_in_array,
            None => u64::MAX,
        };
        for bracket in offsets(members.brackets) {
            let later = !1 << bracket;
            if doubtful(innermost) & unchecked & !later != 0 {
                break 'blocks;
            } else if members.opens >> bracket & 1 == 0 {
                let Some(outer) = last.checked_sub(1) else {
                    break 'blocks;
                };
                (last, innermost) = (outer, stack[outer] as usize);
            } else if let Some(free) = stack.get_mut(last + 1) {
                (last, innermost) = (last + 1, start + bracket);
                *free = innermost as u32;
            } else {
                break 'blocks;
            }
            (at, unchecked) = (start + bracket + 1, later);
        }
        if doubtful(innermost) & unchecked != 0 {
            break;
        }
        at = start + stretch.length;
    }
    open.last = last;
    Skipped {
        end: at,
        may_have_uri: uri_keys != 0,
    }
}

/// What follows a comma, up to the last comma of one block. Since no token is cut, a block needs
/// nothing from the one before it.
#[derive(Clone, Copy)]
struct Stretch<'a, S: Simd> {
    bytes: &'a [u8; BLOCK + WORD_BYTES],
    block: Block<S>,
    length: usize,
    quotes: u64,
    strings: u64,
    commas: u64,
    doubtful_escapes: u64,
}

struct Members {
    brackets: u64,
    opens: u64,
    uri_keys: u64,
    /// Where these bytes may be wrong if they lie in an object, and if in an array. A bracket lies
    /// in what was open before it. A mistake is marked no later than the next comma or bracket.
    doubtful_in_object: u64,
    doubtful_in_array: u64,
}

impl<'a, S: Simd> Stretch<'a, S> {
    /// `None` if there is no whole block, or no comma in it.
    #[inline(always)]
    fn find(simd: S, bytes: &'a [u8]) -> Option<Self> {
        let bytes = bytes.first_chunk::<{ BLOCK + WORD_BYTES }>()?;
        let block = Block::new(simd, bytes)?;
        let (mut quotes, slashes) = (block.equal(b'"'), block.equal(b'\\'));
        let mut doubtful_escapes = 0;
        if slashes != 0 {
            let escaped = escaped_bytes(slashes, &mut false);
            doubtful_escapes = block.doubtful_escapes(escaped & !(quotes | slashes));
            quotes &= !escaped;
        }
        let strings = in_strings(quotes);
        let commas = block.equal(b',') & !strings;
        let length = commas.checked_ilog2()? as usize + 1;
        Some(Self {
            bytes,
            block,
            length,
            quotes,
            strings,
            commas,
            doubtful_escapes,
        })
    }

    #[inline(always)]
    fn members(self) -> Members {
        let Self {
            block,
            quotes,
            strings,
            commas,
            ..
        } = self;
        let (taken, outside) = (u64::MAX >> (BLOCK - self.length), !(strings | quotes));
        // White space other than a space is left to the scanner, which reports line ends.
        let mut doubtful = self.doubtful_escapes | block.controls();
        let (spaces, colons) = (block.equal(b' '), block.equal(b':') & outside);
        let (opens, closes) = block.brackets();
        let (opens, closes) = (opens & outside, closes & outside);
        let scalars = outside & !(spaces | commas | colons | opens | closes) & taken;
        doubtful |= doubtful_scalars(block, self.bytes, scalars);

        // A key or value starts after each comma, colon and opening bracket, and nowhere else.
        let starts = quotes & strings | opens | scalars & !(scalars << 1);
        let members = past(commas << 1 | 1, spaces) | past(opens << 1, spaces) & !closes;
        doubtful |= starts ^ (members | past(colons << 1, spaces));
        // A member of an object is a string and a colon, and no member of an array is.
        let keys = members & quotes;
        let key_ends = past(keys, strings);
        let after_keys = past(key_ends << 1, spaces);
        doubtful |= colons & !after_keys;
        // The scanner must see a `jsonrpc` key.
        doubtful |= (keys << 1 & block.equal(b'j')) << "jsonrpc".len() & key_ends;
        let curly = closes & block.equal(b'}');
        let of_array = members & !keys | after_keys & !colons | closes & !curly;
        Members {
            brackets: (opens | closes) & taken,
            opens,
            uri_keys: block.equal(b'r') << 2 & block.equal(b'i') << 1 & key_ends,
            doubtful_in_object: (doubtful | of_array) & taken,
            doubtful_in_array: (doubtful | colons | curly) & taken,
        }
    }
}

/// `scalars` marks the runs of bytes that must each be a number or a word.
#[inline(always)]
fn doubtful_scalars<S: Simd>(
    block: Block<S>,
    bytes: &[u8; BLOCK + WORD_BYTES],
    scalars: u64,
) -> u64 {
    let starts = scalars & !(scalars << 1);
    let (digits, points) = (block.digits() & scalars, block.equal(b'.') & scalars);
    let minuses = block.equal(b'-') & starts;
    let leading_zeros = (starts | minuses << 1) & block.equal(b'0');
    let mut doubtful = (minuses | points) << 1 & !digits
        | points & (!(digits << 1) | past(points << 1, digits))
        | leading_zeros << 1 & digits;
    for at in offsets(past(starts, digits | points | minuses) & scalars) {
        let length = (scalars >> at).trailing_ones() as usize;
        let is_valid = match starts >> at & 1 {
            1 => is_word(&bytes[at..], length),
            _ => is_exponent(&bytes[at..at + length]),
        };
        doubtful |= u64::from(!is_valid) << at;
    }
    doubtful
}

/// Has no branch, since real data mixes the three words at random.
#[inline(always)]
fn is_word(bytes: &[u8], length: usize) -> bool {
    let word = bytes.first_chunk().map_or(0, |it| u64::from_le_bytes(*it));
    let is = |text: &[u8; 4]| word as u32 == u32::from_le_bytes(*text);
    (length == 4) & (is(b"true") | is(b"null"))
        | (length == 5) & is(b"fals") & ((word >> 32) as u8 == b'e')
}

#[inline(always)]
fn is_exponent(bytes: &[u8]) -> bool {
    Digits::Whole.run(bytes, 0) == (bytes.len(), Digits::Exponent)
}

/// The length of the valid object or array with which `bytes` begins.
pub fn container_length(bytes: &[u8]) -> Option<usize> {
    dispatch!(Level::new(), simd => find_last_bracket(simd, bytes)).map(|at| at + 1)
}

#[inline(always)]
fn find_last_bracket<S: Simd>(simd: S, bytes: &[u8]) -> Option<usize> {
    let (mut depth, mut first_is_escaped, mut carried_string) = (0, false, 0);
    for (index, chunk) in bytes.chunks(BLOCK).enumerate() {
        let block = match Block::new(simd, chunk) {
            Some(block) => block,
            None => {
                let mut padded = [b' '; BLOCK];
                padded[..chunk.len()].copy_from_slice(chunk);
                Block::new(simd, &padded)?
            }
        };
        let escaped = escaped_bytes(block.equal(b'\\'), &mut first_is_escaped);
        let strings = in_strings(block.equal(b'"') & !escaped) ^ carried_string;
        carried_string = (strings >> 63).wrapping_neg();
        let (opens, closes) = block.brackets();
        for at in offsets((opens | closes) & !strings) {
            depth += 1 - 2 * (closes >> at & 1) as isize;
            if depth == 0 {
                return Some(index * BLOCK + at);
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::scan::{Scan, Scanner};

    const ROW: &str =
        r#"{"id": -10.5e+3,"a\"]":[true,false,null,{},[ ]],"学":{"b":"\u00E9\/\\"}},"#;

    #[test]
    fn blocks_take_all_that_is_valid_with_the_least_and_the_best_instructions() {
        let text = format!("[0,{}", ROW.repeat(20));
        for level in [Level::baseline(), Level::new()] {
            let offsets = &mut [0; 4];
            let open = &mut OpenBrackets { offsets, last: 0 };
            let end = dispatch!(level, simd => skip_blocks(simd, text.as_bytes(), 3, open)).end;
            assert!(text.len() - end < BLOCK + WORD_BYTES, "stopped at {end}");
        }
    }

    #[test]
    fn a_uri_key_is_noted_wherever_it_lies_in_a_block() {
        let rows = ROW.repeat(5);
        for shift in 0..2 * BLOCK {
            for (member, is_noted) in [(r#""uri":0"#, true), (r#""url":"uri""#, false)] {
                let text = format!(r#"[[[{rows}{:shift$}{{{member}}},{rows}0]]]"#, "");
                let mut scanner = Scanner::default();
                assert!(scanner.whole(text.as_bytes()));
                assert_eq!(scanner.may_have_uri, is_noted, "{text}");
            }
        }
    }

    /// A scanner that gets a byte at a time never has a whole block.
    #[test]
    fn blocks_stop_where_tokens_do_and_note_the_same() {
        let scan = |bytes: &[u8], first_read: usize| {
            let mut scanner = Scanner::default();
            let mut reads = (first_read..=bytes.len()).map(|end| scanner.advance(&bytes[..end]));
            let stop = reads.find(|stop| *stop != Scan::More);
            (stop, scanner.embedded, scanner.saw_return)
        };
        let (mut random, rows) = (fastrand::Rng::with_seed(19), ROW.repeat(5));
        let inner = r#"{"a":[1,2],"jsonrpc":"2.0","b":[3,4]},[[[[[[[[[[1,2],3]]]]]]]]],"#;
        let text = format!(r#"{{"a":{{"b":[{rows}{inner}{rows}0],"c":[{rows}0]}},"id":1}}"#);
        for _ in 0..1000 {
            let mut bytes = text.clone().into_bytes();
            bytes[random.usize(..text.len())] = *random.choice(b"{}[]\",:\\ \r\n01.-eu").unwrap();
            assert_eq!(scan(&bytes, bytes.len()), scan(&bytes, 0));
        }
    }
}
