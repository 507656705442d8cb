//! The TypeScript 1 SDK compiles every `outputSchema` as it lists, and one that does not compile
//! loses the whole list. These are the mistakes that make its validator (Ajv) throw.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::catalog::findings::quoted;

const TYPES: [&str; 7] = [
    "object", "array", "string", "number", "integer", "boolean", "null",
];

/// Why a schema would not compile.
pub fn flaw(schema: &str) -> Option<String> {
    match serde_json::from_str(schema) {
        Ok(root) => flaw_in(&root, &root),
        Err(_) => Some("a number out of range".to_owned()),
    }
}

fn flaw_in(schema: &Value, root: &Value) -> Option<String> {
    if schema.is_null() {
        return Some("null in the place of a schema".to_owned());
    }
    schema.as_object()?.iter().find_map(|(keyword, value)| {
        if !is_sound(keyword, value, schema, root) {
            let value = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            return Some(format!("a bad `{keyword}`: {}", quoted(&value)));
        }
        subschemas(keyword, value)
            .into_iter()
            .find_map(|schema| flaw_in(schema, root))
    })
}

fn is_sound(keyword: &str, value: &Value, schema: &Value, root: &Value) -> bool {
    let is_type = |value: &Value| value.as_str().is_some_and(|name| TYPES.contains(&name));
    let is_schema = value.is_object() || value.is_boolean();
    match keyword {
        "id" => false,
        "type" => {
            is_type(value)
                || value
                    .as_array()
                    .is_some_and(|types| types.iter().all(is_type))
        }
        "nullable" => value.is_boolean() && schema.get("type").is_some(),
        "$ref" => value.as_str().is_some_and(|target| resolves(target, root)),
        "pattern" => value.as_str().is_some_and(is_javascript_pattern),
        "patternProperties" => value
            .as_object()
            .is_some_and(|map| map.keys().all(|key| is_javascript_pattern(key))),
        "enum" => value.as_array().is_some_and(|values| !values.is_empty()),
        "required" | "allOf" | "anyOf" | "oneOf" => value.is_array(),
        "properties" | "dependencies" => value.is_object(),
        "items" => is_schema || value.is_array(),
        "additionalProperties"
        | "additionalItems"
        | "propertyNames"
        | "contains"
        | "not"
        | "if"
        | "then"
        | "else" => is_schema,
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf"
        | "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties"
        | "maxProperties" => value.is_number(),
        "format" | "$id" => value.is_string(),
        "uniqueItems" => value.is_boolean(),
        _ => true,
    }
}

fn subschemas<'a>(keyword: &str, value: &'a Value) -> Vec<&'a Value> {
    match (keyword, value) {
        (
            "properties" | "patternProperties" | "dependencies" | "$defs" | "definitions",
            Value::Object(map),
        ) => map.values().collect(),
        ("allOf" | "anyOf" | "oneOf" | "items", Value::Array(list)) => list.iter().collect(),
        (
            "items"
            | "additionalProperties"
            | "additionalItems"
            | "propertyNames"
            | "contains"
            | "not"
            | "if"
            | "then"
            | "else",
            _,
        ) => vec![value],
        _ => Vec::new(),
    }
}

/// Clients fetch no schema, so a reference has to lead to a place in this one.
fn resolves(target: &str, root: &Value) -> bool {
    let (base, fragment) = target.split_once('#').unwrap_or((target, ""));
    let document = if base.is_empty() {
        Some(root)
    } else {
        marked(root, "$id", base)
    };
    let fragment = percent_decode_str(fragment).decode_utf8_lossy();
    document.is_some_and(|document| {
        let anchored =
            || marked(document, "$anchor", &fragment).or_else(|| marked(document, "$id", target));
        document.pointer(&fragment).or_else(anchored).is_some()
    })
}

fn marked<'a>(value: &'a Value, keyword: &str, mark: &str) -> Option<&'a Value> {
    match value {
        Value::Object(_) if value[keyword] == mark => Some(value),
        Value::Object(map) => map.values().find_map(|value| marked(value, keyword, mark)),
        Value::Array(list) => list.iter().find_map(|value| marked(value, keyword, mark)),
        _ => None,
    }
}

/// Catches what other languages' patterns have and JavaScript's Unicode mode refuses.
fn is_javascript_pattern(pattern: &str) -> bool {
    let (mut rest, mut in_class, mut open_groups) = (pattern, false, 0_usize);
    // Whether what came last can take a quantifier.
    let mut repeatable = false;
    while let Some(first) = rest.chars().next() {
        rest = &rest[first.len_utf8()..];
        let after = match first {
            '\\' => after_escape(rest, in_class),
            ']' if in_class => {
                in_class = false;
                Some(rest)
            }
            _ if in_class => Some(rest),
            '[' => {
                in_class = true;
                Some(rest)
            }
            '(' => {
                open_groups += 1;
                let mut kinds = ["?:", "?=", "?!", "?<=", "?<!", "?<"].iter();
                Some(
                    kinds
                        .find_map(|kind| rest.strip_prefix(kind))
                        .unwrap_or(rest),
                )
            }
            ')' if open_groups > 0 => {
                open_groups -= 1;
                Some(rest)
            }
            '*' | '+' | '?' if repeatable => Some(rest.strip_prefix('?').unwrap_or(rest)),
            '{' if repeatable => after_count(rest),
            ')' | ']' | '{' | '}' | '*' | '+' | '?' => None,
            _ => Some(rest),
        };
        let Some(after) = after else { return false };
        rest = after;
        repeatable = !"(|^$*+?{".contains(first);
    }
    !in_class && open_groups == 0
}

fn after_escape(rest: &str, in_class: bool) -> Option<&str> {
    let escaped = rest.chars().next()?;
    let rest = &rest[escaped.len_utf8()..];
    match escaped {
        'p' | 'P' | 'u' if rest.starts_with('{') => Some(rest.split_once('}')?.1),
        '-' => in_class.then_some(rest),
        // A range cannot begin at a class such as `\w`.
        'd' | 'D' | 's' | 'S' | 'w' | 'W' if in_class && rest.starts_with('-') => {
            rest.starts_with("-]").then_some(rest)
        }
        _ => (escaped.is_ascii_digit() || r"^$\.*+?()[]{}|/bBcdDfknrsStuvwWx".contains(escaped))
            .then_some(rest),
    }
}

fn after_count(rest: &str) -> Option<&str> {
    let (count, rest) = rest.split_once('}')?;
    let (least, most) = count.split_once(',').unwrap_or((count, ""));
    let least: u64 = least.parse().ok()?;
    let is_sound = most.is_empty() || most.parse().is_ok_and(|most: u64| least <= most);
    is_sound.then(|| rest.strip_prefix('?').unwrap_or(rest))
}
