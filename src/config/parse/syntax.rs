//! Parses JSON with comments and trailing commas, and explains syntax errors.

use std::fmt::Display;

use jsonc_parser::common::Ranged;
use jsonc_parser::errors::{ParseError, ParseErrorKind};
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use regex::Regex;
use serde_json::{Number, Value};

use super::punctuation::{describe_sign, is_curly_quote};
use super::text::line_start;
use crate::config::Problem;

/// What the hosts accept, and no more, so that an entry can move back to one.
pub const DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub const ESCAPE_HINT: &str =
    r#"in JSON a Windows path needs each backslash twice ("C:\\Users\\me"), or forward slashes"#;

/// The offset, the cause and a hint.
type SyntaxError = (usize, String, String);

/// The top-level object, or None for a text of only space and comments. `name` is for messages.
pub fn parse(text: &str, name: impl Display) -> Result<Option<ast::Object<'_>>, Problem> {
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &DIALECT);
    let (offset, cause, hint) = match parsed.map(|parsed| parsed.value) {
        Ok(None) => return Ok(None),
        Ok(Some(value)) => match (multi_line_string(text, &value), value) {
            (Some(offset), _) => unclosed_string(offset),
            (None, ast::Value::Object(root)) => return Ok(Some(root)),
            (None, _) => {
                let offset = text.len() - text.trim_start().len();
                let hint = r#"write it as {"mcpServers": {"NAME": {"command": "…"}}}"#;
                (offset, "the top level is not an object".into(), hint.into())
            }
        },
        Err(error) => {
            stray_character(text, error.range().start).unwrap_or_else(|| explain(text, &error))
        }
    };
    // The line itself is not quoted: it may hold a key that no redactor has learnt yet.
    let cause = format!(
        "{name} is not valid JSON at {}: {cause}",
        position(text, offset)
    );
    Err(Problem::new("config-syntax", cause, hint))
}

fn position(text: &str, offset: usize) -> String {
    let offset = text.floor_char_boundary(offset);
    let line = text[..offset].matches('\n').count() + 1;
    let column = text[line_start(text, offset)..offset].chars().count() + 1;
    format!("line {line}, column {column}")
}

/// The parser lets a string run over the end of its line, which no host does.
fn multi_line_string(text: &str, node: &ast::Value) -> Option<usize> {
    let inside = |node| multi_line_string(text, node);
    match node {
        ast::Value::Object(object) => (object.properties.iter()).find_map(|one| inside(&one.value)),
        ast::Value::Array(array) => array.elements.iter().find_map(inside),
        _ => node.text(text).contains('\n').then(|| node.start()),
    }
}

fn unclosed_string(offset: usize) -> SyntaxError {
    let hint = "add the missing \", or join the lines of a value that was wrapped";
    let cause = "a string is not closed on its line";
    (offset, cause.into(), hint.into())
}

/// Like serde's reading, but a number that would change its spelling (`3.10`) stays text.
pub fn to_value(node: &ast::Value) -> Value {
    match node {
        ast::Value::Object(object) => (object.properties.iter())
            .map(|member| (member.name.as_str(), to_value(&member.value)))
            .collect(),
        ast::Value::Array(array) => array.elements.iter().map(to_value).collect(),
        ast::Value::NumberLit(number) => match number.value.parse::<Number>() {
            Ok(parsed) if parsed.to_string() == number.value => parsed.into(),
            _ => number.value.into(),
        },
        ast::Value::StringLit(string) => string.value.as_ref().into(),
        ast::Value::BooleanLit(boolean) => boolean.value.into(),
        ast::Value::NullKeyword(_) => Value::Null,
    }
}

/// Whether a host would read this value too, and not a number where [`to_value`] gives text.
pub fn is_exactly(node: &ast::Value, value: &Value) -> bool {
    fn has_respelled_number(node: &ast::Value) -> bool {
        match node {
            ast::Value::Object(object) => {
                (object.properties.iter()).any(|one| has_respelled_number(&one.value))
            }
            ast::Value::Array(array) => array.elements.iter().any(has_respelled_number),
            ast::Value::NumberLit(_) => to_value(node).is_string(),
            _ => false,
        }
    }
    to_value(node) == *value && !has_respelled_number(node)
}

