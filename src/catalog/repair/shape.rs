//! A small language for what the official SDKs demand of a JSON value.

use std::sync::LazyLock;

use regex::Regex;

use crate::catalog::findings::quoted;
use crate::wire::{Json, Splice};

#[derive(Clone, Copy)]
pub enum Shape {
    Text,
    Flag,
    Integer,
    /// A number from 0 to 1.
    Fraction,
    Timestamp,
    Base64,
    Object,
    OneOf(&'static [&'static str]),
    List(&'static Shape),
    /// An object with these groups of fields. Any other member is allowed.
    Record(&'static [&'static [Field]]),
}

pub struct Field {
    name: &'static str,
    shape: Shape,
    required: bool,
}

pub const fn required(name: &'static str, shape: Shape) -> Field {
    Field {
        name,
        shape,
        required: true,
    }
}

pub const fn optional(name: &'static str, shape: Shape) -> Field {
    Field {
        name,
        shape,
        required: false,
    }
}

impl Shape {
    /// Why a value is invalid, even with its bad optional members removed.
    pub fn flaw(self, value: Json<'_>, path: &str) -> Option<String> {
        let fits = match self {
            Self::Text => value.is_string(),
            Self::Flag => matches!(value.raw(), "true" | "false"),
            Self::Integer => number(value).is_some_and(|number| number.fract() == 0.0),
            Self::Fraction => number(value).is_some_and(|number| (0.0..=1.0).contains(&number)),
            Self::Timestamp => value.as_str().is_some_and(|text| is_timestamp(&text)),
            Self::Base64 => value.as_str().is_some_and(|text| is_base64(&text)),
            Self::OneOf(words) => words.iter().any(|word| value.is(word)),
            Self::List(item) if value.is_array() => {
                return value
                    .items()
                    .find_map(|value| item.flaw(value, &format!("{path}[]")));
            }
            Self::Record(groups) if value.is_object() => {
                let mut needed = fields(groups).filter(|field| field.required);
                return needed.find_map(|field| {
                    let path = inside(path, field.name);
                    match value.get(field.name) {
                        Some(member) => field.shape.flaw(member, &path),
                        None => Some(format!("`{path}` is missing")),
                    }
                });
            }
            Self::Object => value.is_object(),
            Self::List(_) | Self::Record(_) => false,
        };
        (!fits).then(|| format!("`{path}` is {}, not {}", described(value), self.wanted()))
    }

    /// Removes the bad optional members of a value that has no `flaw`, and says what they were.
    pub fn prune(
        self,
        value: Json<'_>,
        path: &str,
        splice: &mut Splice<'_>,
        flaws: &mut Vec<String>,
    ) {
        match self {
            Self::List(item @ Self::Record(_)) => {
                let path = format!("{path}[]");
                value
                    .items()
                    .for_each(|value| item.prune(value, &path, splice, flaws));
            }
            Self::Record(groups) => {
                for (key, member) in value.members() {
                    let Some(field) = fields(groups).find(|field| key.is(field.name)) else {
                        continue;
                    };
                    let path = inside(path, field.name);
                    match field.shape.flaw(member, &path) {
                        None => field.shape.prune(member, &path, splice, flaws),
                        Some(flaw) => {
                            splice.remove_member(key, member);
                            flaws.push(flaw);
                        }
                    }
                }
            }
            _ => {}
        }
    }

    fn wanted(self) -> String {
        let words = match self {
            Self::Text => "a string",
            Self::Flag => "true or false",
            Self::Integer => "a whole number",
            Self::Fraction => "a number from 0 to 1",
            Self::Timestamp => "a date and time with a zone",
            Self::Base64 => "base64",
            Self::Object | Self::Record(_) => "an object",
            Self::List(_) => "an array",
            Self::OneOf(words) => return format!("one of {}", words.join(", ")),
        };
        words.to_owned()
    }
}

fn fields(groups: &'static [&'static [Field]]) -> impl Iterator<Item = &'static Field> {
    groups.iter().copied().flatten()
}

fn inside(path: &str, name: &str) -> String {
    if path.is_empty() {
        name.to_owned()
    } else {
        format!("{path}.{name}")
    }
}

pub fn described(value: Json<'_>) -> String {
    match value.as_str() {
        Some(text) => quoted(&text),
        None if value.is_object() => "an object".to_owned(),
        None if value.is_array() => "an array".to_owned(),
        None => value.raw().chars().take(24).collect(),
    }
}

fn number(value: Json<'_>) -> Option<f64> {
    value.raw().parse().ok()
}

/// RFC 3339. A date alone, or a time without a zone, fails the TypeScript SDK.
fn is_timestamp(text: &str) -> bool {
    static ZONE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$").expect("the pattern is valid")
    });
    let local = ZONE.find(text).map(|zone| &text[..zone.start()]);
    local.is_some_and(|local| humantime::parse_rfc3339(&format!("{local}Z")).is_ok())
}

/// As lenient as JavaScript's `atob`, which the TypeScript SDK checks with.
fn is_base64(text: &str) -> bool {
    let is_allowed = |byte: u8| {
        byte.is_ascii_alphanumeric() || byte.is_ascii_whitespace() || b"+/".contains(&byte)
    };
    text.trim_ascii_end()
        .trim_end_matches('=')
        .bytes()
        .all(is_allowed)
}
