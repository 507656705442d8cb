//! Finds a shared server's lines that may be about another window's call.

use std::borrow::Cow;
use std::sync::OnceLock;

use regex::Regex;

use crate::transcript::{Record, SHARED_MARK};

/// Whether the whole record is one.
pub fn is_shared(record: &Record) -> bool {
    let text = match (&*record.kind, &record.message) {
        ("stderr" | "noise", _) => Some(record.text("text")),
        (_, Some(log)) if log.method_name() == "notifications/message" => {
            log.params.and_then(|params| params.text("logger"))
        }
        _ => None,
    };
    text.is_some_and(|text| text.starts_with(SHARED_MARK))
}

/// The record's line, less those that a diagnosis quotes: in its `evidence`, or after a `|`.
pub fn without_evidence<'a>(record: &Record<'a>) -> Cow<'a, str> {
    let after = |start: &str| {
        let mark = regex::escape(SHARED_MARK);
        Regex::new(&format!(r#"({start}{mark})(?:[^"\\]|\\[^n])*"#)).expect("a valid pattern")
    };
    static PATTERNS: OnceLock<[Regex; 2]> = OnceLock::new();
    let patterns = PATTERNS.get_or_init(|| [after(r"\| "), after("")]);
    patterns[usize::from(record.kind == "failure")].replace_all(record.line(), "${1}left out")
}
