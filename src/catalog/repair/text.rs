//! Valid JSON that the Python and Rust SDKs' parsers refuse, and with it the whole message.

use std::borrow::Cow;

/// serde_json stops at 128 levels, and a list's envelope takes three.
pub const MAX_DEPTH: usize = 120;

/// The text with each lone surrogate replaced, or None if it is too deep.
pub fn parsable(json: &str) -> Option<Cow<'_, str>> {
    let mut text = Cow::Borrowed(json);
    let (mut at, mut depth, mut in_string) = (0, 0_usize, false);
    while let Some(byte) = json.as_bytes().get(at) {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => match (code_unit(json, at), code_unit(json, at + 6)) {
                (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => at += 11,
                (Some(0xD800..=0xDFFF), _) => text.to_mut().replace_range(at + 2..at + 6, "fffd"),
                _ => at += 1,
            },
            b'{' | b'[' if !in_string && depth == MAX_DEPTH => return None,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        at += 1;
    }
    Some(text)
}

fn code_unit(json: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok()
}
