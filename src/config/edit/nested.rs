//! Changes a key inside other keys of a JSON file, such as `env.NAME` or `trunkline.defaults.lazy`.

use jsonc_parser::ast::Object;
use serde_json::{Value, json};

use super::{Document, members};
use crate::config::Problem;
use crate::config::parse::syntax;

impl Document {
    /// Sets the value, or with None removes it. The path starts in this entry, or with None at the top.
    pub fn set_path(
        &mut self,
        id: Option<&str>,
        path: &[&str],
        value: Option<&Value>,
    ) -> Result<(), Problem> {
        // A key that is written twice needs more than one round.
        loop {
            let edit = |object: &Object| edited(&self.text, object, path, value);
            let text = match id {
                Some(id) => self.with_entry(id, |_, entry| edit(entry.value.as_object()?)),
                None => self.root().as_ref().map(edit),
            };
            match text.flatten() {
                Some(text) => self.commit(text)?,
                None => return Ok(()),
            }
        }
    }
}

/// None if there is nothing to change.
fn edited(text: &str, object: &Object, path: &[&str], value: Option<&Value>) -> Option<String> {
    let (key, rest) = path.split_first()?;
    let old = (object.properties.iter()).rfind(|member| member.name.as_str() == *key);
    let inner = old.and_then(|old| old.value.as_object());
    if let Some(inner) = inner.filter(|_| !rest.is_empty()) {
        return edited(text, inner, rest, value);
    }
    let nest = |value: &Value| {
        rest.iter()
            .rfold(value.clone(), |value, key| json!({*key: value}))
    };
    match (old, value.map(nest)) {
        (Some(old), Some(value)) if syntax::is_exactly(&old.value, &value) => None,
        (Some(old), Some(value)) => Some(members::replace(text, old, &value)),
        (None, Some(value)) => Some(members::add(text, object, key, &value)),
        (Some(old), None) if rest.is_empty() => Some(members::remove(text, object, old)),
        (_, None) => None,
    }
}
