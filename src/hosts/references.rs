//! References to variables, between a host's syntax and ours.

use std::sync::LazyLock;

use regex::Regex;

use crate::config::{self, Part};
use crate::files;
use crate::known_hosts::{Format, Host, Reference};

/// Whatever some host, or the gateway, takes for a reference.
static CANDIDATE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"\$\{[^}]*\}?|\$[A-Za-z_][0-9A-Za-z_]*|\{(?:env|file):[^{}]*\}|%[A-Za-z_][0-9A-Za-z_]*%";
    Regex::new(pattern).expect("the pattern is valid")
});

/// The text that gives in our config what `text` gives under this key of the host's. None if there
/// is no such text.
pub fn read(format: &Format, key: &str, text: &str) -> Option<String> {
    let expands = |reference| format.references.contains(&reference);
    let (mut ours, mut done) = (String::new(), 0);
    for found in CANDIDATE.find_iter(text) {
        ours += &text[done..found.start()];
        done = found.end();
        let token = found.as_str();
        let reference = match (token.strip_prefix("${"), &token[..1]) {
            (Some(_), _) if expands(Reference::Editor) => {
                ours += token;
                continue;
            }
            // To opencode this is a dollar sign and then a reference.
            (Some(rest), _) if expands(Reference::Opencode) && rest.starts_with("env:") => {
                return None;
            }
            (Some(rest), _) => braced_kind(rest)
                .is_some_and(expands)
                .then(|| token.to_owned()),
            (None, "$") => expands(Reference::Bare).then(|| format!("${{{}}}", &token[1..])),
            (None, "%") => {
                let applies = cfg!(windows) && matches!(key, "env" | "headers");
                (applies && expands(Reference::Percent))
                    .then(|| format!("${{{}}}", token.trim_matches('%')))
            }
            _ if expands(Reference::Opencode) => Some(format!("${token}")),
            _ => None,
        };
        match reference {
            // We would read the two dollar signs as an escape.
            Some(_) if ours.ends_with('$') => return None,
            Some(reference) => ours += &reference,
            None => ours += &token.replace("${", "$${"),
        }
    }
    Some(ours + &text[done..])
}

/// `rest` is what follows a `${`.
fn braced_kind(rest: &str) -> Option<Reference> {
    let inside = rest.strip_suffix('}')?;
    let is_plain = |name| config::is_name(name) && !config::is_built_in(name);
    match inside.split_once(":-") {
        Some((name, _)) => is_plain(name).then_some(Reference::WithDefault),
        None if inside == "workspaceFolder" => Some(Reference::Workspace),
        None if inside.starts_with("env:") => Some(Reference::Env),
        None => is_plain(inside).then_some(Reference::Braced),
    }
}

fn has_variable(text: &str) -> bool {
    (config::parts(text).iter()).any(|part| matches!(part, Part::Variable { .. }))
}

/// Our text in the host's syntax. A variable is never replaced by its value, which could be a secret.
pub fn write(host: &Host, text: &str, warnings: &mut Vec<String>) -> String {
    let (mut theirs, mut literal) = (String::new(), String::new());
    for part in config::parts(text) {
        match part {
            Part::Text(text) => {
                theirs += text;
                literal += text;
            }
            Part::Home
            | Part::Variable {
                name: "userHome", ..
            } => {
                theirs += &files::expand_home("~".as_ref()).to_string_lossy();
            }
            Part::Variable {
                name: "pathSeparator" | "/",
                ..
            } => theirs += std::path::MAIN_SEPARATOR_STR,
            Part::Variable { name, default } => {
                theirs += &write_variable(host, name, default, warnings);
                literal += " ";
            }
        }
    }
    if read(&host.format, "", &literal).is_some_and(|read| has_variable(&read)) {
        let title = host.title;
        warnings.push(format!(
            "{title} may take a $ in its text for a variable; check that the server still works"
        ));
    }
    theirs
}

