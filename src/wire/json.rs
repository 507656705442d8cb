//! Reads inside valid JSON without building a tree or changing a byte.

use std::borrow::Cow;

use super::scan::Scanner;
use super::string::{StringEnd, has_backslash, string_end};
use super::structure::container_length;

/// The text of one valid JSON value, with no white space around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Json<'a>(pub(super) &'a str);

impl<'a> Json<'a> {
    pub const EMPTY_OBJECT: Json<'static> = Json("{}");

    pub fn parse(text: &'a str) -> Option<Self> {
        let valid = text.len() < i32::MAX as usize && Scanner::default().whole(text.as_bytes());
        valid.then(|| Self(text.trim_ascii()))
    }

    pub fn raw(self) -> &'a str {
        self.0
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    pub fn is_number(self) -> bool {
        matches!(self.0.as_bytes().first(), Some(b'-' | b'0'..=b'9'))
    }

    pub fn is_true(self) -> bool {
        self.0 == "true"
    }

    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    /// Also for `1.0`, which is how a peer with only floating-point numbers writes it.
    #[inline]
    pub fn as_u64(self) -> Option<u64> {
        (self.0.parse().ok()).or_else(|| self.whole_part()?.parse().ok())
    }

    /// The `1` of `1.0`. `None` for any other value.
    #[inline]
    pub(super) fn whole_part(self) -> Option<&'a str> {
        self.0.trim_end_matches('0').strip_suffix('.')
    }

    pub fn as_i64(self) -> Option<i64> {
        self.0.parse().ok()
    }

    /// The decoded string. Half a surrogate pair becomes replacement characters.
    #[inline]
    pub fn as_str(self) -> Option<Cow<'a, str>> {
        let [b'"', .., _] = self.0.as_bytes() else {
            return None;
        };
        let inner = &self.0[1..self.0.len() - 1];
        match has_backslash(inner.as_bytes()) {
            true => self.unescaped().map(Cow::Owned),
            false => Some(Cow::Borrowed(inner)),
        }
    }

    #[inline(never)]
    fn unescaped(self) -> Option<String> {
        // serde_json refuses half a surrogate pair in a `String` but hands it over as bytes.
        let bytes: bytes::Bytes = serde_json::from_str(self.0).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Whether this is the given string, however it is escaped.
    pub fn is(self, text: &str) -> bool {
        self.as_str().is_some_and(|own| own == text)
    }

    /// The value under a key. Of two equal keys the last counts, as in JavaScript and Python.
    pub fn get(self, key: &str) -> Option<Self> {
        let found = self.members().filter(|(name, _)| name.is(key));
        found.last().map(|(_, value)| value)
    }

    pub fn at(self, path: &[&str]) -> Option<Self> {
        path.iter().try_fold(self, |value, key| value.get(key))
    }

    /// The string under a key.
    pub fn text(self, key: &str) -> Option<Cow<'a, str>> {
        self.get(key)?.as_str()
    }

    /// An object's keys and values. Anything else has none.
    pub fn members(self) -> impl Iterator<Item = (Json<'a>, Json<'a>)> {
        let mut parts = Parts(self.0.strip_prefix('{').unwrap_or_default());
        std::iter::from_fn(move || Some((parts.next()?, parts.next()?)))
    }

    /// An array's values. Anything else has none.
    pub fn items(self) -> impl Iterator<Item = Json<'a>> {
        Parts(self.0.strip_prefix('[').unwrap_or_default())
    }

    /// The values of the array under a key.
    pub fn items_of(self, key: &str) -> impl Iterator<Item = Json<'a>> + use<'a> {
        self.get(key).unwrap_or(Json::EMPTY_OBJECT).items()
    }
}

impl std::fmt::Display for Json<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.0)
    }
}

/// The keys and values in what is left of an object or array.
struct Parts<'a>(&'a str);

impl<'a> Iterator for Parts<'a> {
    type Item = Json<'a>;

    fn next(&mut self) -> Option<Json<'a>> {
        let separates = |byte: &u8| matches!(byte, b',' | b':' | b' ' | b'\t' | b'\r' | b'\n');
        let bytes = self.0.as_bytes();
        let start = bytes.iter().position(|byte| !separates(byte))?;
        let ends = |byte: &u8| separates(byte) || matches!(byte, b'}' | b']');
        let end = match bytes[start] {
            b'"' => match string_end(bytes, start + 1) {
                StringEnd::Closed(end) => end,
                _ => return None,
            },
            b'{' | b'[' => start + container_length(&bytes[start..])?,
            b'}' | b']' => return None,
            _ => start + bytes[start..].iter().position(ends)?,
        };
        let part = Json(&self.0[start..end]);
        self.0 = &self.0[end..];
        Some(part)
    }
}

/// The JSON string for a text.
pub fn quote(text: &str) -> String {
    serde_json::to_string(text).unwrap_or_default()
}

/// Valid JSON on one line: drops each line break and the indentation after it.
pub fn compact(json: &str) -> Cow<'_, str> {
    if memchr::memchr2(b'\n', b'\r', json.as_bytes()).is_none() {
        return Cow::Borrowed(json);
    }
    let lines = json.split(['\n', '\r']);
    Cow::Owned(lines.map(str::trim_ascii_start).collect())
}
