//! Parses a config snippet copied from a server's README.

use serde_json::Value;

use crate::config::Problem;
use crate::config::parse::keys::is_launchable;
use crate::config::parse::layout::Layout;
use crate::config::parse::syntax;
use crate::config::parse::text::without_bom;

/// The entries of a whole file, of a `"name": {…}` or of one bare entry, which has no id.
pub fn parse_snippet(pasted: &str) -> Result<Vec<(Option<String>, Value)>, Problem> {
    // A fence's line is left empty, so that line numbers stay right.
    let is_fence = |line: &str| line.trim_start().starts_with("```");
    let lines: Vec<&str> = (without_bom(pasted).lines())
        .map(|line| if is_fence(line) { "" } else { line })
        .collect();
    let text = lines.join("\n");
    let text = text.trim_end().trim_end_matches(',');
    let is_code = |line: &&str| !line.is_empty() && !line.starts_with("//");
    let text = match lines.iter().map(|line| line.trim()).find(is_code) {
        Some(line) if line.starts_with(['"', '“']) => format!("{{{text}\n}}"),
        _ => text.to_owned(),
    };
    let mut entries = Vec::new();
    if let Some(root) = syntax::parse(&text, "the snippet")? {
        let named = Layout::of(&root).entries().into_iter();
        entries.extend(named.map(|(id, entry)| (Some(id), entry)));
        let whole = syntax::to_value(&jsonc_parser::ast::Value::Object(root));
        if is_launchable(&whole) {
            entries = vec![(None, whole)];
        }
    }
    if entries.is_empty() {
        return Err(Problem::new(
            "invalid-entry",
            "the snippet holds no server",
            "paste the part with \"command\" or \"url\", or the whole \"mcpServers\" block",
        ));
    }
    Ok(entries)
}
