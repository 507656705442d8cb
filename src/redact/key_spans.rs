//! Finds the keys that a text of the config spells out. Stricter than masking, which hides whatever
//! could be a secret: this needs a secret-like name or a well-known shape.

use std::ops::Range;

use super::mask::{self, SpanKind};
use super::values::{is_key_in_path, is_random};
use super::words::{could_be_in_name, is_common_word};
use super::{Redactor, assignments, is_secret_name};

/// `name` is that of the variable, header, flag or key that has `text` as its value.
pub fn key_spans(name: &str, text: &str) -> Vec<Range<usize>> {
    let redactor = Redactor::default();
    let query = text.split_once('?').map_or("", |(_, query)| query);
    let parameters = (query.split(['&', '#'])).filter_map(|pair| pair.split_once('='));
    for (name, value) in parameters.chain([(name, text)]).chain(assignment(text)) {
        if is_secret_name(name) {
            redactor.learn_variable(name, value);
        }
    }
    if name == "url" {
        let segments = text.split(['?', '#']).take(1).flat_map(|it| it.split('/'));
        (segments.skip(3))
            .filter(|segment| is_key_in_path(segment) && is_random(segment))
            .for_each(|segment| redactor.learn_secret(segment));
    }
    let mut spans = redactor.rules().find(text.as_bytes());
    mask::sort(&mut spans);
    // A guess may run on past the end of a key whose name has told us where it ends.
    spans.sort_by_key(|span| span.kind != SpanKind::Known);
    let mut found: Vec<Range<usize>> = Vec::new();
    for range in spans.into_iter().map(|span| span.range) {
        let is_apart = |other: &Range<usize>| other.end <= range.start || range.end <= other.start;
        if text.get(range.clone()).is_some_and(|key| !key.is_empty()) && found.iter().all(is_apart)
        {
            found.push(range);
        }
    }
    found.sort_by_key(|range| range.start);
    found
}

/// `--flag=value`, or the `NAME=value` that a command line begins with.
fn assignment(text: &str) -> Option<(&str, &str)> {
    let (name, value) = text.split_once('=')?;
    let value = match name.starts_with('-') {
        true => value,
        false => value.split_whitespace().next()?,
    };
    (name.bytes().all(assignments::is_name_byte)).then_some((name, value))
}

/// Tells whether a text has this key, in any encoding that masking knows.
pub fn key_finder(key: &str) -> impl Fn(&[u8]) -> bool + use<> {
    let redactor = Redactor::default();
    redactor.learn_secret(key);
    let rules = redactor.rules();
    move |text| (rules.find(text).iter()).any(|span| span.kind == SpanKind::Known)
}

/// Whether the same text elsewhere is this key, and not by chance a word or a name.
pub fn is_distinctive(key: &str) -> bool {
    key.len() >= 8 && !is_common_word(key.as_bytes()) && !could_be_in_name(key.as_bytes())
}
