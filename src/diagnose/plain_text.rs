//! Secrets that an entry spells out, where it could name a stored one.

use serde_json::Value;

use super::Diagnosis;
use crate::config::literal_keys;

/// `command` moves them, and there is none for a host's own file. The evidence names places, never values.
pub fn plain_text_secrets(written: &Value, command: Option<&str>) -> Option<Diagnosis> {
    let mut places = Vec::from_iter(literal_keys(written).into_iter().map(|key| key.place));
    places.dedup();
    let cause = "a secret is written in the config in plain text";
    let hint = match command {
        Some(command) => format!("run `{command}`, which moves it into the secret store"),
        None => "`trunkline install --import --move-secrets` moves the server behind the gateway, and its secret into the store".into(),
    };
    (!places.is_empty())
        .then(|| Diagnosis::new("plain-text-secret", cause, hint).with_evidence(places))
}
