//! The syntax of variables: `${NAME}`, `${NAME:-default}`, `${secret:NAME}`, `${cmd:PROGRAM}`, `$${`
//! and a leading `~`.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// How deep braces may nest in a default, as in `${A:-${B:-c}}`.
const MAX_DEPTH: usize = 16;
/// At the start of a text, a `~` that is not the home folder.
pub const PLAIN_TILDE: &str = "${~}";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part<'t> {
    Text(&'t str),
    /// A leading `~`.
    Home,
    /// The name has its `env:`, `secret:` or `cmd:`, if it was written with one.
    Variable {
        name: &'t str,
        default: Option<&'t str>,
    },
}

pub fn parts(mut rest: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    if starts_at_home(rest) {
        parts.push(Part::Home);
        rest = &rest[1..];
    } else if let Some(after) = rest.strip_prefix(PLAIN_TILDE) {
        parts.push(Part::Text("~"));
        rest = after;
    }
    while let Some((before, after)) = rest.split_once("${") {
        let (part, length) = match before.ends_with('$') {
            true => (Part::Text("{"), 0),
            false => variable_at(after).unwrap_or((Part::Text("${"), 0)),
        };
        parts.extend([Part::Text(before), part]);
        rest = &after[length..];
    }
    parts.push(Part::Text(rest));
    parts
}

pub fn starts_at_home(text: &str) -> bool {
    text == "~" || text.starts_with("~/") || text.starts_with("~\\")
}

/// The text with opencode's `{env:NAME}` and `{file:PATH}` in our syntax.
pub fn from_opencode(text: &str) -> String {
    let (mut ours, mut done) = (String::new(), 0);
    for (open, _) in text.match_indices('{') {
        let inside = &text[open + 1..];
        let name = &inside[..inside.find(['{', '}']).unwrap_or(inside.len())];
        let is_reference = name.strip_prefix("env:").is_some_and(is_name)
            || name.starts_with("file:") && !name.contains([' ', '"', '\'', ',']);
        if is_reference && inside[name.len()..].starts_with('}') && !text[..open].ends_with('$') {
            ours.extend([&text[done..open], "$"]);
            done = open;
        }
    }
    ours + &text[done..]
}

/// The variable that `text`, which follows a `${`, starts with, and its length.
fn variable_at(text: &str) -> Option<(Part<'_>, usize)> {
    if is_deferred(text) {
        let inside = &text[..closing_brace(text)?];
        let (name, default) = match inside.split_once(":-") {
            Some((name, default)) if name.starts_with("secret:") => (name, Some(default)),
            _ => (inside, None),
        };
        return Some((Part::Variable { name, default }, inside.len() + 1));
    }
    let head = &text[..text.find(['}', '$']).unwrap_or(text.len())];
    let name = head.split_once(":-").map_or(head, |(name, _)| name);
    let bare = name.strip_prefix("env:").unwrap_or(name);
    if !(is_name(bare) || name == "/" || is_host_variable(name)) {
        return None;
    }
    let rest = &text[name.len()..];
    let default = match rest.strip_prefix(":-") {
        Some(default) => Some(&default[..closing_brace(default)?]),
        None if rest.starts_with('}') => None,
        None => return None,
    };
    let length = name.len() + default.map_or(0, |default| default.len() + 2) + 1;
    Some((Part::Variable { name, default }, length))
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 0;
    for (offset, byte) in text.bytes().enumerate() {
        match byte {
            b'}' if open == 0 => return Some(offset),
            b'}' => open -= 1,
            // Giving up here bounds the recursion, and keeps unclosed references linear.
            b'{' if open == MAX_DEPTH => return None,
            b'{' => open += 1,
            _ => {}
        }
    }
    None
}

/// Wider than a shell's names: Windows has `ProgramFiles(x86)`, and `${API-KEY}` is surely no text.
pub fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && (name.chars()).all(|letter| letter.is_alphanumeric() || "_-.()".contains(letter))
}

pub fn is_built_in(name: &str) -> bool {
    matches!(
        name,
        "userHome" | "workspaceFolder" | "workspaceFolderBasename" | "pathSeparator" | "/"
    )
}

/// Whether it is of a kind whose values only a host has.
pub fn is_host_variable(name: &str) -> bool {
    matches!(
        name.split_once(':').map_or("", |(kind, _)| kind),
        "input" | "config" | "command" | "file" | "secrets" | "workspaceFolder"
    )
}

/// Whether a name, or the text after a `${`, is of a secret or a program's output. A script may have
/// variables called `secret` and `cmd`, so a shell's `:-x`, `:0:4`, `:$i:1` and zsh's `:t` are not.
pub fn is_deferred(name: &str) -> bool {
    static SHELLS: LazyLock<Regex> = LazyLock::new(|| {
        let offset = r"[0-9 :-]+\}| *(?:\(|\$[^{]|\$\{#|-?[0-9A-Za-z_]*:[^-\\/])";
        let pattern = format!(r"^(?:secret|cmd):(?:[-=+?]|{offset})|^cmd:[A-Za-z]\}}");
        Regex::new(&pattern).expect("the pattern is valid")
    });
    (name.starts_with("secret:") || name.starts_with("cmd:")) && !SHELLS.is_match(name)
}

/// The `secret:NAME` and `cmd:PROGRAM ARGS` in any string of a value, also inside a default.
pub fn deferred_variables(value: &Value) -> Vec<String> {
    fn collect(text: &str, names: &mut Vec<String>) {
        for part in parts(text) {
            if let Part::Variable { name, default } = part {
                names.extend(is_deferred(name).then(|| name.to_owned()));
                default.inspect(|default| collect(default, names));
            }
        }
    }
    let mut names = Vec::new();
    visit_strings(&mut value.clone(), &mut |text| collect(text, &mut names));
    names
}

pub fn secret_names(value: &Value) -> Vec<String> {
    let name = |variable: String| Some(variable.strip_prefix("secret:")?.to_owned());
    deferred_variables(value)
        .into_iter()
        .filter_map(name)
        .collect()
}

/// Whether a path, as it is written, is taken from some folder.
pub fn is_relative(path: &str) -> bool {
    !path.is_empty() && !path.starts_with(['~', '$']) && Path::new(path).is_relative()
}

/// Calls `visit` with every string value, at any depth.
pub fn visit_strings(value: &mut Value, visit: &mut dyn FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| visit_strings(item, visit)),
        Value::Object(members) => members
            .values_mut()
            .for_each(|member| visit_strings(member, visit)),
        _ => {}
    }
}
