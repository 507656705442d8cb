//! Finds secrets in JSON token by token, so that masking them cannot break it.
//!
//! This only lexes. It therefore copes with any depth, and with a text that was cut short.

use std::borrow::Cow;
use std::ops::Range;

use super::mask::{self, Span, SpanKind};
use super::names::is_secret_field;
use super::prefilter::NAMES;
use super::rules::Rules;
use super::values::secret_part;
use super::words::could_be_in_name;
use super::{decode, flags};

/// A shorter number under a secret-like key is a count or an index.
const MIN_SECRET_NUMBER_BYTES: usize = 4;

/// What a key says about the value that follows it.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    Plain,
    /// Every string inside is a secret.
    Secret,
    /// An object here holds settings or a schema.
    SecretIfScalar,
    /// Its keys name a schema's fields, so `password` there is followed by a description.
    Schema,
    /// A request's params or a list of tools, whose `name` is a tool's.
    Named,
    Name,
}

impl Rules {
    pub fn json<'a>(&self, json: &'a str) -> Cow<'a, str> {
        self.json_head(json, json.len())
    }

    /// As [`Self::text_head`], for JSON that may lack its end.
    pub fn json_head<'a>(&self, json: &'a str, keep: usize) -> Cow<'a, str> {
        match self.is_clean(json.as_bytes()) {
            true => Cow::Borrowed(&json[..json.floor_char_boundary(keep)]),
            false => mask::apply(json, find(self, json.as_bytes()), keep),
        }
    }
}

fn find(rules: &Rules, json: &[u8]) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut enclosing = Vec::new();
    let (mut outer, mut context) = (Context::Plain, Context::Plain);
    let (mut at, mut follows_flag) = (0, false);
    while let Some(&byte) = json.get(at) {
        let start = at;
        at += 1;
        let is_secret = matches!(context, Context::Secret | Context::SecretIfScalar);
        match byte {
            b'{' | b'[' => {
                enclosing.push(outer);
                if context == Context::SecretIfScalar {
                    context = Context::Plain;
                }
                outer = context;
            }
            b'}' | b']' => {
                (outer, follows_flag) = (enclosing.pop().unwrap_or(Context::Plain), false)
            }
            b',' => context = outer,
            b'"' => {
                let content = at..closing_quote(json, at);
                at = (content.end + 1).min(json.len());
                let is_key = json[at..].trim_ascii_start().starts_with(b":");
                if is_key {
                    context = context_under(rules, outer, &json[content.clone()]);
                }
                let raw = &json[content.clone()];
                let is_secret = !is_key
                    && (is_secret
                        || follows_flag && !raw.starts_with(b"-")
                        || rules.is_secret(raw)
                            && flags::is_in_place_of_password(json, content.clone()));
                follows_flag = !is_key && flags::takes_secret(raw);
                let attached = flags::attached_password(&json[..content.end], content.start);
                spans.extend(attached.map(|found| Span::heuristic(json, found.start..content.end)));
                let mut found = find_in_string(rules, json, content, is_secret);
                if context == Context::Name {
                    found.retain(|span| {
                        span.kind != SpanKind::Known || !could_be_in_name(&json[span.range.clone()])
                    });
                }
                spans.extend(found);
            }
            b'-' | b'0'..=b'9' => {
                let is_in_number = |byte: &&u8| b"0123456789.eE+-".contains(byte);
                at += json[at..].iter().take_while(is_in_number).count();
                let number = &json[start..at];
                if is_secret && number.len() >= MIN_SECRET_NUMBER_BYTES
                    || !rules.find(number).is_empty()
                {
                    spans.push(Span {
                        kind: SpanKind::Number,
                        ..Span::heuristic(json, start..at)
                    });
                }
            }
            _ => {}
        }
    }
    spans
}

fn context_under(rules: &Rules, outer: Context, key: &[u8]) -> Context {
    let is_secret =
        || rules.searches(key) & NAMES != 0 && str::from_utf8(key).is_ok_and(is_secret_field);
    match (outer, key) {
        (Context::Secret, _) => Context::Secret,
        (Context::Schema, _) if is_secret() => Context::SecretIfScalar,
        (Context::Schema, _) => Context::Plain,
        (_, b"properties" | b"$defs" | b"definitions") => Context::Schema,
        (_, b"params" | b"tools") => Context::Named,
        (Context::Named, b"name") => Context::Name,
        (_, b"auth") => Context::SecretIfScalar,
        _ if is_secret() => Context::Secret,
        _ => Context::Plain,
    }
}

fn find_in_string(rules: &Rules, json: &[u8], content: Range<usize>, is_secret: bool) -> Vec<Span> {
    let raw = &json[content.clone()];
    if !is_secret && rules.is_clean(raw) {
        return Vec::new();
    }
    let decoded = decode::backslashes(raw);
    let text = decoded.as_ref().map_or(raw, |decoded| &decoded.bytes);
    let whole = secret_part(text).filter(|_| is_secret);
    let whole = whole.map(|part| Span::heuristic(text, part));
    let mut spans = rules.find(text);
    spans.extend(whole);
    for span in &mut spans {
        let mut range = whole_characters(text, span.range.clone());
        if let Some(decoded) = &decoded {
            range = decoded.source(range);
        }
        span.range = content.start + range.start..content.start + range.end;
    }
    spans
}

/// A user's regex can match half a character, and half an escape would break the string.
fn whole_characters(text: &[u8], Range { mut start, mut end }: Range<usize>) -> Range<usize> {
    let is_inside = |at: usize| text.get(at).is_some_and(|byte| byte & 0xc0 == 0x80);
    while start > 0 && is_inside(start) {
        start -= 1;
    }
    while is_inside(end) {
        end += 1;
    }
    start..end
}

fn closing_quote(json: &[u8], mut at: usize) -> usize {
    while let Some(found) = memchr::memchr2(b'"', b'\\', json.get(at..).unwrap_or_default()) {
        if json[at + found] == b'"' {
            return at + found;
        }
        at += found + 2;
    }
    json.len()
}
