//! Adds the rule to a sandboxed server's failed reply, if that looks like a blocked path or domain.

use serde_json::json;

use crate::diagnose::sandbox_hint;
use crate::downstream::Server;
use crate::wire::{Message, Splice, quote};

/// The reply with one more text block, or with a longer error message.
pub fn with_sandbox_hint(server: &Server, reply: &Message<'_>) -> Option<String> {
    let config = server.config();
    let sandbox = config.launch.sandbox()?;
    let notice = |error: &str| {
        let hint = sandbox_hint(sandbox, error)?;
        Some(format!("[Trunkline: {} is sandboxed; {hint}]", config.id))
    };
    let mut edits = Splice::new(reply.text);
    if let Some(error) = reply.error {
        let written = error.get("message")?;
        let message = written.as_str()?;
        edits.replace(written, quote(&format!("{message}\n{}", notice(&message)?)));
    } else {
        let content = reply.result?.get("content")?;
        let texts = Vec::from_iter(content.items().filter_map(|block| block.text("text")));
        let block = json!({"type": "text", "text": notice(&texts.join("\n"))?});
        let blocks = content.raw().strip_suffix(']')?;
        edits.replace(content, format!("{blocks},{block}]"));
    }
    Some(edits.finish())
}
