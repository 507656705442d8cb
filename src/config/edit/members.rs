//! Adds, changes and removes an object's members in a JSON text with comments.
//!
//! The parser's own editing drops the comments beside a removed member and cannot carry text
//! from one file to another, so this splices at the positions that the parser reports.

use std::ops::Range;

use jsonc_parser::ast::{Object, ObjectProp};
use jsonc_parser::common::Ranged;
use jsonc_parser::{Scanner, ScannerOptions};
use serde_json::Value;

use super::member_text::{MemberText, dedent, reindent, render};
use crate::config::parse::text::line_start;

/// A range of a text, and what takes its place.
pub type Edit = (Range<usize>, String);

pub fn newline(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// One level of the text's indentation.
pub fn indent_unit(text: &str) -> &str {
    let has_key = |line: &&str| line.trim_start().starts_with('"');
    let mut indents = text.lines().filter(has_key).map(|line| indent_at(line, 0));
    indents.find(|indent| !indent.is_empty()).unwrap_or("  ")
}

pub fn replace(text: &str, old: &ObjectProp, value: &Value) -> String {
    let indent = indent_at(text, old.start());
    let value = reindent(&render(value, indent_unit(text)), indent, newline(text));
    splice(text, vec![(old.value.start()..old.value.end(), value)])
}

pub fn add(text: &str, object: &Object, key: &str, value: &Value) -> String {
    let member_text = MemberText::new(key, value, indent_unit(text));
    append(text, object, &[member_text])
}

pub fn append(text: &str, object: &Object, new: &[MemberText]) -> String {
    let close = object.end() - 1;
    let last = object.properties.last();
    let trailing_comma = last.and_then(|last| comma_in(text, last.end()..close));
    let is_multi_line = starts_its_line(text, close);
    if let Some(last) =
        last.filter(|_| !is_multi_line && new.iter().all(MemberText::fits_in_a_line))
    {
        let addition = new.iter().map(|member| format!(", {}", member.text));
        return splice(text, vec![(last.end()..last.end(), addition.collect())]);
    }

    let (newline, outer) = (newline(text), indent_at(text, object.start()));
    let indent = match last.filter(|last| starts_its_line(text, last.start())) {
        Some(last) => indent_at(text, last.start()).to_owned(),
        None => [outer, indent_unit(text)].concat(),
    };
    let lines = new.iter().enumerate().map(|(index, member)| {
        let has_comma = trailing_comma.is_some() || index + 1 < new.len();
        let comma = if has_comma { "," } else { "" };
        [&member.text, comma, &member.trailing_comments].concat()
    });
    let member = reindent(&Vec::from_iter(lines).join("\n"), &indent, newline);
    let mut edits = Vec::new();
    if let Some(last) = last.filter(|_| trailing_comma.is_none()) {
        edits.push((last.end()..last.end(), ",".to_owned()));
    }
    edits.push(if is_multi_line {
        let line = line_start(text, close);
        (line..line, format!("{indent}{member}{newline}"))
    } else {
        let end = text[..close].trim_end_matches([' ', '\t']).len();
        let lines = format!("{newline}{indent}{member}{newline}{outer}");
        (end..close, lines)
    });
    splice(text, edits)
}

pub fn copy(text: &str, object: &Object, member: &ObjectProp) -> MemberText {
    let trivia = Trivia::of(text, object, member);
    let indent = indent_at(text, trivia.top);
    let trailing = trivia.beside.iter().filter(|token| !is_comma(text, token));
    MemberText {
        text: dedent(&text[trivia.top..member.end()], indent),
        trailing_comments: trailing
            .map(|token| format!(" {}", dedent(&text[token.clone()], indent)))
            .collect(),
    }
}

/// The edits that remove the comments which [`copy`] carries.
pub fn comment_removal(text: &str, object: &Object, member: &ObjectProp) -> [Edit; 2] {
    let Trivia { top, beside, .. } = Trivia::of(text, object, member);
    let has_comma = beside.iter().any(|token| is_comma(text, token));
    let end = beside.last().map_or(member.end(), |token| token.end);
    [
        (top..member.start(), String::new()),
        (member.end()..end, if has_comma { "," } else { "" }.into()),
    ]
}

pub fn remove(text: &str, object: &Object, member: &ObjectProp) -> String {
    splice(text, removal(text, object, member))
}

/// The edits that remove a member. Those of two members overlap only if they are neighbours.
pub fn removal(text: &str, object: &Object, member: &ObjectProp) -> Vec<Edit> {
    let trivia = Trivia::of(text, object, member);
    let comma = trivia.beside.first().filter(|token| is_comma(text, token));
    let mut cut = member.start()..comma.map_or(member.end(), |comma| comma.end);
    let comma = trivia.comma.filter(|comma| !cut.contains(&comma.start));
    let rest = &text[cut.end..];
    let rest_of_line = rest.split_inclusive('\n').next().unwrap_or_default();
    if starts_its_line(text, cut.start) && rest_of_line.trim().is_empty() {
        cut = line_start(text, cut.start)..cut.end + rest_of_line.len();
        cut = with_spare_blank_line(text, cut);
    } else if comma.as_ref().is_some_and(|comma| comma.end <= cut.start) {
        cut.start = text[..cut.start].trim_end_matches([' ', '\t']).len();
    } else {
        cut.end += rest.len() - rest.trim_start_matches([' ', '\t']).len();
    }
    let cuts = comma.into_iter().chain([cut]);
    cuts.map(|range| (range, String::new())).collect()
}

/// The commas and comments that belong to a member.
struct Trivia {
    /// Where the comments directly above it start, or else the member itself.
    top: usize,
    /// What follows it on its last line.
    beside: Vec<Range<usize>>,
    /// The comma that has to go when it does.
    comma: Option<Range<usize>>,
}

impl Trivia {
    fn of(text: &str, object: &Object, member: &ObjectProp) -> Self {
        let members = &object.properties;
        let index = members.partition_point(|other| other.start() < member.start());
        let (previous, next) = (members[..index].last(), members.get(index + 1));
        let before = previous.map_or(object.start() + 1, Ranged::end)..member.start();
        let after = member.end()..next.map_or(object.end() - 1, Ranged::start);

        let mut top = member.start();
        for token in Vec::from_iter(tokens(text, before.clone())).iter().rev() {
            let is_adjacent = text[token.end..top].matches('\n').count() <= 1;
            if is_comma(text, token) || !is_adjacent || !starts_its_line(text, token.start) {
                break;
            }
            top = token.start;
        }
        let is_beside = |token: &Range<usize>| !text[member.end()..token.start].contains('\n');
        let beside = tokens(text, after.clone()).filter(is_beside).collect();
        let comma = comma_in(text, after).or_else(|| comma_in(text, before));
        Self { top, beside, comma }
    }
}

/// The tokens of a range. In a gap between members, they are commas and comments.
pub fn tokens(text: &str, gap: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut scanner = Scanner::new(&text[gap.clone()], &ScannerOptions::default());
    std::iter::from_fn(move || {
        scanner.scan().ok()??;
        Some(gap.start + scanner.token_start()..gap.start + scanner.token_end())
    })
}

fn comma_in(text: &str, gap: Range<usize>) -> Option<Range<usize>> {
    tokens(text, gap).find(|token| is_comma(text, token))
}

fn is_comma(text: &str, token: &Range<usize>) -> bool {
    &text[token.clone()] == ","
}

/// Removing a paragraph must not leave two blank lines, or one beside a brace.
fn with_spare_blank_line(text: &str, lines: Range<usize>) -> Range<usize> {
    let above = text[..lines.start].split_inclusive('\n').next_back();
    let below = text[lines.end..].split_inclusive('\n').next();
    let (above, below) = (above.unwrap_or_default(), below.unwrap_or_default());
    match (above.trim(), below.trim()) {
        ("", next) if next.is_empty() || next.starts_with('}') => {
            lines.start - above.len()..lines.end
        }
        (previous, "") if previous.ends_with('{') => lines.start..lines.end + below.len(),
        _ => lines,
    }
}

fn starts_its_line(text: &str, offset: usize) -> bool {
    text[line_start(text, offset)..offset].trim().is_empty()
}

fn indent_at(text: &str, offset: usize) -> &str {
    let line = &text[line_start(text, offset)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// Ranges that start together apply in the order given.
pub fn splice(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| range.start);
    let (mut spliced, mut copied) = (String::new(), 0);
    for (range, new) in edits {
        spliced.extend([&text[copied..range.start.max(copied)], &new]);
        copied = range.end.max(copied);
    }
    spliced + &text[copied..]
}
