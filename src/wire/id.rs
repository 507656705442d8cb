//! A peer's request id or progress token, kept to be sent back.

use compact_str::CompactString;

use super::string::has_backslash;
use super::{Json, quote};

/// Equal when the values are, however a peer escaped them, and `1.0` is `1`.
#[derive(Clone, Debug)]
pub struct Id {
    raw: CompactString,
    value: Value,
}

#[derive(Clone, Debug)]
enum Value {
    Whole(u64),
    /// Without the escapes, or the fraction of zero, that `raw` has.
    Normalized(Box<str>),
    Raw,
}

impl Id {
    #[inline(always)]
    pub fn new(value: Json<'_>) -> Self {
        Self {
            raw: value.raw().into(),
            value: (value.as_u64()).map_or_else(|| Value::of_other(value), Value::Whole),
        }
    }

    /// The bytes that the peer sent.
    #[inline]
    pub fn raw(&self) -> &str {
        &self.raw
    }

    #[inline]
    pub fn as_u64(&self) -> Option<u64> {
        self.key().ok()
    }

    #[inline]
    fn key(&self) -> Result<u64, &str> {
        match &self.value {
            Value::Whole(number) => Ok(*number),
            Value::Normalized(text) => Err(text),
            Value::Raw => Err(&self.raw),
        }
    }
}

impl Value {
    fn of_other(value: Json<'_>) -> Self {
        let decoded = has_backslash(value.raw().as_bytes())
            .then(|| value.as_str())
            .flatten();
        // Halves of surrogate pairs all decode alike, so those ids are compared as written.
        let exact = decoded.filter(|text| !text.contains(char::REPLACEMENT_CHARACTER));
        (exact.map(|text| quote(&text).into()))
            .or_else(|| Some(value.whole_part()?.into()))
            .map_or(Self::Raw, Self::Normalized)
    }
}

impl PartialEq for Id {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Id {}

impl std::hash::Hash for Id {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl std::fmt::Display for Id {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.raw)
    }
}
