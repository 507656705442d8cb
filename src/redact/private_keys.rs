//! Finds the body of a PEM private key, also where a logger has put text around each of its lines.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::decode;
use super::mask::{self, Span, SpanKind, Tag};

/// For the prefilter.
pub const LITERAL: &str = "-----beg";
/// A header with this many other words after it is only mentioned, or its key was cut short.
const MAX_OTHER_WORDS: u8 = 64;

static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-*").expect("the pattern is valid")
});
static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"-----(?:END|BEGIN)|\\[nr]|[A-Za-z0-9+/]+=*").expect("the pattern is valid")
});

/// Follows one text or stream, and so knows whether its next line is inside a key.
#[derive(Clone, Default)]
pub struct PrivateKeys {
    open: Option<Key>,
}

#[derive(Clone, Default)]
struct Key {
    /// One for all of its lines.
    tag: Option<Tag>,
    /// Since its header or its latest line.
    other_words: u8,
    awaits_short_line: bool,
}

impl PrivateKeys {
    /// Masks what belongs to a key in the stream's next line, and nothing else.
    pub fn mask_line<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        if self.open.is_none() && !line.contains("-----") {
            return Cow::Borrowed(line);
        }
        let plain = decode::colours(line.as_bytes());
        let mut spans = self.find(plain.as_ref().map_or(line.as_bytes(), |plain| &plain.bytes));
        if let Some(plain) = plain {
            (spans.iter_mut()).for_each(|span| span.range = plain.source(span.range.clone()));
        }
        mask::apply(line, spans, line.len())
    }

    pub(super) fn find(&mut self, text: &[u8]) -> Vec<Span> {
        let (mut spans, mut at) = (Vec::<Span>::new(), 0);
        loop {
            let pattern = if self.open.is_some() { &PIECE } else { &HEADER };
            let Some(found) = pattern.find_at(text, at) else {
                return spans;
            };
            let follows_directly = text[at..found.start()].trim_ascii().is_empty();
            let previous_end = std::mem::replace(&mut at, found.end());
            match (&mut self.open, found.as_bytes()) {
                (None, _) => self.open = Some(Key::default()),
                (_, [b'-', ..]) => (self.open, at) = (None, found.start()),
                (_, [b'\\', ..]) => {}
                (Some(key), run) => match (
                    key.read(run, follows_directly, &text[at..]),
                    spans.last_mut(),
                ) {
                    (Some(_), Some(last)) if follows_directly && last.range.end == previous_end => {
                        last.range.end = at
                    }
                    (Some(tag), _) => spans.push(Span {
                        range: found.range(),
                        tag,
                        kind: SpanKind::Heuristic,
                    }),
                    (None, _) if key.other_words > MAX_OTHER_WORDS => self.open = None,
                    (None, _) => {}
                },
            }
        }
    }
}

impl Key {
    /// The key's tag, if this run of base64 characters is one of its lines.
    fn read(&mut self, run: &[u8], follows_directly: bool, after: &[u8]) -> Option<Tag> {
        let capitals = run.iter().filter(|byte| byte.is_ascii_uppercase()).count();
        let has_digit = run.iter().any(u8::is_ascii_digit);
        let is_long = run.len() >= 60
            || run.len() >= 16 && capitals * 5 >= run.len() && (has_digit || run.len() >= 40);
        let is_word = run[1..].iter().all(u8::is_ascii_lowercase);
        let is_last = self.awaits_short_line && run.len().is_multiple_of(4) && !is_word;
        let is_next = follows_directly && self.other_words == 0;
        if !(is_long || (is_last || is_next) && ends_line(after)) {
            self.other_words += 1;
            return None;
        }
        (self.other_words, self.awaits_short_line) = (0, is_long);
        Some(*self.tag.get_or_insert_with(|| Tag::of(run)))
    }
}

fn ends_line(after: &[u8]) -> bool {
    let closing = after
        .iter()
        .take(8)
        .take_while(|byte| b" \"'+,}".contains(byte));
    let rest = &after[closing.count()..];
    matches!(
        rest,
        [] | [b'\n' | b'\r', ..] | [b'\\', b'n' | b'r', ..] | [b'-', b'-', ..]
    )
}
