//! Masks messages one after another. What the gateway forwards differs from what it has just
//! received only in an id and a name, so only that part is searched again.

use std::borrow::Cow;

use super::Rules;
use super::prefilter::WORD_BYTES;

pub struct IncrementalMasker<'a> {
    rules: &'a Rules,
    /// The latest message in which the prefilter found nothing.
    clean: &'a [u8],
}

impl<'a> IncrementalMasker<'a> {
    pub fn new(rules: &'a Rules) -> Self {
        Self { rules, clean: &[] }
    }

    /// The same as [`Rules::json`].
    #[inline]
    pub fn json(&mut self, json: &'a str) -> Cow<'a, str> {
        let bytes = json.as_bytes();
        let (words, clean_words) = (bytes.as_chunks().0, self.clean.as_chunks().0);
        let start = shared_bytes(words.iter().zip(clean_words));
        let (words, clean_words) = (
            bytes[start..].as_rchunks().1,
            self.clean[start..].as_rchunks().1,
        );
        let end = bytes.len() - shared_bytes(words.iter().rev().zip(clean_words.iter().rev()));
        // A literal is a word long at most, and may lie across either end of the difference.
        let changed = start.saturating_sub(WORD_BYTES)..bytes.len().min(end + WORD_BYTES);
        if self.rules.searches(&bytes[changed]) != 0 {
            return self.rules.json(json);
        }
        self.clean = bytes;
        Cow::Borrowed(json)
    }
}

type Word = [u8; WORD_BYTES];

#[inline(always)]
fn shared_bytes<'a>(pairs: impl Iterator<Item = (&'a Word, &'a Word)>) -> usize {
    pairs.take_while(|(one, other)| one == other).count() * WORD_BYTES
}
