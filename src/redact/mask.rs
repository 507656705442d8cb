//! Replaces the spans that were found with placeholders.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::fmt::Write;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::LazyLock;

const OPENING: &str = "[redacted:";
const PLACEHOLDER_BYTES: usize = "[redacted:000000]".len();

/// Equal for equal secrets. The hash key is random per process, so a guess cannot be checked.
#[derive(Clone, Copy)]
pub struct Tag(u32);

impl Tag {
    pub fn of(secret: &[u8]) -> Self {
        static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self(KEY.hash_one(secret) as u32 & 0xff_ffff)
    }
}

/// When two spans cover the same bytes, the earlier kind here supplies the placeholder.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SpanKind {
    /// A JSON number, whose placeholder needs quotes.
    Number,
    Known,
    Heuristic,
}

pub struct Span {
    pub range: Range<usize>,
    pub tag: Tag,
    pub kind: SpanKind,
}

impl Span {
    pub fn heuristic(text: &[u8], range: Range<usize>) -> Self {
        Self {
            tag: Tag::of(&text[range.clone()]),
            range,
            kind: SpanKind::Heuristic,
        }
    }
}

/// The first `keep` bytes of `text`, with every span that starts among them masked whole.
pub fn apply(text: &str, mut spans: Vec<Span>, keep: usize) -> Cow<'_, str> {
    let keep = text.floor_char_boundary(keep);
    spans.retain(|span| span.range.start < keep && !span.range.is_empty());
    if spans.is_empty() {
        return Cow::Borrowed(&text[..keep]);
    }
    sort(&mut spans);
    let mut masked = String::with_capacity(keep);
    let mut done = 0;
    for span in spans {
        let start = text.floor_char_boundary(span.range.start);
        if start >= done {
            let is_number = span.kind == SpanKind::Number;
            let quote = if is_number { "\"" } else { "" };
            masked.push_str(&text[done..start]);
            let _ = write!(masked, "{quote}{OPENING}{:06x}]{quote}", span.tag.0);
        }
        done = done.max(text.ceil_char_boundary(span.range.end));
    }
    masked.push_str(&text[done.min(keep)..keep]);
    Cow::Owned(masked)
}

/// In the order of the text, each before those that it contains.
pub fn sort(spans: &mut [Span]) {
    spans.sort_by_key(|span| (span.range.start, Reverse(span.range.end), span.kind));
}

/// The placeholders in a text that has been masked.
pub fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices(OPENING)
        .filter_map(|(at, _)| text.get(at..at + PLACEHOLDER_BYTES))
        .filter(|found| is_placeholder(found.as_bytes()))
}

pub fn starts_with_placeholder(text: &[u8]) -> bool {
    text.get(..PLACEHOLDER_BYTES).is_some_and(is_placeholder)
}

pub fn is_placeholder(value: &[u8]) -> bool {
    value.len() == PLACEHOLDER_BYTES
        && value.starts_with(OPENING.as_bytes())
        && value.ends_with(b"]")
}
