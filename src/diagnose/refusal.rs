//! A server answered one of our own requests with an error.

use serde_json::Value;

use super::{Diagnosis, Output, known_errors};

/// `error` is the JSON of the reply's `error` member.
pub fn refused(method: &str, error: &str) -> Diagnosis {
    let parsed: Value = serde_json::from_str(error).unwrap_or_default();
    let message = match (parsed["code"].as_i64(), parsed["message"].as_str()) {
        (Some(code), Some(message)) => format!("error {code}: {message}"),
        _ => error.to_owned(),
    };
    let mut stderr: Vec<String> = message.lines().map(str::to_owned).collect();
    if parsed["message"].is_string() && !parsed["data"].is_null() {
        stderr.push(format!("data: {}", parsed["data"]));
    }
    let output = Output {
        stderr,
        ..Output::default()
    };
    let hint = match known_errors::find(&output) {
        Some((known, _)) => known.hint,
        None if matches!(method, "initialize" | "server/discover") => {
            "check that this is an MCP server and is up to date; if the entry sets \"protocol\", remove that"
        }
        None => "fix what its error reports, or update the server",
    };
    Diagnosis::new("refused", format!("the server refused `{method}`"), hint)
        .with_evidence(output.evidence(None))
}
