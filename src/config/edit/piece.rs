//! One member of an object as text, detached from the file it stood in.

use serde_json::Value;

/// A list of scalars up to this long stays on one line, as people write `args`.
const MAX_INLINE_WIDTH: usize = 90;

/// Its lines end in `\n` and are indented as if it stood at the margin.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    /// The comments above it, and then `"key": value`.
    pub(super) text: String,
    /// The comments after its comma.
    pub(super) remark: String,
}

impl Piece {
    pub(super) fn new(key: &str, value: &Value, unit: &str) -> Self {
        Self {
            text: format!("{}: {}", Value::from(key), render(value, unit)),
            remark: String::new(),
        }
    }

    pub(super) fn fits_in_a_line(&self) -> bool {
        self.remark.is_empty() && !self.text.contains('\n')
    }
}

pub(super) fn render(value: &Value, unit: &str) -> String {
    let (open, items, close): (_, Vec<String>, _) = match value {
        Value::Object(members) => {
            let member = |(key, value): (&String, _)| Piece::new(key, value, unit).text;
            ('{', members.iter().map(member).collect(), '}')
        }
        Value::Array(items) => (
            '[',
            items.iter().map(|item| render(item, unit)).collect(),
            ']',
        ),
        scalar => return scalar.to_string(),
    };
    let inline = items.join(", ");
    if items.is_empty()
        || value.is_array() && inline.len() <= MAX_INLINE_WIDTH && !inline.contains('\n')
    {
        return format!("{open}{inline}{close}");
    }
    format!(
        "{open}\n{unit}{}\n{close}",
        place(&items.join(",\n"), unit, "\n")
    )
}

/// The text with its later lines indented, and with a file's own line ends.
pub(super) fn place(text: &str, indent: &str, newline: &str) -> String {
    let mut lines = text.split('\n');
    let first = lines.next().unwrap_or_default().to_owned();
    lines.fold(first, |placed, line| {
        placed + newline + if line.is_empty() { "" } else { indent } + line
    })
}

/// The reverse of [`place`].
pub(super) fn lift(text: &str, indent: &str) -> String {
    let lines: Vec<&str> = (text.lines())
        .map(|line| line.strip_prefix(indent).unwrap_or(line))
        .collect();
    lines.join("\n")
}
