//! The TypeScript 1 SDK compiles every `outputSchema` as it lists, and one that does not compile
//! loses the whole list. These are the mistakes that make its validator (Ajv) throw.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::keywords::TYPES;
use crate::catalog::findings::quoted;

/// Bounds the work of checking one. A schema with a longer pattern is dropped unchecked.
const MAX_PATTERN_BYTES: usize = 2048;

const SUBSCHEMA_KEYWORDS: [&str; 9] = [
    "items",
    "additionalProperties",
    "additionalItems",
    "propertyNames",
    "contains",
    "not",
    "if",
    "then",
    "else",
];

/// Why a schema would not compile.
pub fn flaw(schema: &str) -> Option<String> {
    match serde_json::from_str(schema) {
        Ok(root) => flaw_in(&root, &Targets::of(&root)),
        Err(_) => Some("a number out of range".to_owned()),
    }
}

fn flaw_in(schema: &Value, targets: &Targets<'_>) -> Option<String> {
    if schema.is_null() {
        return Some("null in the place of a schema".to_owned());
    }
    let inner = |schema| flaw_in(schema, targets);
    let mut members = schema.as_object()?.iter();
    members.find_map(|(keyword, value)| match (keyword.as_str(), value) {
        _ if !is_valid(keyword, value, schema, targets) => {
            let text = value.as_str().map_or(value.to_string(), str::to_owned);
            Some(format!("a bad `{keyword}`: {}", quoted(&text)))
        }
        (
            "properties" | "patternProperties" | "dependencies" | "$defs" | "definitions",
            Value::Object(map),
        ) => map.values().find_map(inner),
        ("allOf" | "anyOf" | "oneOf" | "items", Value::Array(list)) => list.iter().find_map(inner),
        (keyword, _) if SUBSCHEMA_KEYWORDS.contains(&keyword) => inner(value),
        _ => None,
    })
}

fn is_valid(keyword: &str, value: &Value, schema: &Value, targets: &Targets<'_>) -> bool {
    let is_type = |value: &Value| value.as_str().is_some_and(|name| TYPES.contains(&name));
    let is_schema = value.is_object() || value.is_boolean();
    match keyword {
        "id" => false,
        "type" => match value {
            Value::Array(types) => types.iter().all(is_type),
            one => is_type(one),
        },
        "nullable" => value.is_boolean() && schema.get("type").is_some(),
        "$ref" => value.as_str().is_some_and(|target| targets.has(target)),
        "pattern" => value.as_str().is_some_and(is_javascript_pattern),
        "patternProperties" => value
            .as_object()
            .is_some_and(|map| map.keys().all(|key| is_javascript_pattern(key))),
        "enum" => value.as_array().is_some_and(|values| !values.is_empty()),
        "required" | "allOf" | "anyOf" | "oneOf" => value.is_array(),
        "properties" | "dependencies" => value.is_object(),
        "items" => is_schema || value.is_array(),
        _ if SUBSCHEMA_KEYWORDS.contains(&keyword) => is_schema,
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf"
        | "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties"
        | "maxProperties" => value.is_number(),
        "format" | "$id" => value.is_string(),
        "uniqueItems" => value.is_boolean(),
        _ => true,
    }
}

/// The places in a schema that a `$ref` can lead to. Clients fetch no other schema.
struct Targets<'a> {
    root: &'a Value,
    /// By the keyword, `$id` or `$anchor`, and its value.
    anchors: HashMap<(&'a str, &'a str), &'a Value>,
}

impl<'a> Targets<'a> {
    fn of(root: &'a Value) -> Self {
        let (mut anchors, mut unvisited) = (HashMap::new(), vec![root]);
        while let Some(value) = unvisited.pop() {
            let keys =
                ["$id", "$anchor"].map(|keyword| Some((keyword, value.get(keyword)?.as_str()?)));
            anchors.extend(keys.into_iter().flatten().map(|key| (key, value)));
            unvisited.extend(value.as_object().into_iter().flat_map(|map| map.values()));
            unvisited.extend(value.as_array().into_iter().flatten());
        }
        Self { root, anchors }
    }

    fn has(&self, target: &str) -> bool {
        let (base, fragment) = target.split_once('#').unwrap_or((target, ""));
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let document = match base {
            "" => Some(self.root),
            id => self.anchors.get(&("$id", id)).copied(),
        };
        document.is_some_and(|document| {
            let keys = [("$anchor", &*fragment), ("$id", target)];
            document.pointer(&fragment).is_some()
                || keys.iter().any(|key| self.anchors.contains_key(key))
        })
    }
}

fn is_javascript_pattern(pattern: &str) -> bool {
    pattern.len() <= MAX_PATTERN_BYTES && regress::Regex::with_flags(pattern, "u").is_ok()
}
