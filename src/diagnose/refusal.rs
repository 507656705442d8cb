//! A server answered one of our own requests with an error.

use serde_json::Value;

use super::{Diagnosis, Output, signs};

/// `error` is the JSON of the reply's `error` member.
pub fn refused(method: &str, error: &str) -> Diagnosis {
    let parsed: Value = serde_json::from_str(error).unwrap_or_default();
    let said = match (parsed["code"].as_i64(), parsed["message"].as_str()) {
        (Some(code), Some(message)) => format!("error {code}: {message}"),
        _ => error.to_owned(),
    };
    let mut stderr: Vec<String> = said.lines().map(str::to_owned).collect();
    if parsed["message"].is_string() && !parsed["data"].is_null() {
        stderr.push(format!("data: {}", parsed["data"]));
    }
    let output = Output {
        stderr,
        ..Output::default()
    };
    let hint = match signs::find(&output) {
        Some((sign, _)) => sign.hint,
        None if matches!(method, "initialize" | "server/discover") => {
            "check that this is an MCP server and is up to date; if the entry sets \"protocol\", remove that"
        }
        None => "fix what its error reports, or update the server",
    };
    Diagnosis::new("refused", format!("the server refused `{method}`"), hint)
        .with_evidence(output.evidence(None))
}