/// The cause of an error in strict JSON, and a hint if it is a stray character.
pub fn explain_json_error(text: &str, error: &serde_json::Error) -> (String, Option<String>) {
    let earlier_lines = text
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1));
    match stray_character(text, earlier_lines.map(str::len).sum()) {
        Some((offset, cause, hint)) => {
            (format!("{cause} at {}", position(text, offset)), Some(hint))
        }
        None => (error.to_string(), None),
    }
}

/// Looks as far as the end of the error's line: a quote that is left open makes the parser fail
/// only lines later.
fn stray_character(text: &str, error_offset: usize) -> Option<SyntaxError> {
    let tokens = r#""(?:[^"\\\n]|\\.)*"|//.*|/\*(?s:.*?)\*/|(["“”‘’„＂，：＝｛｝［］【】、；\u{200b}-\u{200f}\u{2060}\u{feff}])"#;
    let line_end = |offset: usize| text[offset..].find('\n').map_or(text.len(), |n| offset + n);
    let until = line_end(text.floor_char_boundary(error_offset));
    let mut offset = (Regex::new(tokens).ok()?.captures_iter(&text[..until]))
        .find_map(|token| token.get(1))?
        .start();
    if text[offset..].starts_with('"') {
        let line = line_start(text, offset)..line_end(offset);
        match text[line.clone()].find(is_curly_quote) {
            Some(curly) => offset = line.start + curly,
            None if text[offset..line.end].contains("\\\"") => {
                let cause = "a backslash hides the quote that ends a string";
                return Some((offset, cause.into(), ESCAPE_HINT.into()));
            }
            None => return Some(unclosed_string(offset)),
        }
    }
    let found = text[offset..].chars().next()?;
    let (cause, hint) = describe_sign(found).unwrap_or_else(|| {
        let cause = format!("there is an invisible character, U+{:04X}", found as u32);
        (cause, "delete it, or type the line again".into())
    });
    Some((offset, cause, hint))
}

fn explain(text: &str, error: &ParseError) -> SyntaxError {
    use ParseErrorKind as Kind;
    let offset = text.floor_char_boundary(error.range().start);
    let starts_a_line = |start| text.lines().any(|line| line.starts_with(start));
    let (cause, hint) = match error.kind() {
        _ if starts_a_line("[mcp_servers") => (
            "this is TOML, as Codex writes it",
            "`trunkline install codex --import` moves the servers of Codex's file; add any other with `trunkline add ID -- COMMAND…`",
        ),
        _ if starts_a_line("```") => (
            "it holds a Markdown code fence",
            "delete the lines that start with ```",
        ),
        _ if text.starts_with("{\\rtf") => (
            "it was saved as rich text",
            "save it as plain text (in TextEdit: Format, Make Plain Text)",
        ),
        _ if text[offset..].starts_with('#') => ("# starts no comment", "use // for comments"),
        Kind::String(_) => ("a backslash is not escaped", ESCAPE_HINT),
        Kind::ExpectedComma => ("a comma is missing", "put a comma between the two items"),
        Kind::SingleQuotedStringsNotAllowed => ("a string is in single quotes", "use \" instead"),
        Kind::ExpectedStringObjectProperty | Kind::UnexpectedWord => (
            "a name or a value is not in quotes",
            "put it between two \" signs",
        ),
        Kind::UnterminatedObject => ("a { is never closed", "add the missing }"),
        Kind::UnterminatedArray => ("a [ is never closed", "add the missing ]"),
        Kind::MultipleRootJsonValues => (
            "there is more after the end of the top-level value",
            "keep one outer { }, with all servers inside its \"mcpServers\"",
        ),
        other => {
            let hint = "correct it there; look for a missing or extra comma, quote or bracket";
            return (offset, other.to_string().to_lowercase(), hint.into());
        }
    };
    (offset, cause.into(), hint.into())
}
