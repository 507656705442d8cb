//! Finds valid strings that are surely mistakes: unescaped backslashes, and `$NAME` for `${NAME}`.

use serde_json::Value;

use super::syntax::ESCAPE_HINT;
use crate::config::{Object, Problem};

/// What `\b`, `\t`, `\n`, `\f` and `\r` turn into when a path's backslash is not doubled.
const ESCAPED: [char; 5] = ['\u{8}', '\t', '\n', '\u{c}', '\r'];

pub fn check(entry: &Object, warnings: &mut Vec<String>) -> Result<(), Problem> {
    for (key, value) in entry {
        let is_path = matches!(key.as_str(), "command" | "cwd" | "envFile" | "dir");
        if !(is_path || matches!(key.as_str(), "args" | "env" | "headers")) {
            continue;
        }
        for text in strings(value) {
            let has_escape = text.contains(ESCAPED);
            let cause = || {
                format!("a backslash in \"{key}\" is not escaped, and became a control character")
            };
            if has_escape
                && is_path
                && value.is_string()
                && (key != "command" || !text.contains(' ') || starts_with_drive(text))
            {
                return Err(Problem::new("invalid-entry", cause(), ESCAPE_HINT));
            } else if has_escape && starts_with_drive(text) {
                warnings.push(format!("{}; {ESCAPE_HINT}", cause()));
            } else if is_shell_variable(text.trim_start_matches("Bearer ")) {
                warnings.push(format!(
                    "a value in \"{key}\" looks like $NAME or %NAME%, which is passed on as plain text; a variable is written ${{NAME}}"
                ));
            }
        }
    }
    Ok(())
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        Value::Object(members) => members.values().filter_map(Value::as_str).collect(),
        other => other.as_str().into_iter().collect(),
    }
}

fn starts_with_drive(text: &str) -> bool {
    text.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && (text[1..].strip_prefix(':'))
            .is_some_and(|rest| rest.starts_with(ESCAPED) || rest.starts_with('\\'))
}

fn is_shell_variable(text: &str) -> bool {
    let windows = || Some(text.strip_prefix('%')?.split_once('%')?.0);
    let unix = || text.strip_prefix('$')?.split('/').next();
    let is_name_byte = |byte: u8| byte.is_ascii_uppercase() || byte == b'_';
    (unix().or_else(windows)).is_some_and(|name| name.len() > 3 && name.bytes().all(is_name_byte))
}
