//! Finds `password=…` and `"api_key": "…"` in free text: log lines, URLs, JSON inside a string.
//!
//! Source code and prose have the same shape, so the value and what follows it decide.

use std::ops::Range;

use super::mask::{Span, starts_with_placeholder};
use super::names::{Holds, holds, is_among, is_secret_field, is_secret_name, mentions_secret};
use super::stand_ins::is_stand_in;
use super::values::{is_alphanumeric_or, is_scheme, is_unambiguous_path, secret_part};
use super::words::{
    closing_bracket, is_generated, is_overlong_word, is_plain, is_random_identifier, is_sentence,
    starts_with_expression,
};

const MAX_NAME_BYTES: usize = 64;
/// How much of a line is read to judge a value. The bound keeps the search linear.
const JUDGED_BYTES: usize = 160;
const KEYWORDS: &str =
    "await async function typeof void yield lambda self this object bytes unknown";
const DECLARATIONS: &str = "const let var mut val";

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    /// `a=b`: a variable, a flag, a query or a log's field. Seldom code.
    Equals,
    /// `a = b`: code, or an INI file.
    SpacedEquals,
    /// `a: b`: YAML, a header, a type or prose.
    Colon,
    /// `a:b`: mostly a part of a longer name, such as a scope or a place in a file.
    TightColon,
}

struct Assignment<'a> {
    name: &'a str,
    holds: Holds,
    sign: Sign,
    /// It looks like code, where a secret would need quotes.
    is_declaration: bool,
}

pub fn find(text: &[u8]) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut read = 0;
    for sign in memchr::memchr2_iter(b'=', b':', text) {
        let Some(assignment) =
            (text.get(read..sign)).and_then(|before| Assignment::read(before, &text[sign..]))
        else {
            continue;
        };
        let blanks = text[sign + 1..].iter().take_while(|byte| is_blank(byte));
        let start = sign + 1 + blanks.count();
        if let Some(secret) = assignment.secret_in(&text[start..]) {
            read = start + secret.end;
            spans.push(Span::heuristic(text, start + secret.start..read));
        }
    }
    spans
}

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// What comes before the name that ends a text, and the name.
pub fn split_last_name(text: &[u8]) -> (&[u8], &str) {
    let text = &text[text.len().saturating_sub(MAX_NAME_BYTES)..];
    let delimiter = text.iter().rposition(|&byte| !is_name_byte(byte));
    let (before, name) = text.split_at(delimiter.map_or(0, |at| at + 1));
    (before, str::from_utf8(name).unwrap_or_default())
}

impl<'a> Assignment<'a> {
    /// `rest` starts with the sign. None unless the name is secret-like.
    fn read(before: &'a [u8], rest: &[u8]) -> Option<Self> {
        let trimmed = before[before.len().saturating_sub(MAX_NAME_BYTES)..].trim_ascii_end();
        let (is_quoted, (lead, name)) = match trimmed {
            [name @ .., b'"' | b'\''] => (true, split_last_name(name)),
            name => (false, split_last_name(name)),
        };
        let is_secret = match lead.last() {
            Some(b'?' | b'&') => is_secret_name(name),
            _ => is_secret_field(name),
        };
        if !is_secret {
            return None;
        }
        let sign = match rest {
            [_, b'=' | b':' | b'>', ..] => return None,
            [b'=', b' ' | b'\t', ..] => Sign::SpacedEquals,
            [b'=', ..] => Sign::Equals,
            [_, b' ' | b'\t' | b'"' | b'\'', ..] => Sign::Colon,
            _ if is_quoted => Sign::Colon,
            _ => Sign::TightColon,
        };
        let holds = match (sign, name.contains(char::is_lowercase)) {
            (Sign::Equals, false) => holds(name).max(Holds::Token),
            // A constant such as `CACHE_KEY` is secret-like only as a variable.
            (_, false) if !is_secret_field(&name.to_ascii_lowercase()) => Holds::Other,
            _ => holds(name),
        };
        let is_variable = sign == Sign::Equals && !name.contains(char::is_lowercase);
        let is_declaration = name.starts_with("this.")
            || name.starts_with("self.")
            || sign == Sign::SpacedEquals && lead.ends_with(b", ")
            || !is_variable && is_among(split_last_name(lead.trim_ascii_end()).1, DECLARATIONS);
        let is_in_conditional = is_quoted && matches!(lead, [.., b'?', b' ', b'"' | b'\'']);
        (!is_in_conditional).then_some(Self {
            name,
            holds,
            sign,
            is_declaration,
        })
    }

