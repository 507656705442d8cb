//! `NAME=value` files, read as the hosts read them: a `$` in a value is plain text.
//!
//! The dotenv crates expand `$` and refuse spaces and backslashes, which would silently change
//! passwords and break Windows paths.

use std::collections::BTreeMap;

use super::text::without_bom;

#[derive(Debug, Default, PartialEq)]
pub struct EnvFile {
    pub values: BTreeMap<String, String>,
    /// Each gives a line number and never the line, which may hold a secret.
    pub warnings: Vec<String>,
}

pub fn parse(text: &str) -> EnvFile {
    let text = without_bom(text).replace("\r\n", "\n").replace('\r', "\n");
    let mut file = EnvFile::default();
    let (mut rest, mut number) = (text.as_str(), 1);
    while !rest.is_empty() {
        let line = rest.split('\n').next().unwrap_or_default();
        let mut length = line.len();
        let mut warn = |what: &str| file.warnings.push(format!("line {number} {what}"));
        let assignment = line.split_once('=');
        match assignment.map(|(left, right)| (name_of(left), right)) {
            _ if is_blank_or_comment(line) => {}
            Some((Some(name), right)) => {
                let value = right.trim_start();
                let start = line.len() - value.len();
                let value = if let Some((value, used)) = quoted(&rest[start..]) {
                    length = length.max(start + used);
                    value
                } else {
                    if value.starts_with(['"', '\'', '“', '‘']) {
                        warn("has a curly or unmatched quote, which becomes part of the value");
                    }
                    unquoted(right)
                };
                file.values.insert(name.to_owned(), value);
            }
            None if line.contains('＝') => warn("is ignored: its ＝ is full-width punctuation"),
            _ => warn("is ignored: it is not NAME=value"),
        }
        number += rest[..length].matches('\n').count() + 1;
        rest = rest.get(length + 1..).unwrap_or_default();
    }
    file
}

fn is_blank_or_comment(line: &str) -> bool {
    matches!(line.trim_start().chars().next(), None | Some('#'))
}

/// Lines are often copied from instructions for sh, cmd or PowerShell.
fn name_of(left: &str) -> Option<&str> {
    let left = left.trim();
    let name = ["export ", "export\t", "set ", "SET ", "$env:"]
        .iter()
        .find_map(|keyword| left.strip_prefix(keyword))
        .map_or(left, str::trim_start);
    let is_allowed = |letter: char| letter.is_alphanumeric() || "_.-".contains(letter);
    (!name.is_empty() && name.chars().all(is_allowed)).then_some(name)
}

fn unquoted(value: &str) -> String {
    let marks = [" #", "\t#"].iter();
    let comment = marks.filter_map(|mark| value.find(mark)).min();
    value[..comment.unwrap_or(value.len())].trim().to_owned()
}

/// A quoted value, which may span lines, and how far it reaches with any comment after it.
fn quoted(text: &str) -> Option<(String, usize)> {
    let inside = text.strip_prefix(['"', '\'', '`'])?;
    let quote = text.chars().next()?;
    let is_windows_path = inside.get(1..3) == Some(":\\") || inside.starts_with("\\\\");
    let has_escapes = quote == '"' && !is_windows_path;
    let (end, _) = (inside.match_indices(quote))
        .find(|(at, _)| !(has_escapes && inside[..*at].ends_with('\\')))?;
    let after = inside[end + 1..].split('\n').next().unwrap_or_default();
    let value = match &inside[..end] {
        value if has_escapes => value.replace("\\n", "\n").replace("\\\"", "\""),
        value => value.to_owned(),
    };
    is_blank_or_comment(after).then_some((value, end + 2 + after.len()))
}