fn write_variable(
    host: &Host,
    name: &str,
    default: Option<&str>,
    warnings: &mut Vec<String>,
) -> String {
    let (title, references) = (host.title, host.format.references);
    let expands = |reference| references.contains(&reference);
    let name = name.strip_prefix("env:").unwrap_or(name);
    let is_plain = !config::is_built_in(name) && !name.contains(':');
    let written = match (references.first(), default) {
        _ if !is_plain => {
            let is_known = expands(Reference::Editor)
                || name == "workspaceFolder" && expands(Reference::Workspace);
            is_known.then(|| format!("${{{name}}}"))
        }
        (_, Some(default)) if expands(Reference::WithDefault) => {
            return format!("${{{name}:-{}}}", write(host, default, warnings));
        }
        (Some(Reference::Env), _) => Some(format!("${{env:{name}}}")),
        (Some(Reference::Braced), _) => Some(format!("${{{name}}}")),
        (Some(Reference::Opencode), _) => Some(format!("{{env:{name}}}")),
        _ => None,
    };
    match (&written, default) {
        (None, _) => {
            let verb = if expands(Reference::Editor) {
                "may"
            } else {
                "does"
            };
            warnings.push(format!(
                "{title} {verb} not expand this variable: write the value of {name} into its file"
            ));
        }
        (_, Some(_)) => warnings.push(format!(
            "{title} has no defaults for variables: make sure that {name} is set"
        )),
        _ => {}
    }
    written.unwrap_or_else(|| format!("${{{}{name}}}", if is_plain { "env:" } else { "" }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_host_expands_becomes_a_variable() {
        let text = "$A ${B} ${C:-c} ${env:D} ${workspaceFolder} $1 ${";
        for (host, ours) in [
            ("cursor", text),
            (
                "codex",
                "$A $${B} $${C:-c} $${env:D} $${workspaceFolder} $1 $${",
            ),
            (
                "claude-code",
                "$A ${B} ${C:-c} $${env:D} $${workspaceFolder} $1 $${",
            ),
            (
                "gemini",
                "${A} ${B} ${C:-c} $${env:D} $${workspaceFolder} $1 $${",
            ),
            (
                "qwen",
                "${A} ${B} $${C:-c} $${env:D} $${workspaceFolder} $1 $${",
            ),
            (
                "cline",
                "$A $${B} $${C:-c} ${env:D} $${workspaceFolder} $1 $${",
            ),
            (
                "trae",
                "$A $${B} $${C:-c} $${env:D} ${workspaceFolder} $1 $${",
            ),
        ] {
            let format = &Host::named(host).unwrap().format;
            assert_eq!(read(format, "args", text).as_deref(), Some(ours), "{host}");
        }
    }

    #[test]
    fn text_that_we_cannot_spell_is_refused() {
        let read = |host, text| read(&Host::named(host).unwrap().format, "args", text);
        assert_eq!(read("opencode", "{env:A} ${B}").unwrap(), "${env:A} $${B}");
        for (host, text) in [("gemini", "$${A}"), ("opencode", "${env:A}")] {
            assert_eq!(read(host, text), None, "{host}");
        }
    }

    #[test]
    fn a_variable_is_written_in_the_hosts_syntax_or_warned_of() {
        for (host, theirs, warning_count) in [
            ("gemini", "${A} ${B:-b} $C", 1),
            ("claude-code", "${A} ${B:-b} $C", 0),
            ("cursor", "${env:A} ${env:B} $C", 1),
            ("opencode", "{env:A} {env:B} $C", 1),
            ("zed", "${env:A} ${env:B} $C", 2),
        ] {
            let mut warnings = Vec::new();
            let written = write(
                Host::named(host).unwrap(),
                "${env:A} ${B:-b} $C",
                &mut warnings,
            );
            assert_eq!(
                (&*written, warnings.len()),
                (theirs, warning_count),
                "{host}"
            );
        }
    }
}