    /// `rest` starts with the value.
    fn secret_in(&self, rest: &[u8]) -> Option<Range<usize>> {
        match rest {
            [quote @ (b'"' | b'\''), rest @ ..] => {
                let length = quoted_length(rest, *quote);
                let part = secret_part(&rest[..length])?;
                let is_closed = rest.get(length) == Some(quote);
                (self.is_quoted_secret(&rest[part.clone()], is_closed))
                    .then_some(part.start + 1..part.end + 1)
            }
            // A quote that the next layer will unescape.
            [b'\\', ..] => None,
            _ if starts_with_placeholder(rest) => None,
            _ => self.bare_secret_in(rest),
        }
    }

    fn is_quoted_secret(&self, value: &[u8], is_closed: bool) -> bool {
        // In `"Bad token: " + token` and `'Password: '>&2`, the quote ends a string.
        let is_between_strings = matches!(
            value,
            [
                b' ' | b')' | b',' | b';' | b'+' | b'.' | b'}' | b']' | b'\r',
                ..
            ] | [b'>' | b'&', b'&', ..]
        ) && (!is_closed
            || value.contains(&b' ')
            || b"+(,:".contains(&value[value.len() - 1]) && !is_random_identifier(value));
        let is_no_secret = is_between_strings
            || is_stand_in(value)
            || value.len() < 4 && !value.iter().any(u8::is_ascii_alphanumeric)
            || self.repeats_name(value)
            || self.holds != Holds::Password && (is_sentence(value) || is_location(value));
        !is_no_secret && (self.holds != Holds::Other || is_key(value))
    }

    fn bare_secret_in(&self, rest: &[u8]) -> Option<Range<usize>> {
        let line = &rest[..rest.len().min(JUDGED_BYTES)];
        let line = &line[..memchr::memchr2(b'\n', b'\r', line).unwrap_or(line.len())];
        let (value, after) = line.split_at(bare_length(line));
        if self.is_declaration && !self.is_unlike_code(value) {
            return None;
        }
        // In `Authorization: Bearer abc` the value goes on after the space.
        if let (true, [b' ', after @ ..]) = (is_scheme(value), after) {
            let (token, after) = after.split_at(bare_length(after));
            let is_secret = token.len() >= 8
                && !is_stand_in(token)
                && !starts_with_placeholder(token)
                && (!is_plain(token) || after.is_empty() && !mentions_secret(token));
            let start = value.len() + 1;
            return is_secret.then(|| start..start + bare_length(&rest[start..]));
        }
        if starts_with_expression(line, self.sign != Sign::SpacedEquals) {
            return None;
        }
        let is_cookie_header = self.sign == Sign::Colon
            && is_among(self.name, "cookie set-cookie")
            && value.contains(&b'=');
        if is_cookie_header {
            let end = rest.iter().position(|byte| b"\r\n\"'\\".contains(byte));
            return Some(0..end.unwrap_or(rest.len()));
        }
        self.is_bare_secret(line, value.len())
            .then(|| 0..bare_length(rest))
    }

    fn is_unlike_code(&self, value: &[u8]) -> bool {
        is_random_identifier(value)
            || self.says_password() && is_generated(value) && !mentions_secret(value)
    }

