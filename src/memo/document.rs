//! The two files, and the resources that show them.

#[derive(Debug, PartialEq)]
pub struct Document {
    pub name: &'static str,
    pub description: &'static str,
    pub uri: &'static str,
    pub file_name: &'static str,
    pub mime_type: &'static str,
    pub initial_text: &'static str,
}

pub const PROFILE: &Document = &Document {
    name: "profile",
    description: "The user's name, programming language, tone and learning goal",
    uri: "memo://profile",
    file_name: "profile.json",
    mime_type: "application/json",
    initial_text: r#"{
  "name": "Your name",
  "language": "Node.js",
  "tone": "concise and friendly",
  "learning_goal": "Learn how MCP servers work"
}
"#,
};

pub const MEMO: &Document = &Document {
    name: "memo",
    description: "The user's notes",
    uri: "memo://memo",
    file_name: "memo.md",
    mime_type: "text/markdown",
    initial_text: "# Memo\n\n",
};

pub const DOCUMENTS: [&Document; 2] = [PROFILE, MEMO];
