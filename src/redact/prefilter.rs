//! One pass that tells which kinds of search could find anything in a text.
//!
//! It runs on every recorded byte. An automaton waits for its previous state at each step, and SIMD
//! searchers cannot take this many case-insensitive words. A table of three-byte hashes has
//! neither limit.

/// A set of the searches below.
pub type Searches = u8;
pub const KNOWN: Searches = 1;
pub const NAMES: Searches = 2;
pub const TOKEN_FORMATS: Searches = 4;

pub const MIN_LITERAL_BYTES: usize = 3;
/// Also how much of a literal is compared.
pub const WORD_BYTES: usize = 8;
const GRAMS_PER_WORD: usize = 6;
const TABLE_BITS: u32 = 14;
/// Setting this bit lower-cases a letter. It also confuses some punctuation, which is harmless.
const FOLD: u64 = u64::from_ne_bytes([0x20; 8]);
/// Its low byte is zero, so the fourth byte of a word falls out of the product.
const MULTIPLIER: u32 = 0x3779_b100;

pub struct Prefilter {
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
        literals.sort_by_key(|literal| literal.slot);
        let mut table = Box::new([0; 1 << TABLE_BITS]);
        for (index, literal) in literals.iter().enumerate().rev() {
            table[literal.slot] = u16::try_from(index + 1).unwrap_or(u16::MAX);
        }
        Self { table, literals }
    }

    pub fn searches(&self, text: &[u8]) -> Searches {
        let (mut found, mut rest) = (0, text);
        while rest.len() > WORD_BYTES {
            found |= self.searches_in_word(rest);
            rest = &rest[GRAMS_PER_WORD..];
        }
        // Looking at some grams twice is quicker than loading a short word.
        found | self.searches_in_word(&text[text.len().saturating_sub(WORD_BYTES)..])
    }

    /// Testing a word's grams together leaves one branch, rarely taken.
    #[inline(always)]
    fn searches_in_word(&self, rest: &[u8]) -> Searches {
        let word = folded(rest);
        let entry = |step: usize| self.table[slot(word >> (8 * step))];
        if entry(0) | entry(1) | entry(2) | entry(3) | entry(4) | entry(5) == 0 {
            return 0;
        }
        (0..GRAMS_PER_WORD).fold(0, |found, step| {
            found | self.confirm(rest.get(step..).unwrap_or_default())
        })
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
