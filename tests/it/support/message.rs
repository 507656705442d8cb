//! One JSON-RPC message, as bytes and parsed.

use serde_json::Value;

/// Index it like a `Value`: `message["result"]["tools"]`.
#[derive(Clone)]
pub struct Message {
    pub raw: String,
    /// Null if `Value` cannot hold it (too deep, half a surrogate pair, a huge number).
    pub json: Value,
}

impl Message {
    pub fn new(raw: String) -> Self {
        let json = raw.parse().unwrap_or_default();
        Self { raw, json }
    }

    #[track_caller]
    pub fn result(&self) -> &Value {
        assert!(self.json.get("result").is_some(), "not a result: {self:?}");
        &self.json["result"]
    }

    #[track_caller]
    pub fn error_code(&self) -> i64 {
        let code = self["error"]["code"].as_i64();
        assert!(code.is_some(), "not an error: {self:?}");
        code.unwrap_or_default()
    }

    pub fn is_tool_error(&self) -> bool {
        self["result"]["isError"] == true
    }

    /// The text of a tool's result that is not `isError`.
    #[track_caller]
    pub fn text(&self) -> String {
        assert!(!self.is_tool_error(), "the call failed: {self:?}");
        self.content()
    }

    /// The text of a tool's result that is `isError`.
    #[track_caller]
    pub fn failure(&self) -> String {
        assert!(self.is_tool_error(), "not an isError result: {self:?}");
        self.content()
    }

    /// A successful call's `structuredContent`. A test server's has `server`, `pid`, `tool`,
    /// `arguments` and `answers`.
    #[track_caller]
    pub fn structured(&self) -> &Value {
        assert!(!self.is_tool_error(), "the call failed: {self:?}");
        &self.result()["structuredContent"]
    }

    #[track_caller]
    fn content(&self) -> String {
        let blocks = self.result()["content"].as_array().into_iter().flatten();
        let texts: Vec<_> = blocks.filter_map(|block| block["text"].as_str()).collect();
        texts.join("\n")
    }
}

impl std::ops::Deref for Message {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.json
    }
}

impl std::fmt::Debug for Message {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(shortened(&self.raw))
    }
}

/// As much of a line as is worth printing.
pub fn shortened(line: &str) -> &str {
    &line[..line.floor_char_boundary(1500)]
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(
            text.contains(part),
            "{part:?} is not in:\n{}",
            shortened(text)
        );
    }
}
