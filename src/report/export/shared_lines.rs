//! Finds a shared server's lines that may be about another window's call.

use std::borrow::Cow;
use std::sync::LazyLock;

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

/// The record's line, less those that it quotes as evidence.
pub fn without_quotations<'a>(record: &Record<'a>) -> Cow<'a, str> {
    static TO_LINE_END: LazyLock<Regex> = LazyLock::new(|| {
        let mark = regex::escape(SHARED_MARK);
        Regex::new(&format!(r#"({mark})(?:[^"\\]|\\[^n])*"#)).expect("a valid pattern")
    });
    TO_LINE_END.replace_all(record.line(), "${1}left out")
}
