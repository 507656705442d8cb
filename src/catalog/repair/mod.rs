//! Makes a definition acceptable to hosts, which reject a whole list for one bad item.

mod api_fixes;
mod api_rules;
mod keywords;
mod output_schema;
mod results;
mod rules;
mod shape;
mod text;

pub use api_rules::ApiRule;
pub use results::result_faults;

use super::Kind;
use super::findings::quoted;
use crate::wire::{Json, Splice, compact};
use shape::{Repairs, described};

const ANY_OBJECT: &str = r#"{"type":"object","properties":{}}"#;

pub struct Repair {
    /// The new text, if any byte had to change.
    pub text: Option<String>,
    pub flaws: Vec<String>,
}

/// Repairs what can be without changing how the item is used, or says why it must be withheld.
pub fn repair(kind: Kind, definition: Json<'_>) -> Result<Repair, String> {
    let too_deep = || format!("it is nested more than {} levels deep", text::MAX_DEPTH);
    let parsable = text::parsable(definition.raw()).ok_or_else(too_deep)?;
    let mut parsed = definition;
    let has_lone_surrogate = parsable != definition.raw();
    if has_lone_surrogate {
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
    let mut repairs = Repairs::of(parsed);
    if has_lone_surrogate {
        repairs
            .flaws
            .push("it holds half of a surrogate pair".to_owned());
    }
    repairs.prune(shape, parsed, "");
    let mut is_input_repaired = false;
    if kind == Kind::Tools {
        let other_flaws = repairs.flaws.len();
        repair_input(parsed, &mut repairs)?;
        is_input_repaired = repairs.flaws.len() > other_flaws;
        repair_output(parsed, &mut repairs);
    } else if !parsed.get("name").is_some_and(Json::is_string)
        && let Some(uri) = parsed.get(kind.identity())
    {
        repairs.set(parsed, "name", uri.raw(), "it has no `name`");
    }
    let Repairs { splice, mut flaws } = repairs;
    let mut repaired = (!flaws.is_empty()).then(|| splice.finish());
    if let Some(tool) = repaired.as_deref().filter(|_| is_input_repaired) {
        repaired = fit_to_apis(tool, &mut flaws).or(repaired);
    }
    let one_line = compact(repaired.as_deref().unwrap_or(definition.raw()));
    let text = (one_line != definition.raw()).then(|| one_line.into_owned());
    Ok(Repair { text, flaws })
}

/// The rules of models' APIs that a tool breaks, each with the first place where it does.
pub fn broken_api_rules(tool: Json<'_>) -> Vec<(ApiRule, String)> {
    let schema = tool.get("inputSchema");
    let schema = schema.and_then(|schema| api_rules::parse(schema.raw()));
    schema.iter().flat_map(api_rules::broken_by).collect()
}

/// A host would have refused the schema that was sent. Its repair must not fail every chat instead.
fn fit_to_apis(tool: &str, flaws: &mut Vec<String>) -> Option<String> {
    let text = Json::parse(tool)?.get("inputSchema")?;
    let mut schema = api_rules::parse(text.raw())?;
    let mut broken = Vec::from_iter(api_rules::broken_by(&schema));
    broken.retain(|(rule, _)| *rule != ApiRule::PropertyName);
    if broken.is_empty() {
        return None;
    }
    // Nearly always a part of the flaw that was already named.
    broken.retain(|(rule, _)| *rule != ApiRule::NoProperties);
    let flaw = |(_, found)| format!("`inputSchema` has {found}");
    flaws.extend(broken.into_iter().map(flaw));
    api_fixes::apply(&mut schema);
    let mut splice = Splice::new(tool);
    splice.replace(text, serde_json::Value::Object(schema).to_string());
    // The fixes can add a few levels.
    Some(splice.finish()).filter(|fitted| text::parsable(fitted).is_some())
}

fn repair_input(tool: Json<'_>, repairs: &mut Repairs<'_>) -> Result<(), String> {
    // PHP writes an empty object as `[]`.
    let is_empty_schema = |schema: &Json<'_>| matches!(schema.raw(), "null" | "true" | "[]");
    let schema = tool.get("inputSchema");
    let Some(schema) = schema.filter(|schema| !is_empty_schema(schema)) else {
        repairs.set(tool, "inputSchema", ANY_OBJECT, "`inputSchema` is missing");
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
            let flaw = r#"`inputSchema` lacks "type": "object""#;
            repairs.set(schema, "type", r#""object""#, flaw);
        }
    }
    repair_root(schema, "inputSchema", repairs);
    Ok(())
}

/// A tool works as well without an `outputSchema`, so a broken one is dropped.
fn repair_output(tool: Json<'_>, repairs: &mut Repairs<'_>) {
    let Some(schema) = tool.get("outputSchema").filter(|schema| schema.is_object()) else {
        return;
    };
    match output_schema::flaw(schema.raw()) {
        None => repair_root(schema, "outputSchema", repairs),
        Some(flaw) => {
            repairs.splice.remove(tool, &["outputSchema"]);
            repairs.flaws.push(format!("`outputSchema` has {flaw}"));
        }
    }
}

fn repair_root(schema: Json<'_>, path: &str, repairs: &mut Repairs<'_>) {
    repairs.prune(rules::SCHEMA_ROOT, schema, path);
    let properties = schema.get("properties").into_iter().flat_map(Json::members);
    for (name, property) in properties.filter(|(_, property)| !property.is_object()) {
        let is_false = property.raw() == "false";
        let as_object = if is_false { r#"{"not":{}}"# } else { "{}" };
        repairs.splice.replace(property, as_object);
        let name = quoted(&name.as_str().unwrap_or_default());
        let found = described(property);
        let flaw = format!("property {name} of `{path}` is {found}, not an object");
        repairs.flaws.push(flaw);
    }
}
