//! Text that stands where a value should: a README's placeholder, or a reference of an unknown kind.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Values;
use crate::config::parse::fields::fold;
use crate::config::parse::keys::SERVER_KEYS;
use crate::config::parse::template::{is_deferred, is_host_variable, is_name};
use crate::config::{Object, Problem};
use crate::redact::{Redactor, is_sample_value};

/// PowerShell's scopes and Log4j's lookups, which the server's own program fills in.
const PROGRAMS_SCHEMES: [&str; 9] = [
    "global", "script", "local", "private", "using", "variable", "sys", "date", "ctx",
];
/// In capitals, any other is taken for a variable with a default, as in Spring's `${HOST:localhost}`.
const SCHEMES_IN_ANY_CASE: [&str; 5] = ["env", "secret", "cmd", "vault", "keychain"];

/// Each string that the gateway reads in an entry, after the words for its place.
fn strings(entry: &Object) -> Vec<(String, &str)> {
    let mut found = Vec::new();
    for (key, value) in entry
        .iter()
        .filter(|(key, _)| SERVER_KEYS.contains(&key.as_str()))
    {
        match value {
            Value::String(text) => found.push((format!("\"{key}\""), text.as_str())),
            Value::Array(items) => found.extend((1..).zip(items).filter_map(|(number, item)| {
                Some((format!("item {number} of \"{key}\""), item.as_str()?))
            })),
            Value::Object(members) => found.extend(members.iter().filter_map(|(name, member)| {
                Some((format!("\"{name}\" in \"{key}\""), member.as_str()?))
            })),
            _ => {}
        }
    }
    found
}

/// `entry` is expanded, and `variables` are those of its `envFile` and `env`.
pub fn placeholders(entry: &Object, variables: &Values) -> Vec<String> {
    let is_in_env = |name: &str| entry.get("env").is_some_and(|env| env.get(name).is_some());
    let from_file = variables.iter().filter(|(name, _)| !is_in_env(name));
    let from_file = from_file.map(|(name, text)| (format!("{name} in its \"envFile\""), &**text));
    let warning = |(place, text): (String, &str)| {
        Some(format!(
            "{place} holds {}, which is a placeholder from its instructions; put the real value there",
            placeholder(text)?
        ))
    };
    let texts = strings(entry).into_iter().chain(from_file);
    let is_about_tools = |place: &str| place.ends_with("Tools\"") || place.ends_with("\"rename\"");
    let texts = texts.filter(|(place, _)| !is_about_tools(place));
    texts.filter_map(warning).collect()
}

/// The whole text, or a part of it such as a header's token or a URL's parameter.
fn placeholder(text: &str) -> Option<&str> {
    let parts = || text.split(['=', '&', '?', '/', ':', '@', ',', '"']);
    let after_a_word = parts().filter_map(|part| Some(part.trim().split_once(' ')?.1));
    let candidates = parts().chain(after_a_word).chain(text.split_whitespace());
    let is_a_path = |word: &&str| word.replace('\\', "/").to_lowercase().contains("/path/to/");
    let sample = candidates.map(str::trim).find(|part| is_sample_value(part));
    sample.or_else(|| text.split([' ', '=', '?', '@']).find(is_a_path))
}

/// Refuses `${vault:key}` and its kind, which would reach the server as text. A script may have them.
pub fn check_schemes(entry: &Object) -> Result<(), Problem> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        // What follows the colon is no shell's `:-x`, `:1:2`, `:i:1` or `:h`.
        let pattern = r"(\$?)\$\{([A-Za-z][\w-]*):([\p{L}_/.~@][^:}][^}]*)\}";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let is_script_flag = |word: &str| {
        let flags = ["-c", "-lc", "-ic", "-ec", "/c", "-command", "--eval"];
        flags.contains(&word.to_lowercase().as_str())
    };
    let mut is_script = false;
    for (place, text) in strings(entry) {
        let is_command_line = place.ends_with("\"args\"") || place.ends_with("\"command\"");
        is_script |= is_command_line && text.split_whitespace().any(is_script_flag);
        if is_script && is_command_line || !text.contains("${") {
            continue;
        }
        for found in REFERENCE.captures_iter(text) {
            let (whole, [escape, scheme, rest]) = found.extract();
            let name = rest.split_once(":-").map_or(rest, |(name, _)| name);
            let is_ours = scheme == "env" && is_name(name)
                || is_host_variable(&whole[2..])
                || is_deferred(&whole[2..]);
            let is_scheme = scheme.starts_with(char::is_lowercase)
                && !PROGRAMS_SCHEMES.contains(&scheme)
                || SCHEMES_IN_ANY_CASE.contains(&fold(scheme).as_str());
            if escape.is_empty() && is_scheme && !is_ours {
                return Err(Problem::new(
                    "unknown-variable",
                    format!(
                        "{place} has {}, a kind of variable that the gateway does not know",
                        readable(whole)
                    ),
                    "use ${env:NAME}, ${secret:NAME} or ${cmd:PROGRAM} instead; if the server is to get this very text, begin it with $${",
                ));
            }
        }
    }
    Ok(())
}

/// The reference, or only its scheme if the rest could hold a secret.
pub fn readable(reference: &str) -> String {
    let is_plain = !reference.contains(' ') && Redactor::default().text(reference) == reference;
    match reference.split_once(':') {
        Some((scheme, _)) if !is_plain => format!("{scheme}:…}}"),
        _ => reference.to_owned(),
    }
}
