//! Typed reading of an object's keys. An error names the key and never quotes the value.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde_json::Value;

use crate::config::{Object, Problem};

/// A year. Longer ones would overflow a timer's deadline.
const MAX_MILLISECONDS: u64 = 365 * 24 * 3600 * 1000;

#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a Object);

type Read<T> = Result<Option<T>, Problem>;

impl<'a> Fields<'a> {
    fn read<T>(
        self,
        key: &str,
        (kind, example): (&str, &str),
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Read<T> {
        let Some(value) = self.0.get(key).filter(|value| !value.is_null()) else {
            return Ok(None);
        };
        convert(value).map(Some).ok_or_else(|| {
            let hint = format!("write it like \"{key}\": {example}");
            Problem::new("invalid-entry", format!("\"{key}\" must be {kind}"), hint)
        })
    }

    pub fn text(self, key: &str) -> Read<&'a str> {
        self.read(key, ("a string", "\"…\""), Value::as_str)
    }

    pub fn object(self, key: &str) -> Read<Self> {
        let expected = ("an object", "{ … }");
        self.read(key, expected, |value| value.as_object().map(Self))
    }

    /// Also as a string, which is what a variable gives.
    pub fn flag(self, key: &str) -> Read<bool> {
        self.read(key, ("true or false", "true"), |value| {
            scalar(value)?.to_lowercase().parse().ok()
        })
    }

    pub fn number<T: TryFrom<u64>>(self, key: &str, range: RangeInclusive<u64>) -> Read<T> {
        let (min, max) = (range.start(), range.end());
        let kind = format!("a whole number from {min} to {max}");
        let example = 5000.clamp(*min, *max).to_string();
        self.read(key, (&kind, &example), |value| {
            let number: f64 = scalar(value)?.trim().parse().ok()?;
            let fits = number >= 0.0 && number.fract() == 0.0 && range.contains(&(number as u64));
            T::try_from(number as u64).ok().filter(|_| fits)
        })
    }

    pub fn duration(self, key: &str, min: u64) -> Read<Duration> {
        let milliseconds = self.number(key, min..=MAX_MILLISECONDS)?;
        Ok(milliseconds.map(Duration::from_millis))
    }

    pub fn list(self, key: &str) -> Read<Vec<String>> {
        let expected = ("a list of strings", r#"["one", "two"]"#);
        self.read(key, expected, |value| {
            value.as_array()?.iter().map(scalar).collect()
        })
    }

    /// An object of strings, numbers and booleans. A `null` member is left out.
    pub fn pairs(self, key: &str) -> Result<Vec<(String, String)>, Problem> {
        let expected = ("an object of strings", r#"{"NAME": "value"}"#);
        let pairs = self.read(key, expected, |value| {
            (value.as_object()?.iter())
                .filter(|(_, value)| !value.is_null())
                .map(|(name, value)| Some((name.clone(), scalar(value)?)))
                .collect()
        });
        pairs.map(Option::unwrap_or_default)
    }

    /// One of a few words, in any case and with any separators (`streamableHttp`).
    pub fn choice<T: Copy>(self, key: &str, choices: &[(&str, T)]) -> Read<T> {
        let words = Vec::from_iter(choices.iter().map(|(word, _)| format!("\"{word}\"")));
        let kind = format!("one of {}", words.join(", "));
        self.read(key, (&kind, &words[0]), |value| {
            let given = fold(value.as_str()?);
            let chosen = choices.iter().find(|(word, _)| fold(word) == given);
            chosen.map(|(_, meaning)| *meaning)
        })
    }
}

/// The word in lower case, without separators.
pub fn fold(word: &str) -> String {
    word.to_lowercase().replace(['-', '_', ' '], "")
}

pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
