//! Makes a definition acceptable to hosts, which reject a whole list for one bad item.

mod output_schema;
mod results;
mod rules;
mod shape;
mod text;

pub use results::result_faults;

use super::Kind;
use super::findings::quoted;
use crate::wire::{Json, Splice, compact};
use shape::described;

const ANY_ARGUMENTS: &str = r#"{"type":"object"}"#;

#[derive(Default)]
pub struct Repair {
    /// The new text, if any byte had to change.
    pub text: Option<String>,
    pub flaws: Vec<String>,
}

/// Repairs what can be without changing how the item is used, or says why it must be withheld.
pub fn repair(kind: Kind, definition: Json<'_>) -> Result<Repair, String> {
    let mut flaws = Vec::new();
    let too_deep = || format!("it is nested more than {} levels deep", text::MAX_DEPTH);
    let parsable = text::parsable(definition.raw()).ok_or_else(too_deep)?;
    let mut parsed = definition;
    if parsable != definition.raw() {
        flaws.push("it holds half of a surrogate pair".to_owned());
        parsed = Json::parse(&parsable).ok_or("it is not JSON")?;
    }
    let shape = rules::definition(kind);
    if let Some(flaw) = shape.flaw(parsed, "") {
        return Err(flaw);
    }
    // Parsers disagree on which of two counts, so one of them could pass as another server's name.
    for key in ["name", kind.identity()] {
        if parsed.members().filter(|(own, _)| own.is(key)).count() > 1 {
            return Err(format!("it has `{key}` twice"));
        }
    }
    let mut splice = Splice::new(parsed.raw());
    shape.prune(parsed, "", &mut splice, &mut flaws);
    if kind == Kind::Tools {
        repair_input(parsed, &mut splice, &mut flaws)?;
        repair_output(parsed, &mut splice, &mut flaws);
    } else if !parsed.get("name").is_some_and(Json::is_string)
        && let Some(uri) = parsed.get(kind.identity())
    {
        splice.set(parsed, "name", uri.raw());
        flaws.push("it has no `name`".to_owned());
    }
    let repaired = (!flaws.is_empty()).then(|| splice.finish());
    let one_line = compact(repaired.as_deref().unwrap_or(definition.raw()));
    let text = (one_line != definition.raw()).then(|| one_line.into_owned());
    Ok(Repair { text, flaws })
}

fn repair_input(
    tool: Json<'_>,
    splice: &mut Splice<'_>,
    flaws: &mut Vec<String>,
) -> Result<(), String> {
    // PHP writes an empty object as `[]`.
    let is_empty_schema = |schema: &Json<'_>| matches!(schema.raw(), "null" | "true" | "[]");
    let Some(schema) = tool
        .get("inputSchema")
        .filter(|schema| !is_empty_schema(schema))
    else {
        splice.set(tool, "inputSchema", ANY_ARGUMENTS);
        flaws.push("`inputSchema` is missing".to_owned());
        return Ok(());
    };
    if !schema.is_object() {
        let found = described(schema);
        return Err(format!("`inputSchema` is {found}, not an object"));
    }
    match schema.get("type") {
        Some(of_type) if of_type.is("object") => {}
        Some(of_type) if !of_type.is_null() && !of_type.items().any(|one| one.is("object")) => {
            return Err(format!(
                "`inputSchema.type` is {}, but arguments are always an object",
                described(of_type)
            ));
        }
        _ => {
            splice.set(schema, "type", r#""object""#);
            flaws.push(r#"`inputSchema` lacks "type": "object""#.to_owned());
        }
    }
    repair_root(schema, "inputSchema", splice, flaws);
    Ok(())
}

/// A tool works as well without an `outputSchema`, so a broken one is dropped.
fn repair_output(tool: Json<'_>, splice: &mut Splice<'_>, flaws: &mut Vec<String>) {
    let Some(schema) = tool.get("outputSchema").filter(|schema| schema.is_object()) else {
        return;
    };
    match output_schema::flaw(schema.raw()) {
        None => repair_root(schema, "outputSchema", splice, flaws),
        Some(flaw) => {
            splice.remove_if(tool, |key| key == "outputSchema");
            flaws.push(format!("`outputSchema` has {flaw}"));
        }
    }
}

fn repair_root(schema: Json<'_>, path: &str, splice: &mut Splice<'_>, flaws: &mut Vec<String>) {
    rules::SCHEMA_ROOT.prune(schema, path, splice, flaws);
    let properties = schema.get("properties").into_iter().flat_map(Json::members);
    for (name, property) in properties.filter(|(_, property)| !property.is_object()) {
        let is_false = property.raw() == "false";
        splice.replace(property, if is_false { r#"{"not":{}}"# } else { "{}" });
        let name = quoted(&name.as_str().unwrap_or_default());
        flaws.push(format!(
            "property {name} of `{path}` is {}, not an object",
            described(property)
        ));
    }
}
