//! The keys, tokens and passwords that an entry spells out, where it could name a stored secret.

use serde_json::Value;

use super::parse::keys::normalised;
use super::parse::template::{Part, parts};
use crate::redact::{is_secret_name, key_spans};

/// It has no `Debug`, because it holds a secret.
#[derive(PartialEq)]
pub struct LiteralKey {
    /// Such as `"API_TOKEN" in "env"`.
    pub place: String,
    /// The variable, header or flag that has it, or else the entry's key.
    pub label: String,
    pub value: String,
}

/// `written` has its variables unexpanded, and may be in any spelling.
pub fn literal_keys(written: &Value) -> Vec<LiteralKey> {
    let (entry, mut found) = (normalised(written), Vec::new());
    for (key, value) in entry.as_object().into_iter().flatten() {
        let mut search = |place: String, name: &str, value: &Value| {
            let text = value.as_str().unwrap_or_default();
            let flag = text.split_once('=').filter(|_| text.starts_with('-'));
            let label = flag.map_or(name, |(flag, _)| flag);
            found.extend(keys_in(name, text).into_iter().map(|value| LiteralKey {
                place: place.clone(),
                label: if label.is_empty() { key } else { label }.to_owned(),
                value,
            }));
        };
        match value {
            Value::Object(members) if key != "rename" => (members.iter())
                .for_each(|(name, value)| search(format!("\"{name}\" in \"{key}\""), name, value)),
            Value::Array(items) if key == "args" || key == "command" => {
                let mut flag = "";
                for (item, number) in items.iter().zip(1..) {
                    let text = item.as_str().unwrap_or_default();
                    let name = if text.starts_with('-') { "" } else { flag };
                    search(format!("item {number} of \"{key}\""), name, item);
                    flag = if takes_value(text) { text } else { "" };
                }
            }
            _ => search(format!("\"{key}\""), key, value),
        }
    }
    found
}

/// Whether an argument is a flag that the next one may be the value of.
pub(super) fn takes_value(argument: &str) -> bool {
    argument.starts_with('-') && !argument.contains('=')
}

/// The keys in the value of a variable, header, flag or key of this name, as the server gets them.
pub fn keys_in(name: &str, text: &str) -> Vec<String> {
    let (mut plain, mut variables, mut found) = (String::new(), Vec::new(), Vec::new());
    for part in parts(text) {
        let start = plain.len();
        match part {
            Part::Text(text) => plain += text,
            Part::Home => plain += "~",
            _ => {
                plain += "${NAME}";
                variables.push(start..plain.len());
            }
        }
        if let Part::Variable {
            name: variable,
            default: Some(default),
        } = part
        {
            let is_named = is_secret_name(variable) && !variable.starts_with("secret:");
            found.extend(keys_in(if is_named { variable } else { name }, default));
        }
    }
    for span in key_spans(name, &plain) {
        let is_literal = (variables.iter()).all(|it| it.end <= span.start || span.end <= it.start);
        if is_literal && !is_name_of_variable(&plain[span.clone()]) {
            found.push(plain[span].to_owned());
        }
    }
    found
}

/// As in `"TOKEN_ENV": "GITHUB_TOKEN"`.
fn is_name_of_variable(text: &str) -> bool {
    text.contains('_') && text.chars().all(|letter| matches!(letter, 'A'..='Z' | '_'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_is_found_without_the_text_around_it() {
        let key = "hunter2Hx9q";
        for entry in [
            json!({"env": {"GITLAB_TOKEN": key}}),
            json!({"environment": {"DB": format!("postgres://me:{key}@${{HOST}}/app")}}),
            json!({"env": {"A": format!("${{API_TOKEN:-{key}}}")}}),
            json!({"env": {"H": json!({"Authorization": format!("Bearer {key}"), "V": "1"}).to_string()}}),
            json!({"http_headers": {"Authorization": format!("Bearer {key}")}}),
            json!({"headers": {"X-Api-Key": key}}),
            json!({"serverUrl": format!("https://example.com/sse?key={key}&region=eu")}),
            json!({"transport": {"url": format!("https://me:{key}@example.com/mcp")}}),
            json!({"oauth": {"CLIENT_ID": "my-client", "CLIENT_SECRET": key}}),
            json!({"args": ["--api-key", key, "--port", "80"]}),
            json!({"command": ["x", format!("--token={key}")]}),
            json!({"command": format!("npx server --api-key {key} --port 80")}),
            json!({"args": ["-e", format!("API_KEY={key}"), "image"]}),
            json!({"args": ["--header", format!("Authorization: Bearer {key}")]}),
            json!({"args": ["--header", format!("X-Api-Key:{key}")]}),
            json!({"args": ["--config", json!({"apiKey": key, "a": 1}).to_string()]}),
            json!({"args": ["-c", format!("cd x; API_TOKEN={key} exec a")]}),
            json!({"args": ["-c", format!("API_TOKEN={key} exec a")]}),
        ] {
            let found = Vec::from_iter(literal_keys(&entry).into_iter().map(|key| key.value));
            assert_eq!(found, [key], "{entry}");
        }
        let in_path = "a8Fk2Lq9Zx7Vb3NmT4";
        assert_eq!(
            keys_in("url", &format!("https://example.com/s/{in_path}/mcp")),
            [in_path]
        );
        assert_eq!(keys_in("PASSWORD", "a1$${b}C"), ["a1${b}C"]);
    }

    #[test]
    fn variables_settings_and_prompts_are_not_keys() {
        for entry in [
            json!({"args": ["--no-auth", "--port", "8080", "--project", "a8Fk2Lq9Zx7Vb3Nm", "-e", "API_TOKEN"]}),
            json!({"env": {"API_TOKEN": "${API_TOKEN}", "KEY_FILE": "/etc/a.pem", "TEAM": "blue", "USE_AUTH": "true"}}),
            json!({"env": {"A_TOKEN": "${secret:a}", "B_TOKEN": "${cmd:x --token hunter2222}", "C_TOKEN": "<token>"}}),
            json!({"env": {"TOKEN_ENV": "MY_TOKEN"}, "bearer_token_env_var": "TOKEN2"}),
            json!({"headers": {"Authorization": "Bearer ${env:TOKEN}"}}),
            json!({"url": "https://example.com/mcp?region=europe&key=${KEY}"}),
            json!({"args": ["-c", "printf 'Password: ' >&2; IFS= read -r x; exec a --port=80"]}),
            json!({"args": ["-c", "printf 'Password: ' && MODE=abcdef12 exec a"]}),
            json!({"args": ["-c", "printf 'Password: '>&2; read x"]}),
            json!({"args": ["-c", "printf 'Password: '&&read x"]}),
        ] {
            assert!(literal_keys(&entry).is_empty(), "{entry}");
        }
    }
}
