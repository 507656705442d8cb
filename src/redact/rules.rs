//! Finds every secret in a text, under any layers of escaping.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::Regex;

use super::mask::{self, Span, SpanKind, Tag};
use super::prefilter::{KNOWN, MIN_LITERAL_BYTES, NAMES, Prefilter, Searches, TOKEN_FORMATS};
use super::private_keys::{self, PrivateKeys};
use super::words::is_common_word;
use super::{assignments, decode, flags, names, token_formats};

/// Enough for a URL inside JSON inside a logged string.
const MAX_ESCAPE_LAYERS: u8 = 3;
/// A shorter secret is masked only as a whole word: a password `test` leaves `latest` alone.
const MIN_BYTES_INSIDE_WORD: usize = 8;
/// The user's regexes have no literal for the prefilter, so they always run.
const PATTERNS: Searches = 8;

pub struct Rules {
    prefilter: Prefilter,
    /// Some secret has no run of letters and digits, so any escape could be hiding it.
    always_decodes: bool,
    /// Searches that the prefilter cannot rule out.
    always: Searches,
    encodings: Vec<(Vec<u8>, Tag)>,
    stored: BTreeSet<Vec<u8>>,
    names: Vec<Vec<u8>>,
    known: OnceLock<Option<Known>>,
    patterns: Vec<Regex>,
}

struct Known {
    automaton: AhoCorasick,
    /// For each encoding, whether it is a common word or in a name. To mask such a secret
    /// everywhere would garble the text, and give the secret away.
    is_word: Vec<bool>,
}

impl Rules {
    pub(super) fn new(
        encodings: &BTreeMap<Vec<u8>, Tag>,
        stored: &BTreeSet<Vec<u8>>,
        names: &BTreeSet<Vec<u8>>,
        patterns: &[Regex],
    ) -> Self {
        let known = (encodings.keys()).map(|bytes| (literal(bytes).unwrap_or(bytes), KNOWN));
        // No encoder needs to escape a letter, but one may.
        let fixed = [
            (names::LITERALS, NAMES),
            (flags::LITERALS, NAMES),
            (private_keys::LITERAL, TOKEN_FORMATS),
            // A colour code can lie inside any other literal.
            (decode::COLOUR_LITERALS, KNOWN),
            ("u003 u004 u005 u006 u007", KNOWN),
        ];
        let formats = token_formats::literals().map(|list| (list, TOKEN_FORMATS));
        let lists = fixed.into_iter().chain(formats);
        let words = lists
            .flat_map(|(list, search)| list.split(' ').map(move |word| (word.as_bytes(), search)));
        let has_tiny_secret = stored.iter().any(|secret| secret.len() < MIN_LITERAL_BYTES);
        Self {
            always: if has_tiny_secret { KNOWN } else { 0 }
                | if patterns.is_empty() { 0 } else { PATTERNS },
            stored: stored.clone(),
            prefilter: Prefilter::new(known.chain(words)),
            always_decodes: encodings.keys().any(|encoding| literal(encoding).is_none()),
            encodings: encodings.clone().into_iter().collect(),
            names: names.iter().cloned().collect(),
            known: OnceLock::new(),
            patterns: patterns.to_vec(),
        }
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.text_head(text, text.len())
    }

