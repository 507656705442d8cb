//! Reading and editing JSON text agrees with doing the same to serde_json's tree.

use serde_json::Value;

use crate::wire::{Json, Splice, compact};

/// The first byte picks the edits, and the rest is the JSON.
pub fn check(bytes: &[u8]) {
    let Some((&choices, rest)) = bytes.split_first() else {
        return;
    };
    let text = str::from_utf8(rest).unwrap_or_default();
    let Some(json) = Json::parse(text) else {
        return;
    };
    assert!(json.members().all(|(key, _)| key.as_str().is_some()));
    let Ok(mut value) = serde_json::from_str::<Value>(text) else {
        return;
    };
    assert_eq!(tree(json), value);
    assert_eq!(parsed(&compact(text)), value);
    assert_eq!(Splice::new(text).finish(), text);
    let mut edits = Splice::new(text);
    edit(json, &mut value, &mut u32::from(choices), &mut edits);
    assert_eq!(parsed(&edits.finish()), value);
}

fn tree(json: Json<'_>) -> Value {
    if json.is_object() {
        let member = |(key, value): (Json, Json)| (key.as_str().unwrap().into_owned(), tree(value));
        json.members().map(member).collect()
    } else if json.is_array() {
        json.items().map(tree).collect()
    } else {
        json.as_str()
            .map_or_else(|| parsed(json.raw()), Value::from)
    }
}

fn edit(json: Json<'_>, value: &mut Value, choices: &mut u32, edits: &mut Splice<'_>) {
    let Some(object) = value.as_object_mut() else {
        return;
    };
    for key in object.keys().cloned().collect::<Vec<String>>() {
        match choose(choices) {
            0 => {
                edits.remove(json, &[&key]);
                object.remove(&key);
            }
            1 => {
                edits.set(json, &key, "[1]");
                object.insert(key, parsed("[1]"));
            }
            _ => edit(json.get(&key).unwrap(), &mut object[&key], choices, edits),
        }
    }
    for key in ["added \"one\"", "added two"] {
        if json.get(key).is_none() && choose(choices) < 2 {
            edits.set(json, key, "{}");
            object.insert(key.to_owned(), parsed("{}"));
        }
    }
}

fn choose(choices: &mut u32) -> u32 {
    *choices = choices.wrapping_mul(0x9e37_79b1).wrapping_add(0x7f4a_7c15);
    *choices >> 30
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"))
}
