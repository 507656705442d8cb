//! VS Code's `sandbox` object as it is written: its keys, and how two of them combine.

use serde_json::{Value, json};

pub const SANDBOX_KEY: &str = "sandbox";
pub const SANDBOX_FLAG: &str = "sandboxEnabled";
/// Each group, with its lists.
pub const SANDBOX_LISTS: [(&str, &[&str]); 2] = [
    ("filesystem", &["allowWrite", "denyRead", "denyWrite"]),
    ("network", &["allowedDomains", "deniedDomains"]),
];

/// What is denied adds up, so that no layer lifts another's rule. What is allowed is replaced.
pub fn merge_sandbox(below: &mut Value, above: Value) {
    merge(below, above, false);
}

fn merge(below: &mut Value, above: Value, denies: bool) {
    match (below, above) {
        (Value::Object(members), Value::Object(more)) => {
            for (key, value) in more {
                let denies = key.starts_with("den");
                merge(members.entry(key).or_insert(Value::Null), value, denies);
            }
        }
        (Value::Array(list), Value::Array(mut more)) if denies => {
            more.retain(|item| !list.contains(item));
            list.extend(more);
        }
        (below @ Value::Null, above) => *below = above,
        (below @ Value::Array(_), above) if !denies => *below = above,
        (below @ (Value::Array(_) | Value::Object(_)), above) if !above.is_null() => *below = above,
        // `null` lifts no denial, and a value of the wrong kind stays to be reported.
        _ => {}
    }
}

/// The block beside a file's servers, without the lists that allow, which VS Code ignores there.
pub fn file_level_sandbox(root: &Value, warnings: &mut Vec<String>) -> Option<Value> {
    let mut block = root.get(SANDBOX_KEY)?.clone();
    if !block.is_object() || super::keys::is_launchable(&block) {
        return None;
    }
    for (group, lists) in SANDBOX_LISTS {
        let members = block.get_mut(group).and_then(Value::as_object_mut);
        if members.and_then(|it| it.shift_remove(lists[0])).is_some() {
            warnings.push(format!(
                "\"{}\" in the top-level \"sandbox\" is ignored: only a server's own allows anything",
                lists[0]
            ));
        }
    }
    Some(block)
}

/// That block, as a `trunkline` block that has it for a default.
pub fn file_level_defaults(root: &Value, warnings: &mut Vec<String>) -> Option<Value> {
    file_level_sandbox(root, warnings).map(|block| json!({"defaults": {SANDBOX_KEY: block}}))
}
