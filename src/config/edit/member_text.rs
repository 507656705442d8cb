//! One member of an object as text, detached from its file.

use serde_json::Value;

use super::strict;

/// A list of scalars up to this long stays on one line, as people write `args`.
const MAX_INLINE_WIDTH: usize = 90;

/// Its lines end in `\n`, and its first line has no indentation.
#[derive(Clone, Debug, PartialEq)]
pub struct MemberText {
    /// The comments above it, and then `"key": value`.
    pub(super) text: String,
    /// The comments after its comma.
    pub(super) trailing_comments: String,
}

impl MemberText {
    pub(super) fn new(key: &str, value: &Value, unit: &str) -> Self {
        Self {
            text: format!("{}: {}", Value::from(key), render(value, unit)),
            trailing_comments: String::new(),
        }
    }

    pub(super) fn below(mut self, comments: &[String]) -> Self {
        let above = String::from_iter(comments.iter().map(|line| format!("//{line}\n")));
        self.text.insert_str(0, &above);
        self
    }

    /// The lines of its comments, without their marks.
    pub(super) fn comments(&self) -> Vec<String> {
        let text = format!("{}\n{}", self.text, self.trailing_comments);
        let bodies = strict::comments(&text).map(|comment| &text[comment][2..]);
        let lines = bodies.flat_map(|body| body.trim_end_matches("*/").lines());
        // TOML allows no control character in a comment.
        lines
            .map(|line| line.trim_end().replace(char::is_control, " "))
            .collect()
    }

    pub(super) fn fits_in_a_line(&self) -> bool {
        self.trailing_comments.is_empty() && !self.text.contains('\n')
    }
}

pub(super) fn render(value: &Value, unit: &str) -> String {
    let member = |(key, value): (&String, _)| MemberText::new(key, value, unit).text;
    let item = |item| render(item, unit);
    let (open, items, close): (_, Vec<String>, _) = match value {
        Value::Object(members) => ('{', members.iter().map(member).collect(), '}'),
        Value::Array(items) => ('[', items.iter().map(item).collect(), ']'),
        scalar => return scalar.to_string(),
    };
    let inline = items.join(", ");
    let is_short = inline.len() <= MAX_INLINE_WIDTH && !inline.contains('\n');
    if items.is_empty() || value.is_array() && is_short {
        return format!("{open}{inline}{close}");
    }
    let lines = reindent(&items.join(",\n"), unit, "\n");
    format!("{open}\n{unit}{lines}\n{close}")
}

/// The text with its later lines indented, and with a file's own line ends.
pub(super) fn reindent(text: &str, indent: &str, newline: &str) -> String {
    let mut lines = text.split('\n');
    let first = lines.next().unwrap_or_default().to_owned();
    lines.fold(first, |indented, line| {
        indented + newline + if line.is_empty() { "" } else { indent } + line
    })
}

/// The reverse of [`reindent`].
pub(super) fn dedent(text: &str, indent: &str) -> String {
    let lines: Vec<&str> = (text.lines())
        .map(|line| line.strip_prefix(indent).unwrap_or(line))
        .collect();
    lines.join("\n")
}