    /// Unlike `pass` or `secret`, this has no other meaning in code, scopes and prose.
    fn says_password(&self) -> bool {
        self.holds == Holds::Password && self.name.to_ascii_lowercase().contains("passw")
    }

    /// The value is the first `length` bytes of the line.
    fn is_bare_secret(&self, line: &[u8], length: usize) -> bool {
        let (value, after) = line.split_at(length);
        let word = str::from_utf8(value).unwrap_or_default();
        let word = word.trim_end_matches(['.', ':', '!', '?', ')']);
        if value.len() < 4
            || secret_part(word.as_bytes()).is_none() && !word.is_empty()
            || is_among(word, KEYWORDS)
            || is_stand_in(value)
            || is_location(value)
            || self.repeats_name(word.as_bytes())
            || self.is_identifier(word)
        {
            return false;
        }
        if let Some(close) = closing_bracket(value[0]) {
            // ODBC puts braces around a value with a semicolon.
            let is_code = value.contains(&close) && !value.contains(&b';');
            return self.sign == Sign::Equals && is_key(value) && !is_code;
        }
        let starts_with_symbol = value[0].is_ascii_punctuation() && value[0] != b'_';
        if self.holds == Holds::Other
            || self.sign == Sign::TightColon && !self.says_password()
            || starts_with_symbol && self.sign != Sign::Equals
        {
            return is_key(value);
        }
        !is_plain(word.as_bytes())
            || is_overlong_word(value) && !mentions_secret(value)
            || self.is_word_secret(value, after)
            || self.is_password_inside_line(line, length)
    }

    /// A member or a type, which may have digits too: `httpx2.Auth`, `Ed25519PrivateKey`.
    fn is_identifier(&self, word: &str) -> bool {
        let (is_password, is_spaced) = (self.holds == Holds::Password, self.sign != Sign::Equals);
        let is_named_secret = || !is_password && holds(word) != Holds::Other;
        is_alphanumeric_or(word.as_bytes(), b"_.")
            && !is_random_identifier(word.as_bytes())
            && match word.rsplit_once('.') {
                Some((_, member)) => {
                    is_plain(member.as_bytes())
                        && is_spaced
                        && !self.is_unlike_code(word.as_bytes())
                        || is_named_secret() && is_plain(word.as_bytes())
                }
                None => {
                    let is_type =
                        word.starts_with(char::is_uppercase) && word.ends_with(char::is_alphabetic);
                    is_spaced && is_type && (is_named_secret() || word.ends_with("Array"))
                }
            }
    }

    /// A value of words alone may be a weak password, a variable or the start of a sentence.
    fn is_word_secret(&self, value: &[u8], after: &[u8]) -> bool {
        let is_password = self.holds == Holds::Password;
        let is_related = mentions_secret(value);
        let next_word = after.trim_ascii_start().split(is_blank).next();
        let ends_field = match next_word.unwrap_or_default() {
            [] | [b'#' | b'"' | b'\'' | b'\\', ..] => true,
            [name @ .., b':'] => is_plain(name),
            _ => false,
        };
        let is_whole = ends_field && !value.contains(&b'.') && !value.ends_with(b":");
        match self.sign {
            Sign::Equals => !matches!(after, [b',' | b')', ..]) || is_password && !is_related,
            Sign::SpacedEquals => is_whole && is_password && !is_related,
            Sign::Colon | Sign::TightColon => {
                let is_type =
                    value.iter().any(u8::is_ascii_uppercase) && (is_related || !is_password);
                is_whole && !is_type
            }
        }
    }

