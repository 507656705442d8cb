//! The two files, and the resources that show them.

const STARTER_MEMO: &str = "# Memo\n\n";
const STARTER_PROFILE: &str = r#"{
  "name": "Your name",
  "language": "Node.js",
  "tone": "concise and friendly",
  "learning_goal": "Learn how MCP servers work"
}
"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Document {
    Profile,
    Memo,
}

impl Document {
    pub const ALL: [Self; 2] = [Self::Profile, Self::Memo];

    pub fn at(uri: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|document| document.uri() == uri)
    }

    pub fn uri(self) -> &'static str {
        match self {
            Self::Profile => "memo://profile",
            Self::Memo => "memo://memo",
        }
    }

    pub fn file_name(self) -> &'static str {
        match self {
            Self::Profile => "profile.json",
            Self::Memo => "memo.md",
        }
    }

    pub fn mime_type(self) -> &'static str {
        match self {
            Self::Profile => "application/json",
            Self::Memo => "text/markdown",
        }
    }

    pub fn starter(self) -> &'static str {
        match self {
            Self::Profile => STARTER_PROFILE,
            Self::Memo => STARTER_MEMO,
        }
    }
}
