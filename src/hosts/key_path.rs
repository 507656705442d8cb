//! Keys inside keys, written as in the table of hosts: `oauth/scope`, or `tools/*/approval_mode`.

use serde_json::{Value, json};

/// Every value at this path, where `*` is any key or item.
pub fn select<'v>(value: &'v Value, path: &str) -> Vec<&'v Value> {
    let step = |value: &'v Value, key: &str| match (key, value) {
        ("*", Value::Object(members)) => Vec::from_iter(members.values()),
        ("*", Value::Array(items)) => Vec::from_iter(items),
        _ => Vec::from_iter(value.get(key)),
    };
    path.split_terminator('/').fold(vec![value], |found, key| {
        found
            .into_iter()
            .flat_map(|value| step(value, key))
            .collect()
    })
}

pub fn get<'v>(value: &'v Value, path: &str) -> Option<&'v Value> {
    select(value, path).pop().filter(|found| !found.is_null())
}

pub fn put(value: &mut Value, path: &str, new: Value) {
    let place = path.split('/').fold(value, |value, key| {
        if !value.is_object() {
            *value = json!({});
        }
        &mut value[key]
    });
    *place = new;
}

/// Also removes the objects that this leaves empty.
pub fn take(value: &mut Value, path: &str) -> Option<Value> {
    let members = value.as_object_mut()?;
    let Some((key, rest)) = path.split_once('/') else {
        return members.shift_remove(path);
    };
    let taken = take(members.get_mut(key)?, rest)?;
    if members[key] == json!({}) {
        members.shift_remove(key);
    }
    Some(taken)
}

/// A number, also as text.
pub fn number(value: &Value, path: &str) -> Option<f64> {
    crate::config::scalar(get(value, path)?)?.parse().ok()
}

/// Whether a value asks for anything.
pub fn is_set(value: &Value) -> bool {
    ![json!(null), json!(false), json!(""), json!([]), json!({})].contains(value)
}