    /// As in `{user: me, password: swordfish}` and `password: swordfish host=db`.
    fn is_password_inside_line(&self, line: &[u8], length: usize) -> bool {
        let (value, after) = line.split_at(length);
        let is_lower_case = value.iter().all(u8::is_ascii_lowercase);
        let is_candidate = self.says_password()
            && matches!(self.sign, Sign::Colon | Sign::TightColon)
            && value.iter().all(u8::is_ascii_alphabetic)
            && !mentions_secret(value);
        is_candidate
            && match after {
                [b',' | b'}', ..] => is_lower_case,
                [b' ', rest @ ..] => {
                    let (name, sign) =
                        rest.split_at(rest.iter().take_while(|&&byte| is_name_byte(byte)).count());
                    let clause = line.split(|byte| b"\"\\".contains(byte)).next();
                    let clause = clause.unwrap_or_default();
                    !name.is_empty() && matches!(sign, [b'=' | b':', ..])
                        || is_lower_case && !is_sentence(clause) && !mentions_secret(clause)
                }
                _ => false,
            }
    }

    /// As in `token=token` and `ACCESS_TOKEN = "access-token"`.
    fn repeats_name(&self, value: &[u8]) -> bool {
        let letters = |text: &[u8]| {
            let letters = text.iter().filter(|byte| byte.is_ascii_alphanumeric());
            String::from_iter(letters.map(|byte| char::from(byte.to_ascii_lowercase())))
        };
        (4..=MAX_NAME_BYTES).contains(&value.len())
            && is_plain(value)
            // `MYSQL_ROOT_PASSWORD=root` is a password all the same.
            && (!self.says_password() || mentions_secret(value))
            && letters(self.name.as_bytes()).contains(&letters(value))
    }
}

/// Whether it would pass for a secret with little help from its name.
fn is_key(value: &[u8]) -> bool {
    value.len() >= 8 && is_generated(value) && !value.contains(&b' ')
}

/// A path, or a URL with no key in it.
fn is_location(value: &[u8]) -> bool {
    let text = str::from_utf8(value).unwrap_or_default();
    let is_url = text.starts_with("http://") || text.starts_with("https://");
    is_unambiguous_path(text) || is_url && !is_generated(value)
}

pub fn quoted_length(rest: &[u8], quote: u8) -> usize {
    let mut at = 0;
    while at < rest.len() && rest[at] != quote && rest[at] != b'\n' {
        at += if rest[at] == b'\\' { 2 } else { 1 };
    }
    at.min(rest.len())
}

/// Up to a space, a quote or the next field, less the punctuation of what encloses it.
pub fn bare_length(rest: &[u8]) -> usize {
    let ends_at = |&at: &usize| match rest[at..] {
        [b'\\', b'n' | b'r' | b't' | b'"', ..] | [b'<', b'/', ..] => true,
        [b'&' | b';' | b',', ..] => starts_with_field(&rest[at..]),
        [b'`', next, ..] => at == 0 || !next.is_ascii_alphanumeric(),
        _ => rest[at].is_ascii_whitespace() || b"\"'`\x1b".contains(&rest[at]),
    };
    let value = &rest[..(0..rest.len()).find(ends_at).unwrap_or(rest.len())];
    let has_opened = b"([{<".map(|open| value.contains(&open).then(|| closing_bracket(open)));
    let is_outside = |byte: &&u8| {
        b",;&".contains(byte) || b")]}>".contains(byte) && !has_opened.contains(&Some(Some(**byte)))
    };
    value.len() - value.iter().rev().take_while(is_outside).count()
}

/// As `&page=`, `;User Id=` and `,name:` do.
fn starts_with_field(text: &[u8]) -> bool {
    let field = &text[1..text.len().min(MAX_NAME_BYTES)];
    let ends_name = |&byte: &u8| !is_name_byte(byte) && byte != b' ';
    let Some(end) = field.iter().position(ends_name) else {
        return false;
    };
    let (name, has_sign) = (
        &field[..end],
        field[end] == b'=' || field[end] == b':' && text[0] == b',',
    );
    let is_title = |word: &[u8]| word.first().is_some_and(u8::is_ascii_uppercase);
    let is_name = is_alphanumeric_or(name, b"_-.") || name.split(is_blank).all(is_title);
    has_sign
        && is_name
        && name.first().is_some_and(|byte| !byte.is_ascii_digit())
        && !is_generated(name)
}
