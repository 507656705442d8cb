//! Finds every secret in a text, under any layers of escaping.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::Regex;

use super::mask::{self, Span, SpanKind, Tag};
use super::prefilter::{KNOWN, MIN_LITERAL_BYTES, NAMES, Prefilter, Searches, TOKEN_FORMATS};
use super::{assignments, decode, names, token_formats};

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
    encodings: Vec<(Vec<u8>, Tag)>,
    known: OnceLock<Option<AhoCorasick>>,
    patterns: Vec<Regex>,
}

impl Rules {
    pub(super) fn new(encodings: &BTreeMap<Vec<u8>, Tag>, patterns: &[Regex]) -> Self {
        let known = (encodings.keys()).map(|bytes| (literal(bytes).unwrap_or(bytes), KNOWN));
        // No encoder needs to escape a letter, but one may.
        let fixed = [
            (names::LITERALS, NAMES),
            ("u003 u004 u005 u006 u007", KNOWN),
        ];
        let formats = token_formats::literals().map(|list| (list, TOKEN_FORMATS));
        let lists = fixed.into_iter().chain(formats);
        let words = lists
            .flat_map(|(list, search)| list.split(' ').map(move |word| (word.as_bytes(), search)));
        Self {
            prefilter: Prefilter::new(known.chain(words)),
            always_decodes: encodings.keys().any(|encoding| literal(encoding).is_none()),
            encodings: encodings.clone().into_iter().collect(),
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

    pub(super) fn searches(&self, text: &[u8]) -> Searches {
        let mut searches = self.prefilter.searches(text);
        if self.always_decodes && memchr::memchr2(b'\\', b'%', text).is_some() {
            searches |= KNOWN;
        }
        if !self.patterns.is_empty() {
            searches |= PATTERNS;
        }
        searches
    }

    pub(super) fn find(&self, text: &[u8]) -> Vec<Span> {
        self.find_in_layers(text, MAX_ESCAPE_LAYERS)
    }

    fn find_in_layers(&self, text: &[u8], layers: u8) -> Vec<Span> {
        let searches = self.searches(text);
        let mut spans = self.find_unescaped(text, searches);
        if searches == 0 || layers == 0 {
            return spans;
        }
        for decode in [decode::backslashes, decode::percents] {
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
        }
        if searches & TOKEN_FORMATS != 0 {
            token_formats::find(text, &mut spans);
        }
        for groups in (self.patterns.iter()).flat_map(|pattern| pattern.captures_iter(text)) {
            let found = groups.get(1).or(groups.get(0));
            spans.extend(found.map(|found| Span::heuristic(text, found.range())));
        }
        spans
    }

    fn find_known(&self, text: &[u8], spans: &mut Vec<Span>) {
        let automaton = self.known.get_or_init(|| {
            let encodings = self.encodings.iter().map(|(encoding, _)| encoding);
            AhoCorasick::builder()
                .kind(Some(AhoCorasickKind::ContiguousNFA))
                .build(encodings)
                .ok()
        });
        let Some(automaton) = automaton else {
            // Gigabytes of secrets: nothing can be shown to be safe.
            return spans.push(Span::heuristic(text, 0..text.len()));
        };
        let is_in_word = |pair: &[u8]| pair.iter().all(u8::is_ascii_alphanumeric);
        let joins = |at: usize| at > 0 && text.get(at - 1..=at).is_some_and(is_in_word);
        for found in automaton.find_overlapping_iter(text) {
            let is_whole_word = || !joins(found.start()) && !joins(found.end());
            if found.len() >= MIN_BYTES_INSIDE_WORD || is_whole_word() {
                spans.push(Span {
                    range: found.range(),
                    tag: self.encodings[found.pattern()].1,
                    kind: SpanKind::Known,
                });
            }
        }
    }
}

/// The longest run of letters and digits, which reads the same however the secret is escaped.
fn literal(secret: &[u8]) -> Option<&[u8]> {
    let runs = secret.split(|byte| !byte.is_ascii_alphanumeric());
    runs.max_by_key(|run| run.len())
        .filter(|run| run.len() >= MIN_LITERAL_BYTES)
}
