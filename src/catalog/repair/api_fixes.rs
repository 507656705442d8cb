//! Rewrites an `inputSchema` so that it breaks no [`ApiRule`](super::ApiRule), but for the names
//! of its arguments, which the server needs as they are. The result may allow more than the
//! original did: the server still checks its arguments.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::api_rules::{COMBINATORS, OTHER_ROOT_KEYWORDS, lacks_items, undefined_required};
use super::keywords::{self, Holds, Schema, for_each};

pub fn apply(root: &mut Schema) {
    for_each(root, &mut |schema| {
        update_old_drafts(schema);
        remove_invalid(schema);
    });
    root.entry("properties").or_insert(json!({}));
    for keyword in ["$ref"].into_iter().chain(COMBINATORS) {
        flatten(root, keyword);
    }
    root.retain(|keyword, _| !OTHER_ROOT_KEYWORDS.contains(&keyword.as_str()));
    for_each(root, &mut add_missing);
    remove_dangling_references(root);
}

fn update_old_drafts(schema: &mut Schema) {
    let flagged = keywords::properties(schema).filter(|(_, inner)| inner["required"] == true);
    let flagged = flagged.map(|(name, _)| name.clone()).collect();
    require(schema, flagged);
    for (flag, bound) in [
        ("exclusiveMinimum", "minimum"),
        ("exclusiveMaximum", "maximum"),
    ] {
        if schema.get(flag) == Some(&Value::Bool(true))
            && let Some(bound) = schema.shift_remove(bound)
        {
            schema.insert(flag.to_owned(), bound);
        }
    }
    if let Some(items) = schema.get_mut("items").filter(|items| items.is_array()) {
        let tuple = std::mem::replace(items, json!({}));
        schema.shift_remove("additionalItems");
        schema.insert("prefixItems".to_owned(), tuple);
    }
}

/// Adds to `required`, and drops from it what is repeated or no name.
fn require(schema: &mut Schema, more: Vec<String>) {
    let names = keywords::required(schema).map(str::to_owned);
    let names: IndexSet<_> = names.chain(more).collect();
    if !names.is_empty() {
        schema.insert("required".to_owned(), names.into_iter().collect());
    }
}

fn remove_invalid(schema: &mut Schema) {
    schema.retain(|keyword, value| {
        let inner: Vec<&mut Value> = match (keywords::holds(keyword), &mut *value) {
            (Some(Holds::Named), Value::Object(named)) => named.values_mut().collect(),
            (Some(Holds::List), Value::Array(list)) => list.iter_mut().collect(),
            _ => Vec::new(),
        };
        for inner in inner.into_iter().filter(|one| !keywords::is_schema(one)) {
            *inner = json!({});
        }
        keywords::is_valid(keyword, value)
    });
}

/// Replaces a keyword of the root by the properties of its branches, and what they all require.
fn flatten(root: &mut Schema, keyword: &str) {
    let Some(value) = root.shift_remove(keyword) else {
        return;
    };
    let removed = Schema::from_iter([(keyword.to_owned(), value)]);
    let mut properties = root["properties"].as_object().cloned().unwrap_or_default();
    let certain = parts(root, &removed, &["allOf"]);
    for (name, form) in certain.iter().flat_map(|part| keywords::properties(part)) {
        match properties.get_mut(name) {
            Some(known) => combine(known, form),
            None => drop(properties.insert(name.clone(), form.clone())),
        }
    }
    let mut alternatives = IndexMap::<&String, IndexSet<&Value>>::new();
    for (name, form) in parts(root, &removed, &COMBINATORS)
        .into_iter()
        .flat_map(keywords::properties)
    {
        alternatives.entry(name).or_default().insert(form);
    }
    for (name, forms) in alternatives {
        properties.entry(name).or_insert(match forms.len() {
            1 => forms[0].clone(),
            _ => json!({"anyOf": Vec::from_iter(forms)}),
        });
    }
    let required = match keyword {
        "allOf" | "$ref" => Vec::from_iter(
            certain
                .into_iter()
                .flat_map(keywords::required)
                .map(str::to_owned),
        ),
        _ => required_by_each(root, &removed),
    };
    root["properties"] = properties.into();
    require(root, required);
    keep_if_referenced(root, removed, keyword);
}

