//! One pass that tells which kinds of search could find anything in a text.
//!
//! It runs on every recorded byte, and the libraries' vector searchers cannot take this many
//! case-insensitive words. So four small tables, each by another hash of three bytes, rule out all
//! but about one place in a hundred, 64 places at a time. Those are compared with the literals.

use std::ops::{Add, BitXor};

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

/// A set of the searches below.
pub type Searches = u8;
pub const KNOWN: Searches = 1;
pub const NAMES: Searches = 2;
pub const TOKEN_FORMATS: Searches = 4;

pub const MIN_LITERAL_BYTES: usize = 3;
/// How much of a literal is compared.
const WORD_BYTES: usize = 8;
const BLOCK: usize = 64;
/// The bytes that a block of places looks at.
const REACH: usize = BLOCK + MIN_LITERAL_BYTES - 1;
const TABLE_BITS: u32 = 14;
/// Setting this bit lower-cases a letter. It also confuses some punctuation, which is harmless.
const FOLD: u64 = u64::from_ne_bytes([0x20; 8]);
/// Its low byte is zero, so the fourth byte of a word falls out of the product.
const MULTIPLIER: u32 = 0x3779_b100;

pub struct Prefilter {
    /// The literals are in eight groups. For each of the `hashes`, a bit for each group that has that value.
    groups: [[u8; BLOCK]; 4],
    /// By the hash of three bytes: 0, or one more than the index of the first literal with that hash.
    table: Box<[u16; 1 << TABLE_BITS]>,
    literals: Vec<Literal>,
}

struct Literal {
    slot: usize,
    bytes: u64,
    mask: u64,
    search: Searches,
}

impl Prefilter {
    pub fn new<'a>(literals: impl Iterator<Item = (&'a [u8], Searches)>) -> Self {
        let mut literals: Vec<_> = literals
            .map(|(word, search)| Literal::new(word, search))
            .collect();
        // Literals that begin alike share a group, where they set fewer bits.
        literals.sort_by_key(|literal| literal.bytes.swap_bytes());
        let mut groups = [[0; BLOCK]; 4];
        for (index, literal) in literals.iter().enumerate() {
            let [a, b, c, ..] = literal.bytes.to_le_bytes().map(usize::from);
            for (table, hash) in groups.iter_mut().zip(hashes(a, b, c)) {
                table[hash % BLOCK] |= 1 << (index * 8 / literals.len());
            }
        }
        literals.sort_by_key(|literal| literal.slot);
        let mut table = Box::new([0; 1 << TABLE_BITS]);
        for (index, literal) in literals.iter().enumerate().rev() {
            table[literal.slot] = u16::try_from(index + 1).unwrap_or(u16::MAX);
        }
        Self {
            groups,
            table,
            literals,
        }
    }

    #[inline]
    pub fn searches(&self, text: &[u8]) -> Searches {
        dispatch!(Level::new(), simd => self.search(simd, text))
    }

    #[inline(always)]
    fn search<S: Simd>(&self, simd: S, text: &[u8]) -> Searches {
        let mut padded: [u8; REACH];
        let mut bytes = text;
        if text.len() < REACH {
            padded = [b' '; REACH];
            padded[..text.len()].copy_from_slice(text);
            bytes = &padded;
        }
        // The last block overlaps the one before it.
        let (mut start, last, mut found) = (0, bytes.len() - REACH, 0);
        loop {
            let mut places = self.places(simd, &bytes[start..][..REACH]);
            while places != 0 {
                let at = start + places.trailing_zeros() as usize;
                found |= self.confirm(text.get(at..).unwrap_or_default());
                places &= places - 1;
            }
            if start == last {
                return found;
            }
            start = last.min(start + BLOCK);
        }
    }

    /// A bit for each place where a literal may begin.
    #[inline(always)]
    fn places<S: Simd>(&self, simd: S, bytes: &[u8]) -> u64 {
        let hashes = hashes(
            folded_block(simd, bytes),
            folded_block(simd, &bytes[1..]),
            folded_block(simd, &bytes[2..]),
        );
        let shared = self.groups_with(0, hashes[0])
            & self.groups_with(1, hashes[1])
            & self.groups_with(2, hashes[2])
            & self.groups_with(3, hashes[3]);
        !shared.simd_eq(0).to_bitmask()
    }

    #[inline(always)]
    fn groups_with<S: Simd>(&self, table: usize, hashes: u8x64<S>) -> u8x64<S> {
        u8x64::from_slice(hashes.simd, &self.groups[table]).swizzle_dyn(hashes & (BLOCK as u8 - 1))
    }

    #[cold]
    fn confirm(&self, rest: &[u8]) -> Searches {
        let word = folded(rest);
        let slot = slot(word);
        let Some(first) = self.table[slot].checked_sub(1) else {
            return 0;
        };
        self.literals[usize::from(first)..]
            .iter()
            .take_while(|literal| literal.slot <= slot)
            .filter(|literal| word & literal.mask == literal.bytes)
            .fold(0, |found, literal| found | literal.search)
    }
}

impl Literal {
    fn new(word: &[u8], search: Searches) -> Self {
        let mask = u64::MAX >> (8 * (WORD_BYTES - word.len().clamp(MIN_LITERAL_BYTES, WORD_BYTES)));
        let bytes = folded(word) & mask;
        Self {
            slot: slot(bytes),
            bytes,
            mask,
            search,
        }
    }
}

/// For one place or for a block of them. Only the low six bits count.
#[inline(always)]
fn hashes<T: Copy + Add<Output = T> + BitXor<Output = T>>(a: T, b: T, c: T) -> [T; 4] {
    [a + b + b, b + c + c, c + a + a, a ^ b ^ c]
}

#[inline(always)]
fn folded_block<S: Simd>(simd: S, bytes: &[u8]) -> u8x64<S> {
    u8x64::from_slice(simd, &bytes[..BLOCK]) | FOLD as u8
}

/// The first eight bytes, padded with spaces.
#[inline(always)]
fn folded(text: &[u8]) -> u64 {
    let word = match text.first_chunk() {
        Some(bytes) => u64::from_le_bytes(*bytes),
        None => text
            .iter()
            .rev()
            .fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    word | FOLD
}

#[inline(always)]
fn slot(word: u64) -> usize {
    ((word as u32).wrapping_mul(MULTIPLIER) >> (32 - TABLE_BITS)) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_literal_is_found_in_any_case_at_any_place_of_a_text_of_any_length() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |length| Vec::from_iter((0..length).map(|_| random.u8(b'0'..)));
        let words = Vec::from_iter((0..200).map(|index| word(MIN_LITERAL_BYTES + index % 8)));
        let prefilter = Prefilter::new(words.iter().map(|word| (&word[..], KNOWN)));
        for (padding, word) in words.iter().enumerate() {
            let filler = vec![b'.'; padding];
            assert_eq!(prefilter.searches(&filler), 0);
            for at in 0..=padding {
                let text = [&filler[..at], &word.to_ascii_uppercase(), &filler[at..]].concat();
                assert_eq!(prefilter.searches(&text), KNOWN, "{text:?}");
            }
        }
    }
}
