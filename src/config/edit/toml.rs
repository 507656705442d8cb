//! The same edits in TOML. Tables are added and removed as whole lines, so no other byte changes.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use toml_edit::{DocumentMut, InlineTable, Item, Key, Table, TableLike};

use super::members::newline;
use super::transfer::Comments;
use crate::config::Problem;
use crate::config::parse::text::line_start;

type Parsed<'t> = toml_edit::Document<&'t str>;

/// `name` is for messages.
pub fn check(text: &str, section: &str, name: impl Display) -> Result<(), Problem> {
    let parsed = Parsed::parse(text).map_err(|error| {
        // The line itself is not quoted: it may hold a key that no redactor has learnt yet.
        let offset = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
        let line = text[..offset].matches('\n').count() + 1;
        let column = text[line_start(text, offset)..offset].chars().count() + 1;
        let (cause, hint) = explain(
            &text[line_start(text, offset)..],
            &text[offset..],
            error.message(),
        );
        let cause = format!("{name} is not valid TOML at line {line}, column {column}: {cause}");
        Problem::new("config-syntax", cause, hint)
    })?;
    if parsed.get(section).is_some_and(|it| !it.is_table_like()) {
        let cause = format!("\"{section}\" in {name} is not a table");
        let hint = format!("give each server a heading of its own, like [{section}.NAME]");
        return Err(Problem::new("config-syntax", cause, hint));
    }
    Ok(())
}

/// The cause and a hint, from the text that starts at the error's line and at the error.
fn explain(line: &str, rest: &str, message: &str) -> (String, &'static str) {
    let line = line.lines().next().unwrap_or_default();
    let is_look_alike = |letter: &char| !letter.is_ascii() && !letter.is_alphanumeric();
    let mut word = rest
        .chars()
        .take_while(|letter| !letter.is_ascii_whitespace());
    if line.starts_with("```") {
        (
            "it holds a Markdown code fence".into(),
            "delete the lines that start with ```",
        )
    } else if line.contains('\r') {
        (
            "a line ends with a carriage return alone".into(),
            "save it with LF or CRLF line ends",
        )
    } else if let Some(found) = word.find(is_look_alike) {
        let cause = format!(
            "\"{found}\" (U+{:04X}) only looks like a plain quote, space or sign",
            found as u32
        );
        (
            cause,
            "type it again, with smart quotes off and the input method set to English",
        )
    } else {
        (
            message.into(),
            r"correct it there; a Windows path goes between single quotes ('C:\Users\me')",
        )
    }
}

pub fn root(text: &str) -> Value {
    Parsed::parse(text).map_or(Value::Null, |parsed| to_json(parsed.as_item()))
}

/// The comments above each entry and inside it, without their `#`.
pub fn comments(text: &str, section: &str) -> HashMap<String, Vec<String>> {
    let (parsed, all) = (Parsed::parse(text).ok(), Vec::from_iter(all_comments(text)));
    let Some(servers) = parsed.as_ref().and_then(|parsed| parsed.get(section)) else {
        return HashMap::new();
    };
    let before = |offset: usize| all.partition_point(|comment| comment.start < offset);
    let with_its_lines =
        |piece: Range<usize>| comments_above(text, piece.start)..line_end(text, piece.end);
    let of_entry = |(id, entry): (&str, &Item)| {
        let places = match servers.is_table() {
            true => Vec::from_iter(pieces(entry).into_iter().map(with_its_lines)),
            false => Vec::from_iter(entry.span()),
        };
        let own = places
            .iter()
            .flat_map(|place| before(place.start)..before(place.end));
        let lines = BTreeSet::from_iter(own).into_iter();
        let lines = lines.map(|index| text[all[index].clone()][1..].trim_end().to_owned());
        (id.to_owned(), lines.collect())
    };
    let entries = servers
        .as_table_like()
        .into_iter()
        .flat_map(TableLike::iter);
    entries.map(of_entry).collect()
}

pub fn all_comments(text: &str) -> impl Iterator<Item = Range<usize>> {
    static STRING_OR_COMMENT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r#"(?s)"{3}(\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(\\.|[^"\\])*"|'[^']*'|#[^\r\n]*"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    let found = STRING_OR_COMMENT.find_iter(text);
    found
        .filter(|token| token.as_str().starts_with('#'))
        .map(|token| token.range())
}

/// Each entry is an id, a value and the lines of its comments.
pub fn append(text: &str, section: &str, entries: &[(&str, &Value, Vec<String>)]) -> String {
    if Parsed::parse(text).is_ok_and(|parsed| parsed.get(section).is_some_and(Item::is_value)) {
        return rewrite(text, section, |servers| {
            for (id, value, _) in entries {
                servers.insert(id, to_toml(value).into());
            }
        });
    }
    let tables = entries.iter().map(|(id, value, comments)| {
        let members = value.as_object().into_iter().flatten();
        let table = Table::from_iter(members.map(|(key, value)| (key, to_toml(value))));
        let comments = String::from_iter(comments.iter().map(|line| format!("#{line}\n")));
        format!("{comments}[{section}.{}]\n{table}", Key::new(*id))
    });
    let gap = match text {
        "" => "",
        _ if text.ends_with('\n') => "\n",
        _ => "\n\n",
    };
    let added = gap.to_owned() + &Vec::from_iter(tables).join("\n");
    text.to_owned() + &added.replace('\n', newline(text))
}

