//! Finds and checks the `x-mcp-header` marks in a tool's input schema.

use reqwest::header::HeaderName;
use serde_json::Value;

const MARK: &str = "x-mcp-header";
const MAX_MARKS: usize = 256;
/// Keywords whose value is data, where a mark means nothing.
const DATA: [&str; 4] = ["const", "default", "enum", "examples"];
/// Keywords whose keys are names, not keywords.
const NAMED: [&str; 5] = [
    "properties",
    "patternProperties",
    "dependentSchemas",
    "$defs",
    "definitions",
];

#[derive(Debug)]
pub struct Mark {
    pub header: HeaderName,
    /// The way to the value in a call's arguments.
    pub path: Vec<String>,
}

/// The marks, or why the specification wants the tool left out.
pub fn find(schema: &str) -> Result<Vec<Mark>, &'static str> {
    let mut marks = Vec::new();
    if schema.contains(MARK) {
        // serde_json bounds the depth, and with it our recursion.
        let schema = serde_json::from_str(schema).map_err(|_| "its schema cannot be read")?;
        visit(&schema, Some(&[]), &mut marks)?;
    }
    Ok(marks)
}

/// `path` is None once the way here has passed through anything but `properties`.
fn visit(schema: &Value, path: Option<&[&str]>, marks: &mut Vec<Mark>) -> Result<(), &'static str> {
    for item in schema.as_array().into_iter().flatten() {
        visit(item, None, marks)?;
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            MARK => add(schema, path.unwrap_or_default(), marks)?,
            keyword if DATA.contains(&keyword) => {}
            keyword if NAMED.contains(&keyword) => {
                for (name, inner) in value.as_object().into_iter().flatten() {
                    let path = path.filter(|_| keyword == "properties");
                    let path = path.map(|path| [path, &[name]].concat());
                    visit(inner, path.as_deref(), marks)?;
                }
            }
            _ => visit(value, None, marks)?,
        }
    }
    Ok(())
}

fn add(property: &Value, path: &[&str], marks: &mut Vec<Mark>) -> Result<(), &'static str> {
    let name = property[MARK].as_str().filter(|name| !name.is_empty());
    let header = name.and_then(|name| HeaderName::try_from(format!("mcp-param-{name}")).ok());
    let header = header.ok_or("an x-mcp-header is not a header name")?;
    if path.is_empty() {
        return Err("an x-mcp-header is not on a plain property");
    }
    if !is_primitive(&property["type"]) {
        return Err("an x-mcp-header is on a property that is no string, integer or boolean");
    }
    if marks.iter().any(|mark| mark.header == header) {
        return Err("two properties have the same x-mcp-header");
    }
    if marks.len() == MAX_MARKS {
        return Err("it has too many x-mcp-header properties");
    }
    let path = path.iter().map(ToString::to_string).collect();
    marks.push(Mark { header, path });
    Ok(())
}

/// `["string", "null"]` counts, since a null is sent as no header.
fn is_primitive(kind: &Value) -> bool {
    match kind {
        Value::Array(kinds) => {
            let mut kinds = kinds.iter().filter(|kind| *kind != "null").peekable();
            kinds.peek().is_some() && kinds.all(is_primitive)
        }
        kind => matches!(kind.as_str(), Some("string" | "integer" | "boolean")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of_property(property: Value) -> Result<Vec<Mark>, &'static str> {
        find(&json!({"type": "object", "properties": {"a": property}}).to_string())
    }

    #[test]
    fn a_mark_is_found_through_properties_alone() {
        let marked = json!({"type": ["string", "null"], MARK: "Region"});
        let marks = of_property(json!({"properties": {"b": marked}})).unwrap();
        assert_eq!(marks[0].header, "mcp-param-region");
        assert_eq!(marks[0].path, ["a", "b"]);
        for elsewhere in [
            json!({"items": marked}),
            json!({"anyOf": [marked]}),
            json!({"$defs": {"b": marked}}),
            json!({"if": {"properties": {"b": marked}}}),
        ] {
            assert!(of_property(elsewhere).is_err());
        }
    }

    #[test]
    fn data_and_property_names_are_not_marks() {
        let property = json!({"default": {MARK: 1}, "properties": {MARK: {"type": "string"}}});
        assert!(of_property(property).unwrap().is_empty());
    }
}
