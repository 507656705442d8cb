//! Neutralises terminal control sequences in other programs' text.

use std::borrow::Cow;
use std::fmt::Write;

/// Drops colour codes and spells out every other control character but the newline and the tab.
/// The spelling is JSON's, so valid JSON stays valid and means the same.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(needs_escape) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(character) = rest.chars().next() {
        if let Some(after) = after_colour_code(rest) {
            rest = after;
            continue;
        }
        rest = &rest[character.len_utf8()..];
        if !needs_escape(character) {
            safe.push(character);
        } else if character != '\r' || !rest.starts_with('\n') {
            let _ = write!(safe, "\\u{:04x}", u32::from(character));
        }
    }
    Cow::Owned(safe)
}

fn needs_escape(character: char) -> bool {
    let reorders_text = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders_text || character.is_control() && character != '\n' && character != '\t'
}

fn after_colour_code(text: &str) -> Option<&str> {
    let parameters = text.strip_prefix("\x1b[")?;
    parameters
        .trim_start_matches(|c: char| c.is_ascii_digit() || c == ';')
        .strip_prefix('m')
}
