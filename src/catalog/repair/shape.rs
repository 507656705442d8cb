//! A small language for what the official SDKs demand of a JSON value.

use std::sync::LazyLock;

use regex::Regex;

use self::Field::{Optional, Required};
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

#[derive(Clone, Copy)]
pub enum Field {
    Required(&'static str, Shape),
    Optional(&'static str, Shape),
}

/// The changes to one text, and the flaws that call for them.
pub struct Repairs<'a> {
    pub splice: Splice<'a>,
    pub flaws: Vec<String>,
}

impl<'a> Repairs<'a> {
    pub fn of(value: Json<'a>) -> Self {
        let (splice, flaws) = (Splice::new(value.raw()), Vec::new());
        Self { splice, flaws }
    }

    pub fn set(&mut self, object: Json<'_>, key: &str, value: &'a str, flaw: &str) {
        self.splice.set(object, key, value);
        self.flaws.push(flaw.to_owned());
    }

    /// Removes the bad optional members of a value that has no `flaw`.
    pub fn prune(&mut self, shape: Shape, value: Json<'_>, path: &str) {
        if let Shape::List(shape @ Shape::Record(_)) = shape {
            let path = format!("{path}[]");
            for item in value.items() {
                self.prune(*shape, item, &path);
            }
        } else if let Shape::Record(groups) = shape {
            for (key, member) in value.members() {
                let known = fields(groups).find_map(|field| {
                    let (Required(name, shape) | Optional(name, shape)) = field;
                    key.is(name).then(|| (shape, inside(path, name)))
                });
                let Some((shape, path)) = known else { continue };
                if let Some(flaw) = shape.flaw(member, &path) {
                    self.splice.remove_member(key, member);
                    self.flaws.push(flaw);
                } else {
                    self.prune(shape, member, &path);
                }
            }
        }
    }
}

impl Shape {
    /// Why a value is invalid, even with its bad optional members removed.
    pub fn flaw(self, value: Json<'_>, path: &str) -> Option<String> {
        let number = || value.raw().parse::<f64>();
        let fits = match self {
            Self::Text => value.is_string(),
            Self::Flag => matches!(value.raw(), "true" | "false"),
            Self::Integer => number().is_ok_and(|number| number.fract() == 0.0),
            Self::Fraction => number().is_ok_and(|number| (0.0..=1.0).contains(&number)),
            Self::Timestamp => value.as_str().is_some_and(|text| is_timestamp(&text)),
            Self::Base64 => value.as_str().is_some_and(|text| is_base64(&text)),
            Self::OneOf(words) => words.iter().any(|word| value.is(word)),
            Self::List(shape) if value.is_array() => {
                let path = format!("{path}[]");
                return value.items().find_map(|item| shape.flaw(item, &path));
            }
            Self::Record(groups) if value.is_object() => {
                return fields(groups).find_map(|field| match field {
                    Optional(..) => None,
                    Required(name, shape) => match value.get(name) {
                        Some(member) => shape.flaw(member, &inside(path, name)),
                        None => Some(format!("`{}` is missing", inside(path, name))),
                    },
                });
            }
            Self::Object => value.is_object(),
            Self::List(_) | Self::Record(_) => false,
        };
        (!fits).then(|| format!("`{path}` is {}, not {}", described(value), self.wanted()))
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

fn fields(groups: &'static [&'static [Field]]) -> impl Iterator<Item = Field> {
    groups.iter().copied().flatten().copied()
}

fn inside(path: &str, name: &str) -> String {
    let dot = if path.is_empty() { "" } else { "." };
    format!("{path}{dot}{name}")
}

pub fn described(value: Json<'_>) -> String {
    match value.as_str() {
        Some(text) => quoted(&text),
        None if value.is_object() => "an object".to_owned(),
        None if value.is_array() => "an array".to_owned(),
        None => value.raw().chars().take(24).collect(),
    }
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
    let unpadded = text.trim_ascii_end().trim_end_matches('=');
    unpadded.bytes().all(is_allowed)
}
