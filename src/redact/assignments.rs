//! Finds `password=…` and `"api_key": "…"` in free text: log lines, URLs, JSON inside a string.

use std::ops::Range;

use super::mask::Span;
use super::names::{is_secret_field, is_secret_name};
use super::values::secret_part;

const MAX_NAME_BYTES: usize = 64;

pub fn find(text: &[u8]) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut read = 0;
    for sign in memchr::memchr2_iter(b'=', b':', text) {
        if sign < read || !has_secret_name(&text[read..sign]) {
            continue;
        }
        let Some(value) = value_after(text, sign) else {
            continue;
        };
        read = value.end;
        if let Some(part) = secret_part(&text[value.clone()]) {
            spans.push(Span::heuristic(text, value.start + part.start..value.end));
        }
    }
    spans
}

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)
}

fn has_secret_name(before: &[u8]) -> bool {
    let before = match before[before.len().saturating_sub(MAX_NAME_BYTES)..].trim_ascii_end() {
        [rest @ .., b'"' | b'\''] => rest,
        unquoted => unquoted,
    };
    let delimiter = before.iter().rposition(|&byte| !is_name_byte(byte));
    let name = str::from_utf8(&before[delimiter.map_or(0, |at| at + 1)..]).unwrap_or_default();
    match delimiter.map(|at| before[at]) {
        Some(b'?' | b'&') => is_secret_name(name),
        _ => is_secret_field(name),
    }
}

fn value_after(text: &[u8], sign: usize) -> Option<Range<usize>> {
    let start = sign + 1 + text[sign + 1..].iter().position(|&byte| byte != b' ')?;
    let rest = &text[start..];
    match rest[0] {
        quote @ (b'"' | b'\'') => Some(start + 1..start + 1 + quoted_length(&rest[1..], quote)),
        // Code, a placeholder, a nested object, or a quote that the next layer will unescape.
        b'=' | b':' | b'>' | b'<' | b'[' | b'{' | b'(' | b'\\' => None,
        _ if rest.starts_with(b"${") => None,
        _ => {
            let mut length = bare_length(rest);
            // In `Authorization: Bearer abc` the value goes on after the space.
            let with_space = rest.get(..=length).filter(|word| word.ends_with(b" "));
            if with_space.is_some_and(|word| secret_part(word).is_none()) {
                length += 1 + bare_length(&rest[length + 1..]);
                secret_part(&rest[..length]).filter(|part| part.start > 0 && part.len() >= 8)?;
            }
            let is_code = rest.get(length) == Some(&b'(');
            (length >= 4 && !is_code).then_some(start..start + length)
        }
    }
}

fn quoted_length(rest: &[u8], quote: u8) -> usize {
    let mut at = 0;
    while at < rest.len() && rest[at] != quote && rest[at] != b'\n' {
        at += if rest[at] == b'\\' { 2 } else { 1 };
    }
    at.min(rest.len())
}

fn bare_length(rest: &[u8]) -> usize {
    let ends_at = |&at: &usize| match rest[at] {
        b'\\' => matches!(rest.get(at + 1), Some(b'n' | b'r' | b't' | b'"')),
        byte => byte.is_ascii_whitespace() || b"\"',;&(){}[]<>\x1b".contains(&byte),
    };
    (0..rest.len()).find(ends_at).unwrap_or(rest.len())
}
