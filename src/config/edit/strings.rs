//! Rewrites the strings and comments of a JSON or TOML text, and leaves its keys and layout alone.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::Document;
use crate::config::Problem;
use crate::config::literal_keys::takes_value;

/// Gives the new text of a string, after the key or flag that it is the value of. A comment has none.
pub type Rewrite<'a> = &'a dyn Fn(Option<&str>, &str) -> String;

/// The text need not parse.
pub fn rewrite_strings(text: &str, is_toml: bool, rewrite: Rewrite) -> String {
    static TOKENS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let json = r#"("(?:[^"\\\n]|\\.)*")(\s*:)?|//[^\r\n]*|/\*(?s:.*?)\*/"#;
        let toml = r#"(?s)("{3}(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|[A-Za-z0-9_-]+)([ \t]*=)?|#[^\r\n]*"#;
        [json, toml].map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    let decode = |token: &str| match is_toml {
        true => Some(token.parse::<toml_edit::Value>().ok()?.as_str()?.to_owned()),
        false => serde_json::from_str::<String>(token).ok(),
    };
    let mut name = String::new();
    let replace = |found: &Captures| {
        let Some(token) = found.get(1).map(|token| token.as_str()) else {
            return rewrite(None, &found[0]);
        };
        match (decode(token), found.get(2)) {
            (key, Some(_)) => name = key.unwrap_or(token.to_owned()),
            (Some(old), None) => {
                let is_next_flag = name.starts_with('-') && old.starts_with('-');
                let new = rewrite(Some(if is_next_flag { "" } else { &name }), &old);
                name = if takes_value(&old) { &old } else { "" }.to_owned();
                if new != old {
                    // What JSON writes is a TOML string too.
                    return Value::from(new).to_string();
                }
            }
            (None, None) => {}
        }
        found[0].to_owned()
    };
    TOKENS[usize::from(is_toml)]
        .replace_all(text, replace)
        .into_owned()
}

pub fn rewrite_value(value: &Value, rewrite: Rewrite) -> Value {
    let text = rewrite_strings(&value.to_string(), false, rewrite);
    text.parse().unwrap_or_else(|_| value.clone())
}

impl Document {
    pub fn rewrite_strings(&mut self, rewrite: Rewrite) -> Result<(), Problem> {
        let is_toml = self.toml_section().is_some();
        self.commit(rewrite_strings(&self.text, is_toml, rewrite))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_values_and_comments_change_and_each_knows_its_name() {
        let rewrite = |name: Option<&str>, text: &str| {
            text.replace('x', &format!("<{}\\>", name.unwrap_or("comment")))
        };
        let json = "{\"x\" : \"\\u0078\", // x \"\n \"a\": [\"--f\", \"x\", \"x\", \"\\/\", 1]}";
        assert_eq!(
            rewrite_strings(json, false, &rewrite),
            "{\"x\" : \"<x\\\\>\", // <comment\\> \"\n \"a\": [\"--f\", \"<--f\\\\>\", \"<\\\\>\", \"\\/\", 1]}"
        );
        assert_eq!(
            rewrite_strings(
                "[x]\nx = 'x#' # x\n'b' = '''x''' \nc = true",
                true,
                &rewrite
            ),
            "[x]\nx = \"<x\\\\>#\" # <comment\\>\n'b' = \"<b\\\\>\" \nc = true"
        );
    }
}
