//! The keywords of JSON Schema 2020-12: which hold schemas, and what values its meta-schema allows.

use std::collections::HashSet;

use serde_json::{Map, Value};

pub type Schema = Map<String, Value>;

pub const TYPES: [&str; 7] = [
    "object", "array", "string", "number", "integer", "boolean", "null",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    One,
    List,
    Named,
}

pub fn holds(keyword: &str) -> Option<Holds> {
    match keyword {
        "items"
        | "additionalItems"
        | "unevaluatedItems"
        | "contains"
        | "additionalProperties"
        | "unevaluatedProperties"
        | "propertyNames"
        | "not"
        | "if"
        | "then"
        | "else" => Some(Holds::One),
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => Some(Holds::List),
        "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
            Some(Holds::Named)
        }
        _ => None,
    }
}

pub fn is_schema(value: &Value) -> bool {
    value.is_object() || value.is_boolean()
}

/// Does not look inside the schemas that the value holds. An unknown keyword may have any value.
pub fn is_valid(keyword: &str, value: &Value) -> bool {
    let is_type = |value: &Value| value.as_str().is_some_and(|name| TYPES.contains(&name));
    match (holds(keyword), value) {
        (Some(Holds::One), _) => return is_schema(value),
        (Some(Holds::List), Value::Array(list)) => {
            return !list.is_empty() && list.iter().all(is_schema);
        }
        (Some(Holds::Named), Value::Object(named)) => return named.values().all(is_schema),
        (Some(_), _) => return false,
        (None, _) => {}
    }
    match keyword {
        "type" => is_type(value) || (value[0].is_string() && is_set_of(value, is_type)),
        "required" => is_set_of(value, Value::is_string),
        "enum" | "examples" => value.is_array(),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
        "multipleOf" => value.as_f64().is_some_and(|number| number > 0.0),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minContains" | "maxContains"
        | "minProperties" | "maxProperties" => value
            .as_f64()
            .is_some_and(|number| number >= 0.0 && number.fract() == 0.0),
        "title" | "description" | "format" | "pattern" | "$ref" | "$schema" | "$comment" => {
            value.is_string()
        }
        "$id" => value
            .as_str()
            .is_some_and(|id| !id.trim_end_matches('#').contains('#')),
        "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => value.is_boolean(),
        "dependencies" | "dependentRequired" => value.is_object(),
        _ => true,
    }
}

fn is_set_of(value: &Value, fits: impl Fn(&Value) -> bool) -> bool {
    let mut seen = HashSet::new();
    let items = value.as_array();
    items.is_some_and(|items| items.iter().all(|item| fits(item) && seen.insert(item)))
}

/// The first thing that `test` finds in a schema or below it, with the path to it.
pub fn find<T>(schema: &Schema, test: &impl Fn(&Schema) -> Option<T>) -> Option<(String, T)> {
    let below = |step: &dyn std::fmt::Display, inner: &Value| {
        let (path, found) = find(inner.as_object()?, test)?;
        Some((format!("/{step}{path}"), found))
    };
    let here = test(schema).map(|found| (String::new(), found));
    here.or_else(|| {
        schema.iter().find_map(|(keyword, value)| {
            let (path, found) = match (holds(keyword)?, value) {
                (Holds::Named, Value::Object(named)) => {
                    named.iter().find_map(|(name, inner)| below(name, inner))
                }
                (_, Value::Array(list)) => {
                    (0..).zip(list).find_map(|(at, inner)| below(&at, inner))
                }
                _ => find(value.as_object()?, test),
            }?;
            Some((format!("/{keyword}{path}"), found))
        })
    })
}

/// Changes a schema, and then each one below it.
pub fn for_each(schema: &mut Schema, change: &mut impl FnMut(&mut Schema)) {
    change(schema);
    for (keyword, value) in schema {
        let inner: Vec<&mut Value> = match (holds(keyword), value) {
            (None, _) => continue,
            (Some(Holds::Named), Value::Object(named)) => named.values_mut().collect(),
            (_, Value::Array(list)) => list.iter_mut().collect(),
            (_, one) => vec![one],
        };
        for inner in inner.into_iter().filter_map(Value::as_object_mut) {
            for_each(inner, change);
        }
    }
}

/// The names in a schema's `required`.
pub fn required(schema: &Schema) -> impl Iterator<Item = &str> {
    let names = schema.get("required").and_then(Value::as_array);
    names.into_iter().flatten().filter_map(Value::as_str)
}

pub fn properties(schema: &Schema) -> impl Iterator<Item = (&String, &Value)> {
    let properties = schema.get("properties").and_then(Value::as_object);
    properties.into_iter().flatten()
}