pub fn remove(text: &str, section: &str, ids: &[&str], comments: Comments) -> String {
    let parsed = Parsed::parse(text).ok();
    let servers = parsed.as_ref().and_then(|parsed| parsed.get(section));
    let entries = Vec::from_iter(ids.iter().filter_map(|id| servers?.get(id)));
    // The entries of an inline table share their lines.
    if !entries.is_empty() && servers.is_some_and(Item::is_value) {
        return rewrite(text, section, |servers| {
            ids.iter().for_each(|id| drop(servers.remove(id)));
        });
    }
    let mut pieces = Vec::from_iter(entries.into_iter().flat_map(pieces));
    pieces.sort_by_key(|piece| piece.start);
    let mut text = text.to_owned();
    for piece in pieces.into_iter().rev() {
        let end = line_end(&text, piece.end);
        let mut start = match comments {
            Comments::Remove => comments_above(&text, piece.start),
            Comments::Keep => line_start(&text, piece.start),
        };
        // Removing a paragraph must not leave two blank lines.
        let above = text[..start].split_inclusive('\n').next_back();
        if text[end..line_end(&text, end)].trim().is_empty() {
            start -= above
                .filter(|line| line.trim().is_empty())
                .map_or(0, str::len);
        }
        text.replace_range(start..end, "");
    }
    text
}

pub fn set_key(text: &str, section: &str, id: &str, key: &str, value: Option<&Value>) -> String {
    rewrite(text, section, |servers| {
        if let Some(entry) = servers.get_mut(id).and_then(Item::as_table_like_mut) {
            set_member(entry, key, value);
        }
    })
}

/// Changes only what differs, so that a table stays a table and comments stay where they are.
fn set_member(table: &mut dyn TableLike, key: &str, value: Option<&Value>) {
    match (table.get_mut(key), value) {
        (_, None) => drop(table.remove(key)),
        (Some(old), Some(value)) if to_json(old) == *value => {}
        (Some(old), Some(Value::Object(members))) if old.is_table_like() => {
            let before = to_json(old);
            let before = before.as_object().into_iter().flatten();
            for (name, _) in before.chain(members) {
                if let Some(inner) = old.as_table_like_mut() {
                    set_member(inner, name, members.get(name));
                }
            }
        }
        (Some(Item::Value(old)), Some(value)) => {
            let decor = old.decor().clone();
            *old = to_toml(value);
            *old.decor_mut() = decor;
        }
        (_, Some(value)) => drop(table.insert(key, to_toml(value).into())),
    }
}

fn rewrite(text: &str, section: &str, change: impl FnOnce(&mut dyn TableLike)) -> String {
    let Ok(mut document) = text.parse::<DocumentMut>() else {
        return text.to_owned();
    };
    if let Some(servers) = document.get_mut(section).and_then(Item::as_table_like_mut) {
        change(servers);
    }
    let rewritten = document.to_string().replace("\r\n", "\n");
    rewritten.replace('\n', newline(text))
}

/// An entry's headings and `key = value` pairs.
fn pieces(entry: &Item) -> Vec<Range<usize>> {
    fn collect(item: &Item, pieces: &mut Vec<Range<usize>>) {
        let tables: Vec<&Table> = match item {
            Item::Table(table) => vec![table],
            Item::ArrayOfTables(tables) => tables.iter().collect(),
            _ => return pieces.extend(item.span()),
        };
        for table in tables {
            let has_heading = !table.is_implicit() && !table.is_dotted();
            pieces.extend(table.span().filter(|_| has_heading));
            table.iter().for_each(|(_, item)| collect(item, pieces));
        }
    }
    let mut pieces = Vec::new();
    collect(entry, &mut pieces);
    pieces
}

/// Where the comment lines directly above this offset's line start.
fn comments_above(text: &str, offset: usize) -> usize {
    let start = line_start(text, offset);
    let above = text[..start].split_inclusive('\n').rev();
    // The last line of a multi-line string may begin with a `#` too.
    let is_comment = |line: &&str| {
        line.trim_start().starts_with('#') && !line.contains("\"\"\"") && !line.contains("'''")
    };
    start - above.take_while(is_comment).map(str::len).sum::<usize>()
}

fn line_end(text: &str, offset: usize) -> usize {
    text[offset..]
        .find('\n')
        .map_or(text.len(), |length| offset + length + 1)
}

fn to_json(item: &Item) -> Value {
    use toml_edit::Value as Toml;
    if let Some(table) = item.as_table_like() {
        return table
            .iter()
            .map(|(key, item)| (key, to_json(item)))
            .collect();
    }
    match item.clone().into_value() {
        Ok(Toml::Array(items)) => items
            .into_iter()
            .map(|item| to_json(&item.into()))
            .collect(),
        Ok(Toml::String(text)) => text.into_value().into(),
        Ok(Toml::Integer(number)) => number.into_value().into(),
        Ok(Toml::Float(number)) => number.into_value().into(),
        Ok(Toml::Boolean(flag)) => flag.into_value().into(),
        Ok(Toml::Datetime(time)) => time.into_value().to_string().into(),
        _ => Value::Null,
    }
}

fn to_toml(value: &Value) -> toml_edit::Value {
    match value {
        Value::Object(members) => {
            InlineTable::from_iter(members.iter().map(|(key, value)| (key, to_toml(value)))).into()
        }
        Value::Array(items) => items.iter().map(to_toml).collect(),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => whole.into(),
            None => number.as_f64().unwrap_or_default().into(),
        },
        Value::Bool(flag) => (*flag).into(),
        Value::String(text) => text.into(),
        Value::Null => "".into(),
    }
}