/// `start`, and all that it leads to through `$ref` and these combinators.
fn parts<'a>(root: &'a Schema, start: &'a Schema, combinators: &[&str]) -> Vec<&'a Schema> {
    let mut parts = IndexMap::from([(std::ptr::from_ref(start), start)]);
    let mut next = 0;
    while let Some((_, &part)) = parts.get_index(next) {
        let inner = branches(part, combinators).chain(definition(root, part));
        parts.extend(inner.map(|inner| (std::ptr::from_ref(inner), inner)));
        next += 1;
    }
    parts.into_values().collect()
}

/// Makes `known` ask for what `more` does too. Of two notes, the first stays.
fn combine(known: &mut Value, more: &Value) {
    let (Some(known), Some(more)) = (known.as_object_mut(), more.as_object()) else {
        return;
    };
    let is_note =
        |keyword: &str| matches!(keyword, "title" | "description" | "default" | "examples");
    let conflicts = (more.iter()).any(|(keyword, value)| {
        !is_note(keyword) && known.get(keyword).is_some_and(|own| own != value)
    });
    if !conflicts {
        for (keyword, value) in more {
            known.entry(keyword).or_insert(value.clone());
        }
    } else if let Value::Array(all) = known.entry("allOf").or_insert(json!([])) {
        all.push(more.clone().into());
    }
}

fn branches<'a>(schema: &'a Schema, combinators: &[&str]) -> impl Iterator<Item = &'a Schema> {
    let lists = combinators
        .iter()
        .filter_map(|keyword| schema.get(*keyword));
    let branches = lists.filter_map(Value::as_array).flatten();
    branches.filter_map(Value::as_object)
}

/// What a `$ref` names. Only whole definitions are followed, so that no part is copied twice.
fn definition<'a>(root: &'a Schema, schema: &Schema) -> Option<&'a Schema> {
    let target = schema.get("$ref")?.as_str()?.strip_prefix("#/")?;
    let (keyword @ ("$defs" | "definitions"), name) = target.split_once('/')? else {
        return None;
    };
    let name = percent_decode_str(name).decode_utf8_lossy();
    root.get(keyword)?.get(&*name)?.as_object()
}

fn required_by_each(root: &Schema, removed: &Schema) -> Vec<String> {
    let mut seen = HashSet::new();
    let parts = branches(removed, &COMBINATORS);
    let parts = parts.map(|part| definition(root, part).unwrap_or(part));
    let mut counts = IndexMap::<&str, usize>::new();
    for part in parts.filter(|part| seen.insert(std::ptr::from_ref(*part))) {
        keywords::required(part).for_each(|name| *counts.entry(name).or_default() += 1);
    }
    counts.retain(|_, count| *count == seen.len());
    counts.into_keys().map(str::to_owned).collect()
}

/// zod-to-json-schema writes a repeated part as a `$ref` to its first use, as in `#/anyOf/0/…`.
fn keep_if_referenced(root: &mut Schema, removed: Schema, keyword: &str) {
    let (old, name) = (format!("#/{keyword}/"), format!("root-{keyword}"));
    let rest_of = |schema: &Schema| {
        let rest = schema.get("$ref")?.as_str()?.strip_prefix(&old)?;
        Some(rest.to_owned())
    };
    if keywords::find(root, &rest_of).is_some() {
        root.entry("$defs").or_insert(json!({}))[&name] = removed.into();
        for_each(root, &mut |schema| {
            if let Some(rest) = rest_of(schema) {
                schema["$ref"] = format!("#/$defs/{name}/{keyword}/{rest}").into();
            }
        });
    }
}

fn add_missing(schema: &mut Schema) {
    if lacks_items(schema) {
        schema.insert("items".to_owned(), json!({}));
    }
    for name in Vec::from_iter(undefined_required(schema).map(str::to_owned)) {
        schema.entry("properties").or_insert(json!({}))[name] = json!({});
    }
}

/// The steps before may have moved or removed what a `$ref` points at.
fn remove_dangling_references(root: &mut Schema) {
    let whole = Value::Object(root.clone());
    for_each(root, &mut |schema| {
        let target = schema.get("$ref").and_then(Value::as_str);
        if let Some(target) = target.filter(|target| target.starts_with("#/"))
            && let pointer = percent_decode_str(&target[1..]).decode_utf8_lossy()
            && whole.pointer(&pointer).is_none()
        {
            schema.shift_remove("$ref");
        }
    });
}
