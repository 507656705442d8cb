//! A result as a person wants to read it: its text, and a line for whatever is not text.

use crate::catalog::Kind;
use crate::cli::output;
use crate::wire::Json;

pub fn result(kind: Kind, result: Json<'_>) {
    let list = |key| result.items_of(key);
    let mut parts: Vec<String> = match kind {
        Kind::Tools => list("content").map(block).collect(),
        Kind::Prompts => list("messages").map(message).collect(),
        Kind::Resources | Kind::Templates => list("contents").map(contents).collect(),
    };
    if parts.is_empty() {
        match result.get("structuredContent") {
            Some(structured) => parts.push(structured.to_string()),
            None => output::note("The result is empty."),
        }
    }
    for part in parts {
        output::data(part.replace("\r\n", "\n").trim_end_matches('\n'));
    }
}

/// A JSON-RPC error, with its message as text.
pub fn error_lines(error: &str) -> Vec<String> {
    let described = Json::parse(error).and_then(|error| {
        let data = error.get("data").map(|data| format!("\ndata: {data}"));
        let (code, message) = (error.get("code")?, error.text("message")?);
        Some(format!("error {code}: {message}") + &data.unwrap_or_default())
    });
    let text = described.as_deref().unwrap_or(error);
    text.lines().map(str::to_owned).collect()
}

fn message(message: Json<'_>) -> String {
    let content = message.get("content").map(block).unwrap_or_default();
    format!("[{}]\n{content}", message.text("role").unwrap_or_default())
}

fn block(block: Json<'_>) -> String {
    let shown = match block.text("type").as_deref() {
        Some("text") => block.text("text").map(String::from),
        Some("image" | "audio") => binary(block, "data"),
        Some("resource_link") => block.text("uri").map(|uri| format!("[link to {uri}]")),
        Some("resource") => block
            .get("resource")
            .and_then(|part| Some(format!("[{}]\n{}", part.text("uri")?, contents(part)))),
        _ => None,
    };
    shown.unwrap_or_else(|| block.to_string())
}

fn contents(part: Json<'_>) -> String {
    let text = part.text("text").map(String::from);
    text.or_else(|| binary(part, "blob"))
        .unwrap_or_else(|| part.to_string())
}

fn binary(part: Json<'_>, key: &str) -> Option<String> {
    let bytes = part.text(key)?.trim_end_matches('=').len() * 3 / 4;
    let mime_type = part.text("mimeType").unwrap_or("binary data".into());
    Some(format!("[{mime_type}, {bytes} bytes; --json has the data]"))
}
