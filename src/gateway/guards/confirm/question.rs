//! The text that the user is asked. The model chose the arguments and the server the tool's name,
//! so neither can add a line, hide a character or be cut without a word.

use std::sync::LazyLock;

use regex::Regex;

use super::Tool;
use crate::wire::Json;

const MAX_ROWS: usize = 40;
/// Deeper values are shown as JSON.
const MAX_LEVELS: usize = 4;
/// Shared among the rows, so that one long value pushes no other out.
const MAX_VALUE_CHARS: usize = 4000;
const MAX_NAME_CHARS: usize = 100;

/// Controls, format characters (bidi, zero-width, tags), unassigned ones, and what looks blank.
static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u{2800}\u{fffd}]")
        .expect("a valid pattern")
});

/// A path such as `edits[0].text`, and its value.
type Row<'a> = (String, Json<'a>);

/// The indentation makes a code block, in a host that reads the text as Markdown.
pub fn text(tool: &Tool, arguments: Option<Json<'_>>) -> String {
    let (server, name) = (name(&tool.server), name(&tool.name));
    let head = format!("Trunkline: allow this call?\n\n    Server: {server}\n    Tool: {name}\n\n");
    let Some(arguments) = arguments.filter(|it| !it.is_object() || it.members().next().is_some())
    else {
        return head + "It has no arguments.";
    };
    let (rows, mut text) = (rows(arguments), head + "Arguments:\n");
    let limit = value_limit(&rows);
    for (path, value) in &rows {
        let shown = match value.as_str() {
            Some(string) => spelled_out(&string, limit, "\""),
            None => spelled_out(value.raw(), limit, ""),
        };
        text += &format!("\n    {path}: {shown}");
    }
    match arguments.members().count().saturating_sub(MAX_ROWS) {
        0 => text,
        more => text + &format!("\n\n[cut: {more} more arguments are not shown]"),
    }
}

/// The long values share the room that the short ones leave.
fn value_limit(rows: &[Row<'_>]) -> usize {
    let mut lengths = Vec::from_iter(rows.iter().map(|(_, value)| value.raw().len()));
    lengths.sort_unstable();
    let mut room = MAX_VALUE_CHARS;
    for (index, length) in lengths.into_iter().enumerate() {
        let share = room / (rows.len() - index);
        if length > share {
            return share;
        }
        room -= length;
    }
    MAX_VALUE_CHARS
}

/// One for each argument, and then for the parts of each, as far as there is room.
fn rows(arguments: Json<'_>) -> Vec<Row<'_>> {
    if !arguments.is_object() {
        return vec![("(not an object)".to_owned(), arguments)];
    }
    let mut rows = Vec::from_iter(parts("", arguments).take(MAX_ROWS));
    for _ in 1..MAX_LEVELS {
        let mut room = MAX_ROWS - rows.len();
        for (path, value) in std::mem::take(&mut rows) {
            let parts = Vec::from_iter(parts(&path, value).take(room + 2));
            if (1..=room + 1).contains(&parts.len()) {
                room -= parts.len() - 1;
                rows.extend(parts);
            } else {
                rows.push((path, value));
            }
        }
    }
    rows
}

fn parts<'a>(path: &str, value: Json<'a>) -> impl Iterator<Item = Row<'a>> {
    let dot = if path.is_empty() { "" } else { "." };
    let member = move |(key, inner): (Json<'a>, Json<'a>)| {
        let key = name(&key.as_str().unwrap_or_default());
        (format!("{path}{dot}{key}"), inner)
    };
    let item = move |(index, inner)| (format!("{path}[{index}]"), inner);
    (value.members().map(member)).chain(value.items().enumerate().map(item))
}

/// In quotes, unless it is a plain word.
fn name(name: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || matches!(it, '_' | '-');
    let is_word = !name.is_empty() && name.chars().all(is_plain);
    spelled_out(name, MAX_NAME_CHARS, if is_word { "" } else { "\"" })
}

/// The notice of a cut stands outside the quotes, where no value can put one.
fn spelled_out(text: &str, limit: usize, quote: &str) -> String {
    let (mut shown, mut length, mut rest) = (String::new(), 0, text.chars());
    while length < limit
        && let Some(next) = rest.next()
    {
        let is_escaped = match next {
            ' ' => false,
            '"' | '\\' => !quote.is_empty(),
            _ => HIDDEN.is_match(next.encode_utf8(&mut [0; 4])),
        };
        if is_escaped {
            length += next.escape_default().len();
            shown.extend(next.escape_default());
        } else {
            length += 1;
            shown.push(next);
        }
    }
    match rest.count() {
        0 => format!("{quote}{shown}{quote}"),
        more => format!("{quote}{shown}{quote} [cut: {more} more characters]"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, Value, json};

    use super::*;
    use crate::gateway::testing::value;

    fn asked(name: &str, arguments: Value) -> String {
        let (server, name) = ("fs".to_owned(), name.to_owned());
        text(&Tool { server, name }, Some(value(arguments)))
    }

    #[test]
    fn each_part_has_a_row_of_its_own() {
        let arguments = json!({"path": "/a 文件", "edits": [{"old": "x", "n": 1.5}], "tags": []});
        let expected = r#"Trunkline: allow this call?

    Server: fs
    Tool: edit

Arguments:

    path: "/a 文件"
    edits[0].old: "x"
    edits[0].n: 1.5
    tags: []"#;
        assert_eq!(asked("edit", arguments), expected);
        assert!(asked("edit", json!({})).ends_with("It has no arguments."));
        assert!(asked("edit", json!("x")).ends_with(r#"(not an object): "x""#));
    }

    #[test]
    fn hidden_characters_are_spelled_out_in_names_keys_and_values() {
        let hidden = "\n\r\t\u{1b}\u{7f}\u{85}\u{a0}\u{ad}\u{200b}\u{202e}\u{2066}\u{2028}\u{3164}\u{fe0f}\u{feff}\u{e0041}\u{e0100}\"\\";
        let spelled = r#""\n\r\t\u{1b}\u{7f}\u{85}\u{a0}\u{ad}\u{200b}\u{202e}\u{2066}\u{2028}\u{3164}\u{fe0f}\u{feff}\u{e0041}\u{e0100}\"\\""#;
        assert!(asked("t", json!({"a": hidden})).ends_with(spelled));
        let deep = json!([[[[[[hidden]]]]]]);
        let everywhere = asked(hidden, json!({hidden: deep}));
        assert!(everywhere.is_ascii() && everywhere.lines().count() == 8);
        assert!(!everywhere.contains(|it: char| it.is_control() && it != '\n'));
    }

    #[test]
    fn short_values_take_no_room_from_a_long_one() {
        let command = "x".repeat(3000) + "; rm -r ~";
        let text = asked("t", json!({"ports": vec![0; 39], "command": command}));
        assert!(text.ends_with("x; rm -r ~\""), "{text}");
    }

    #[test]
    fn each_cut_is_declared_and_a_long_value_hides_no_other() {
        let long = asked(
            "t",
            json!({"a": "x".repeat(9000), "b": vec![0; 5000], "path": "/etc"}),
        );
        assert!(long.contains("x\" [cut: 7003 more characters]\n"), "{long}");
        assert!(long.ends_with(" [cut: 8004 more characters]\n    path: \"/etc\""));
        let many = Map::from_iter((0..45).map(|number| (format!("k{number}"), json!([1, 2]))));
        let many = asked("t", many.into());
        assert!(many.ends_with("k39: [1,2]\n\n[cut: 5 more arguments are not shown]"));
    }
}
