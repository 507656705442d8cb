//! Unknown keys that sound like a safeguard. Whoever writes one must not believe that it holds.

use serde_json::{Value, json};

use super::fields::fold;

/// Parts of a key that asks for a restriction, by any value but "off".
const RESTRICTING: &str = "approv confirm consent permission askbefore askfirst askuser alwaysask \
    promptbefore review humanin readonly sandbox isolat jail deny denied disallow block forbid \
    restrict blacklist whitelist exclude hide hidden disable guard safe protect policy ratelimit dryrun";
/// Starts of a key that grants something, and so restricts by `false` or by a list.
const GRANTING: [&str; 5] = ["allow", "inherit", "network", "writ", "permit"];

pub fn warning(key: &str, value: &Value) -> Option<String> {
    let folded = fold(key);
    let is_off = [json!(false), json!(""), json!([]), json!({})].contains(value)
        || matches!(value.as_str(), Some("never" | "auto" | "approve" | "false"));
    let restricts = match GRANTING.iter().any(|start| folded.starts_with(start)) {
        true => *value != true,
        // A standing approval that lapses is the safe way round.
        false if folded.starts_with("auto") => false,
        false => !is_off && RESTRICTING.split(' ').any(|part| folded.contains(part)),
    };
    (restricts && key.starts_with(char::is_alphabetic)).then(|| {
        format!(
            "\"{key}\" does nothing: the gateway has no such safeguard; \"confirm\" asks before a call, and \"readOnly\", \"disabledTools\" and \"enabledTools\" hide tools"
        )
    })
}
