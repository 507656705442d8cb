//! Rewrites the content blocks that an old revision lacks, for which its hosts reject a whole result.

use serde_json::json;

use crate::wire::{Json, Splice};

/// The revisions that added them. Revisions are dates, so they compare as text.
const AUDIO_SINCE: &str = "2025-03-26";
const LINKS_SINCE: &str = "2025-06-18";

#[inline]
pub fn lacks_some(revision: &str) -> bool {
    revision < LINKS_SINCE
}

/// For the result of a call or a prompt. `expose` gives the URI by which the host knows a resource.
pub fn downgrade(
    result: Json<'_>,
    revision: &str,
    mut expose: impl FnMut(&str) -> Option<String>,
    edits: &mut Splice<'_>,
) {
    let in_messages = result
        .items_of("messages")
        .filter_map(|it| it.get("content"));
    for block in result.items_of("content").chain(in_messages) {
        let text = |key: &str| block.text(key).unwrap_or_default();
        let older = match &*text("type") {
            "resource_link" => {
                let uri = expose(&text("uri")).unwrap_or_else(|| text("uri").into());
                let words = format!("Resource {}: {uri}\n{}", text("name"), text("description"));
                json!({"type": "text", "text": words.trim_end()})
            }
            "audio" if revision < AUDIO_SINCE => {
                let (kind, data) = (text("mimeType"), text("data"));
                let audio = json!({"uri": "audio:inline", "mimeType": kind, "blob": data});
                json!({"type": "resource", "resource": audio})
            }
            _ => continue,
        };
        edits.replace(block, older.to_string());
    }
}
