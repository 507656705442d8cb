//! Finds every secret in a text, under any layers of escaping.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::Regex;

use super::mask::{self, Finding, Span, Tag};
use super::prefilter::{KNOWN, NAMES, Prefilter, SHAPES, SHORTEST_CLUE, Searches};
use super::{assignments, decode, json, names, token_formats};

/// Enough for a URL inside JSON inside a logged string.
const LAYERS: u8 = 3;
/// A shorter secret is masked only as a whole word: a password `test` leaves `latest` alone.
const SHORTEST_INSIDE_WORD: usize = 8;
/// The user's regexes have no clue to look for, so they always run.
const PATTERNS: Searches = 8;

pub struct Rules {
    prefilter: Prefilter,
    /// Some secret has no run of letters and digits, so any escape could be hiding it.
    suspects_escapes: bool,
    spellings: Vec<(Vec<u8>, Tag)>,
    known: OnceLock<Option<AhoCorasick>>,
    patterns: Vec<Regex>,
}

impl Rules {
    pub(super) fn new(spellings: &BTreeMap<Vec<u8>, Tag>, patterns: &[Regex]) -> Self {
        let known = spellings
            .keys()
            .map(|spelling| (clue(spelling).unwrap_or(spelling), KNOWN));
        let names = names::CLUES.split(' ').map(|clue| (clue.as_bytes(), NAMES));
        let token_formats = token_formats::clues().map(|clue| (clue.as_bytes(), SHAPES));
        // No encoder needs to escape a letter, but one may.
        let escaped = [b"u003", b"u004", b"u005", b"u006", b"u007"].map(|clue| (&clue[..], KNOWN));
        Self {
            prefilter: Prefilter::new(known.chain(names).chain(token_formats).chain(escaped)),
            suspects_escapes: spellings.keys().any(|spelling| clue(spelling).is_none()),
            spellings: spellings
                .iter()
                .map(|(spelling, tag)| (spelling.clone(), *tag))
                .collect(),
            known: OnceLock::new(),
            patterns: patterns.to_vec(),
        }
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.text_head(text, text.len())
    }

    pub fn json<'a>(&self, json: &'a str) -> Cow<'a, str> {
        self.json_head(json, json.len())
    }

    /// The first `keep` bytes, masked. The rest is only looked at.
    pub fn text_head<'a>(&self, text: &'a str, keep: usize) -> Cow<'a, str> {
        mask::apply(text, self.find(text.as_bytes()), keep)
    }

    /// As [`Self::text_head`], for JSON that may lack its end.
    pub fn json_head<'a>(&self, json: &'a str, keep: usize) -> Cow<'a, str> {
        match self.searches(json.as_bytes()) {
            0 => Cow::Borrowed(&json[..json.floor_char_boundary(keep)]),
            _ => mask::apply(json, json::find(self, json.as_bytes()), keep),
        }
    }

    pub(super) fn searches(&self, text: &[u8]) -> Searches {
        let mut searches = self.prefilter.searches(text);
        if self.suspects_escapes && memchr::memchr2(b'\\', b'%', text).is_some() {
            searches |= KNOWN;
        }
        if !self.patterns.is_empty() {
            searches |= PATTERNS;
        }
        searches
    }

    pub(super) fn find(&self, text: &[u8]) -> Vec<Span> {
        self.find_in_layers(text, LAYERS)
    }

    fn find_in_layers(&self, text: &[u8], layers: u8) -> Vec<Span> {
        let searches = self.searches(text);
        let mut spans = self.find_unescaped(text, searches);
        if searches == 0 || layers == 0 {
            return spans;
        }
        for decoded in [decode::backslashes, decode::percents]
            .iter()
            .filter_map(|undo| undo(text))
        {
            let inner = self.find_in_layers(&decoded.bytes, layers - 1).into_iter();
            spans.extend(inner.map(|span| Span {
                range: decoded.source(span.range),
                ..span
            }));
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
        if searches & SHAPES != 0 {
            token_formats::find(text, &mut spans);
        }
        for groups in self
            .patterns
            .iter()
            .flat_map(|pattern| pattern.captures_iter(text))
        {
            let found = groups.get(1).or(groups.get(0));
            spans.extend(found.map(|found| Span::guessed(text, found.range())));
        }
        spans
    }

    fn find_known(&self, text: &[u8], spans: &mut Vec<Span>) {
        let automaton = self.known.get_or_init(|| {
            let spellings = self.spellings.iter().map(|(spelling, _)| spelling);
            AhoCorasick::builder()
                .kind(Some(AhoCorasickKind::ContiguousNFA))
                .build(spellings)
                .ok()
        });
        let Some(automaton) = automaton else {
            // Gigabytes of secrets: nothing can be shown to be safe.
            return spans.push(Span::guessed(text, 0..text.len()));
        };
        let joins = |at: usize| {
            at > 0
                && text
                    .get(at - 1..=at)
                    .is_some_and(|pair| pair.iter().all(u8::is_ascii_alphanumeric))
        };
        for found in automaton.find_overlapping_iter(text) {
            if found.len() >= SHORTEST_INSIDE_WORD || !(joins(found.start()) || joins(found.end()))
            {
                let tag = self.spellings[found.pattern().as_usize()].1;
                spans.push(Span {
                    range: found.range(),
                    tag,
                    finding: Finding::Known,
                });
            }
        }
    }
}

/// The longest run of letters and digits, which reads the same however the secret is escaped.
fn clue(secret: &[u8]) -> Option<&[u8]> {
    let runs = secret.split(|byte| !byte.is_ascii_alphanumeric());
    runs.max_by_key(|run| run.len())
        .filter(|run| run.len() >= SHORTEST_CLUE)
}