    /// The first `keep` bytes, masked. The rest is searched too, for a secret across the cut.
    pub fn text_head<'a>(&self, text: &'a str, keep: usize) -> Cow<'a, str> {
        mask::apply(text, self.find(text.as_bytes()), keep)
    }

    pub(super) fn secrets(&self) -> impl Iterator<Item = &[u8]> {
        self.encodings.iter().map(|(encoding, _)| &encoding[..])
    }

    /// Whether exactly this is a secret, be it a word or not.
    pub(super) fn is_secret(&self, text: &[u8]) -> bool {
        (self
            .encodings
            .binary_search_by(|(encoding, _)| encoding[..].cmp(text)))
        .is_ok()
    }

    /// A quick test. If true, nothing in this JSON would be masked.
    #[inline]
    pub fn is_clean(&self, json: &[u8]) -> bool {
        self.searches(json) == 0
    }

    #[inline]
    pub(super) fn searches(&self, text: &[u8]) -> Searches {
        let mut searches = self.prefilter.searches(text) | self.always;
        if self.always_decodes && memchr::memchr2(b'\\', b'%', text).is_some() {
            searches |= KNOWN;
        }
        searches
    }

    pub(super) fn find(&self, text: &[u8]) -> Vec<Span> {
        self.find_in_layers(text, MAX_ESCAPE_LAYERS)
    }

    fn find_in_layers(&self, text: &[u8], layers: u8) -> Vec<Span> {
        let searches = self.searches(text);
        let mut spans = self.find_unescaped(text, searches);
        // JSON has no raw escape character, so the prefilter is spared looking for one.
        if searches == 0 && memchr::memchr(0x1b, text).is_none() || layers == 0 {
            return spans;
        }
        for decode in [decode::backslashes, decode::percents, decode::colours] {
            let Some(inner) = decode(text) else { continue };
            for mut span in self.find_in_layers(&inner.bytes, layers - 1) {
                span.range = inner.source(span.range);
                spans.push(span);
            }
        }
        spans
    }

    fn find_unescaped(&self, text: &[u8], searches: Searches) -> Vec<Span> {
        let mut spans = Vec::new();
        if searches & KNOWN != 0 {
            self.find_known(text, &mut spans);
        }
        if searches & NAMES != 0 {
            spans.extend(assignments::find(text));
            flags::find(text, &mut spans);
        }
        if searches & TOKEN_FORMATS != 0 {
            token_formats::find(text, &mut spans);
            spans.extend(PrivateKeys::default().find(text));
        }
        for groups in (self.patterns.iter()).flat_map(|pattern| pattern.captures_iter(text)) {
            let found = groups.get(1).or(groups.get(0));
            spans.extend(found.map(|found| Span::heuristic(text, found.range())));
        }
        spans
    }

    fn find_known(&self, text: &[u8], spans: &mut Vec<Span>) {
        let Some(known) = self.known.get_or_init(|| self.build_known()) else {
            // Gigabytes of secrets: nothing can be shown to be safe.
            return spans.push(Span::heuristic(text, 0..text.len()));
        };
        for found in known.automaton.find_overlapping_iter(text) {
            let is_secret = match known.is_word[found.pattern()] {
                true => {
                    is_whole_word(text, found.range())
                        && flags::is_in_place_of_password(text, found.range())
                }
                false => is_occurrence(text, found.range()),
            };
            if is_secret {
                spans.push(Span {
                    range: found.range(),
                    tag: self.encodings[found.pattern()].1,
                    kind: SpanKind::Known,
                });
            }
        }
    }

    fn build_known(&self) -> Option<Known> {
        let automaton = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .build(self.secrets())
            .ok()?;
        let is_left_readable =
            |secret: &[u8]| is_common_word(secret) && !self.stored.contains(secret);
        let mut is_word = Vec::from_iter(self.secrets().map(is_left_readable));
        for name in &self.names {
            for found in automaton.find_overlapping_iter(name) {
                is_word[found.pattern()] |= is_occurrence(name, found.range());
            }
        }
        Some(Known { automaton, is_word })
    }
}

fn is_occurrence(text: &[u8], secret: Range<usize>) -> bool {
    secret.len() >= MIN_BYTES_INSIDE_WORD || is_whole_word(text, secret)
}

fn is_whole_word(text: &[u8], Range { start, end }: Range<usize>) -> bool {
    let is_in_word = |pair: &[u8]| pair.iter().all(u8::is_ascii_alphanumeric);
    let joins = |at: usize| at > 0 && text.get(at - 1..=at).is_some_and(is_in_word);
    (!joins(start) || text[..start].ends_with(b"-p")) && !joins(end)
}

/// The longest run of letters and digits, which reads the same however the secret is escaped.
fn literal(secret: &[u8]) -> Option<&[u8]> {
    let runs = secret.split(|byte| !byte.is_ascii_alphanumeric());
    runs.max_by_key(|run| run.len())
        .filter(|run| run.len() >= MIN_LITERAL_BYTES)
}
