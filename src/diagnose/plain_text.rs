//! Secrets that an entry spells out, where it could name a variable.

use serde_json::Value;

use super::Diagnosis;
use crate::redact::{Redactor, is_secret_name};

/// `written` is the entry with its variables unexpanded. The evidence names places, never values.
pub fn plain_text_secrets(written: &Value) -> Option<Diagnosis> {
    let mut places = Vec::new();
    for (key, value) in written.as_object()? {
        match value {
            Value::Object(members) if key != "rename" => {
                let secret = members
                    .iter()
                    .filter(|(name, value)| holds_secret(name, value));
                places.extend(secret.map(|(name, _)| format!("\"{name}\" in \"{key}\"")));
            }
            Value::Array(items) if key == "args" => {
                let mut flag = "";
                for (item, number) in items.iter().zip(1..) {
                    let text = item.as_str().unwrap_or_default();
                    let is_flag = text.starts_with('-');
                    if holds_secret(if is_flag { "" } else { flag }, item) {
                        places.push(format!("item {number} of \"args\""));
                    }
                    let takes_value = is_flag && !text.contains('=');
                    flag = if takes_value { text } else { "" };
                }
            }
            _ if holds_secret("", value) => places.push(format!("\"{key}\"")),
            _ => {}
        }
    }
    (!places.is_empty()).then(|| {
        Diagnosis::new(
            "plain-text-secret",
            "a secret is written in the config in plain text",
            "so that the file is safe to share, write ${NAME} there, and set NAME in an \"envFile\" or your shell's profile",
        )
        .with_evidence(places)
    })
}

/// Stricter than redaction, which masks whatever could be a secret: a warning needs a secret-like name
/// or a well-known shape.
fn holds_secret(name: &str, value: &Value) -> bool {
    let Some(text) = value.as_str().filter(|text| !text.contains("${")) else {
        return false;
    };
    let redactor = Redactor::default();
    let query = text.split_once('?').map_or("", |(_, query)| query);
    let parameters = query.split('&').filter_map(|pair| pair.split_once('='));
    for (name, value) in parameters.chain([(name, text)]).chain(text.split_once('=')) {
        // In a shell's script, only the last word before the sign is a name.
        if is_secret_name(name.rsplit(char::is_whitespace).next().unwrap_or_default()) {
            redactor.learn_variable(name, value);
        }
    }
    redactor.text(text) != text
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_are_found_by_name_in_every_part() {
        let entry = json!({
            "args": ["-y", "--api-key", "hunter2222", "--token=hunter3333", "postgres://me:hunter4444@db/app"],
            "env": {"GITLAB_TOKEN": "hunter5555"},
            "headers": {"Authorization": "Bearer hunter6666"},
            "url": "https://example.com/sse?key=hunter7777",
        });
        let expected = [
            r#"item 3 of "args""#,
            r#"item 4 of "args""#,
            r#"item 5 of "args""#,
            r#""GITLAB_TOKEN" in "env""#,
            r#""Authorization" in "headers""#,
            r#""url""#,
        ];
        assert_eq!(plain_text_secrets(&entry).unwrap().evidence, expected);
    }

    #[test]
    fn a_script_that_prompts_holds_no_secret_but_one_that_assigns_does() {
        for (script, is_secret) in [
            (
                "printf 'Password: ' >&2; IFS= read -r x; exec a --port=80",
                false,
            ),
            ("printf 'Password: ' && MODE=abcdef12 exec a", false),
            ("printf 'Password: '>&2; read x", false),
            ("printf 'Password: '&&read x", false),
            ("cd x; API_TOKEN=hunter2222 exec a", true),
        ] {
            let found = plain_text_secrets(&json!({"args": ["-c", script]}));
            assert_eq!(found.is_some(), is_secret, "{script}");
        }
    }

    #[test]
    fn variables_and_settings_are_not_secrets() {
        let entry = json!({
            "args": ["--no-auth", "--port", "8080", "--project", "a8Fk2Lq9Zx7Vb3Nm", "-e", "API_TOKEN"],
            "env": {"API_TOKEN": "${API_TOKEN}", "KEY_FILE": "/etc/a.pem", "TEAM": "blue", "USE_AUTH": "true"},
            "headers": {"Authorization": "Bearer ${env:TOKEN}"},
            "url": "https://example.com/mcp?region=europe",
        });
        assert_eq!(plain_text_secrets(&entry), None);
    }
}
