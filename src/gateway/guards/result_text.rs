//! A tool's result as one text. The offsets in a cut result, a page and a search all count its bytes.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::wire::{Json, quote};

/// The text of a result is that of its parts, with a line break between them.
pub struct Part<'a> {
    pub text: Cow<'a, str>,
    /// `None` for `structuredContent`.
    pub block: Option<Json<'a>>,
}

pub fn parts(result: Json<'_>) -> Vec<Part<'_>> {
    let of_block = |block| Part {
        text: text_of_block(block).unwrap_or_else(|| unescaped(block)),
        block: Some(block),
    };
    let mut parts = Vec::from_iter(result.items_of("content").map(of_block));
    let structured = result.get("structuredContent").filter(|it| !it.is_null());
    if let Some(data) = structured.or(parts.is_empty().then_some(result)) {
        let text = unescaped(data);
        if !is_repeat(data, &text, &parts) {
            parts.push(Part { text, block: None });
        }
    }
    parts
}

pub fn whole(result: Json<'_>) -> String {
    Vec::from_iter(parts(result).into_iter().map(|part| part.text)).join("\n")
}

/// The longest beginning of a text that takes at most `room` bytes inside a JSON string.
pub fn fitting(text: &str, room: usize) -> &str {
    let mut used = 0;
    let end = text.find(|letter: char| {
        used += match letter {
            '"' | '\\' | '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 2,
            ..' ' => 6,
            _ => letter.len_utf8(),
        };
        used > room
    });
    &text[..end.unwrap_or(text.len())]
}

pub fn text_block(text: &str) -> String {
    format!(r#"{{"type":"text","text":{}}}"#, quote(text))
}

fn text_of_block(block: Json<'_>) -> Option<Cow<'_, str>> {
    let binary = |owner: Json<'_>, key: &str| {
        let (kind, bytes) = (owner.text("mimeType"), owner.text(key)?.len());
        let kind = kind.unwrap_or("binary data".into());
        Some(format!("[{kind}: {bytes} bytes of base64, not shown]").into())
    };
    match &*block.text("type")? {
        "text" => block.text("text"),
        "image" | "audio" => binary(block, "data"),
        "resource" => {
            let resource = block.get("resource")?;
            let contents = resource.text("text").or_else(|| binary(resource, "blob"))?;
            Some(format!("[{}]\n{contents}", resource.text("uri")?).into())
        }
        _ => None,
    }
}

/// Servers send the same data twice: as JSON in a text, or as a text in an object of one member.
fn is_repeat(structured: Json<'_>, as_text: &str, parts: &[Part<'_>]) -> bool {
    fn unspaced(text: &str) -> impl Iterator<Item = u8> {
        text.bytes().filter(|byte| !byte.is_ascii_whitespace())
    }
    let mut members = structured.members();
    let only = members.next().filter(|_| members.next().is_none());
    let only = only.and_then(|(_, value)| value.as_str());
    let is_same = |part: &Part<'_>| {
        only.as_ref() == Some(&part.text) || unspaced(&part.text).eq(unspaced(as_text))
    };
    parts.iter().any(is_same)
}

/// Python writes all but ASCII as `\u` escapes, which a search would miss.
fn unescaped(json: Json<'_>) -> Cow<'_, str> {
    static ESCAPES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\\\|(?:\\u[0-9a-fA-F]{4})+").expect("a valid pattern"));
    ESCAPES.replace_all(json.raw(), |escapes: &Captures<'_>| {
        let string = format!("\"{}\"", &escapes[0]);
        let decoded = Json::parse(&string).and_then(Json::as_str);
        let plain = quote(&decoded.unwrap_or_default());
        plain[1..plain.len() - 1].to_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn structured_content_is_readable_and_is_left_out_only_where_it_repeats_a_text() {
        for (content, structured, expected) in [
            (
                "",
                r#"{"a":"\u4e2d\\u0041\u0022"}"#,
                r#"{"a":"中\\u0041\""}"#,
            ),
            (r#""one\n""#, r#"{"content":"one\n"}"#, "one\n"),
            (r#""{\"a\": 1}""#, r#"{"a":1}"#, r#"{"a": 1}"#),
            (r#""2 rows""#, r#"{"a":1.10}"#, "2 rows\n{\"a\":1.10}"),
        ] {
            let block =
                (!content.is_empty()).then(|| format!(r#"{{"type":"text","text":{content}}}"#));
            let block = block.unwrap_or_default();
            let result = format!(r#"{{"content":[{block}],"structuredContent":{structured}}}"#);
            assert_eq!(whole(Json::parse(&result).unwrap()), expected);
        }
    }
}
