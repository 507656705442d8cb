//! What models' APIs refuse in an `inputSchema`. Every request carries every tool, so one such
//! schema fails the whole chat, with an error that often gives only the tool's number.

use serde_json::Value;

use super::keywords::{self, Schema};
use crate::catalog::findings::quoted;
use crate::protocol::Diagnosis;

/// Bounds the memory for a parsed schema. A larger one would fill a model's context anyway.
const MAX_SCHEMA_BYTES: usize = 1 << 20;
const MAX_PROPERTY_NAME: usize = 64;

pub const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// Only OpenAI's API refuses these at the root.
pub const OTHER_ROOT_KEYWORDS: [&str; 2] = ["enum", "not"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ApiRule {
    RootCombinator,
    RootKeyword,
    Invalid,
    RequiredFlag,
    Tuple,
    PropertyName,
    NoItems,
    NoProperties,
    UndefinedRequired,
}

/// None for a schema that is too large to check. serde_json bounds its depth.
pub fn parse(schema: &str) -> Option<Schema> {
    serde_json::from_str(Some(schema).filter(|text| text.len() <= MAX_SCHEMA_BYTES)?).ok()
}

/// Each rule that a schema breaks, with the first place where it does.
pub fn broken_by(root: &Schema) -> impl Iterator<Item = (ApiRule, String)> {
    let rules = ApiRule::ALL.into_iter();
    rules.filter_map(|rule| Some((rule, rule.check(root)?)))
}

impl ApiRule {
    const ALL: [Self; 9] = [
        Self::RootCombinator,
        Self::RootKeyword,
        Self::Invalid,
        Self::RequiredFlag,
        Self::Tuple,
        Self::PropertyName,
        Self::NoItems,
        Self::NoProperties,
        Self::UndefinedRequired,
    ];

    fn check(self, root: &Schema) -> Option<String> {
        let at_root = |keywords: &[&str]| {
            let keyword = keywords.iter().find(|key| root.contains_key(**key))?;
            Some(format!("`{keyword}` at the root"))
        };
        let anywhere = |test: fn(&Schema) -> Option<String>| {
            let (path, found) = keywords::find(root, &test)?;
            Some(match path.as_str() {
                "" => found,
                path => format!("{found} at {}", quoted(path)),
            })
        };
        match self {
            Self::RootCombinator => at_root(&COMBINATORS),
            Self::RootKeyword => at_root(&OTHER_ROOT_KEYWORDS),
            Self::Invalid => anywhere(invalid_keyword),
            Self::RequiredFlag => anywhere(|schema| {
                let flag = schema.get("required")?.as_bool()?;
                Some(format!("\"required\": {flag}"))
            }),
            Self::Tuple => anywhere(|schema| {
                let is_tuple = schema.get("items")?.is_array();
                is_tuple.then(|| "a list as `items`".to_owned())
            }),
            Self::PropertyName => {
                let (name, _) = keywords::properties(root).find(|(name, _)| !is_plain(name))?;
                Some(format!("a property named {}", quoted(name)))
            }
            Self::NoItems => {
                anywhere(|schema| lacks_items(schema).then(|| "no `items`".to_owned()))
            }
            // Deeper down, such an object is the usual way to take any keys, and is accepted.
            Self::NoProperties => {
                (!root.contains_key("properties")).then(|| "no `properties`".to_owned())
            }
            Self::UndefinedRequired => anywhere(|schema| {
                let name = undefined_required(schema).next()?;
                Some(format!("no property for the required {}", quoted(name)))
            }),
        }
    }

    pub fn diagnosis(self) -> Diagnosis {
        let (code, who, what, fix) = match self {
            Self::RootCombinator => (
                "schema-root-combinator",
                "Anthropic's and OpenAI's APIs refuse",
                "oneOf, anyOf or allOf at its root",
                "list the arguments under `properties`",
            ),
            Self::RootKeyword => (
                "schema-root-keyword",
                "OpenAI's API refuses",
                "`enum` or `not` at its root",
                "remove it",
            ),
            Self::Invalid => (
                "schema-invalid",
                "Anthropic's and OpenAI's APIs and VS Code can refuse",
                "a keyword that is invalid in JSON Schema 2020-12",
                "correct it",
            ),
            Self::RequiredFlag => (
                "schema-required-flag",
                "Codex and VS Code drop the tool, and Anthropic's API refuses",
                "true or false as `required`",
                "list the name in the `required` of the object around it",
            ),
            Self::Tuple => (
                "schema-tuple",
                "Anthropic's API refuses",
                "a tuple in the form of draft-07",
                "use `prefixItems`",
            ),
            Self::PropertyName => (
                "schema-property-name",
                "Anthropic's API refuses",
                "an argument whose name is not 1 to 64 of A-Z, a-z, 0-9, `_`, `.` and `-`",
                "rename it",
            ),
            Self::NoItems => (
                "schema-no-items",
                "OpenAI's and Gemini's APIs and VS Code refuse",
                "an array with no `items`",
                "add `items`",
            ),
            Self::NoProperties => (
                "schema-no-properties",
                "OpenAI's API refuses",
                "no `properties`",
                "add \"properties\": {}",
            ),
            Self::UndefinedRequired => (
                "schema-undefined-required",
                "Gemini's API refuses",
                "a `required` name that is no property",
                "define the property",
            ),
        };
        let cause = format!("{who} every request while a tool's schema has {what}");
        let hint = format!(
            "some hosts make up for it. If chats fail, give the entry \"expose\": \"search\", which keeps its tools usable, or list these in its \"disabledTools\". The server's author should {fix}"
        );
        Diagnosis::new(code, cause, hint)
    }
}

/// Leaves out the two mistakes that have a rule of their own.
fn invalid_keyword(schema: &Schema) -> Option<String> {
    let (keyword, _) = schema.iter().find(|(keyword, value)| {
        let has_rule = matches!(
            (keyword.as_str(), value),
            ("required", Value::Bool(_)) | ("items", Value::Array(_))
        );
        !has_rule && !keywords::is_valid(keyword, value)
    })?;
    Some(format!("a bad `{keyword}`"))
}

fn is_plain(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    (1..=MAX_PROPERTY_NAME).contains(&name.len()) && name.bytes().all(is_allowed)
}

fn has_type(schema: &Schema, name: &str) -> bool {
    match schema.get("type") {
        Some(Value::Array(types)) => types.iter().any(|one| one == name),
        one => one.is_some_and(|one| one == name),
    }
}

pub fn lacks_items(schema: &Schema) -> bool {
    has_type(schema, "array") && !schema.contains_key("items")
}

/// A bare `{"required": […]}`, as in a branch of `anyOf`, speaks of the object around it.
pub fn undefined_required(schema: &Schema) -> impl Iterator<Item = &str> {
    let is_object = has_type(schema, "object");
    let properties = schema.get("properties").unwrap_or(&Value::Null);
    keywords::required(schema).filter(move |name| is_object && properties.get(name).is_none())
}
