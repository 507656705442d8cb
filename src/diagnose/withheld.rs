//! Which of the variables that `inheritEnv: false` keeps back a server that failed probably needs.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Diagnosis, Output};
use crate::config::Command;
use crate::redact::is_secret_name;

const MAX_NAMES: usize = 4;
/// The faults that no variable mends.
const OTHER_FAULTS: &str = "port-in-use lock-in-use damaged-npx-cache needs-terminal script-not-found needs-mcp-1 reads-only-frames program-not-found";
/// Words that begin many variables' names, and say nothing of whose they are.
const GENERAL_WORDS: &str = "access api app auth base client config debug default env error host http https key last log max mcp min new node not npm old output path port python run secret server service session shell system term test the token url use user";
/// A word, and the start of its variables' names where that is another.
const FAMILIES: [(&str, &str); 9] = [
    ("github", "GH_"),
    ("gcp", "GOOGLE_"),
    ("gcloud", "CLOUDSDK_"),
    ("kubernetes", "KUBE"),
    ("kubectl", "KUBE"),
    ("postgres", "PG"),
    ("modulenotfounderror", "PYTHONPATH"),
    ("module_not_found", "NODE_PATH"),
    ("libraries", "LD_LIBRARY_PATH"),
];

/// `withheld` has the names of our variables that the server did not get. No value is ever seen here.
pub fn name_likely_variables(
    mut why: Diagnosis,
    (id, command): (&str, &Command),
    output: &Output,
    withheld: &[String],
) -> Diagnosis {
    if withheld.is_empty() || OTHER_FAULTS.split(' ').any(|code| code == why.code) {
        return why;
    }
    let said = Vec::from_iter(
        output
            .lines()
            .chain(why.evidence.iter().map(String::as_str)),
    );
    let entry = [id, &command.program].into_iter();
    let entry = Vec::from_iter(entry.chain(command.args.iter().map(String::as_str)));
    let is_named = |name: &&String| {
        said.iter().any(|line| names_it(line, name))
            || entry.iter().any(|word| passes_it(word, name))
    };
    let mut likely = Vec::from_iter(withheld.iter().filter(is_named));
    if likely.is_empty() {
        let words = subjects(&entry, &said);
        likely.extend(withheld.iter().filter(|name| is_related(name, &words)));
    }
    likely.sort_by_key(|name| (!is_secret_name(name), *name));
    likely.truncate(MAX_NAMES);
    let names = Vec::from_iter(likely.iter().map(|name| name.as_str())).join(" or ");
    let rule = "a server that is shared or has \"inheritEnv\": false gets only the basic variables";
    match likely.first() {
        Some(name) => {
            why.cause += &format!("; {names} is probably missing");
            let otherwise = match &*why.code {
                "missing-key" => String::new(),
                _ => format!("; otherwise, {}", why.hint),
            };
            why.hint = format!(
                "it is set here, but {rule}: put \"{name}\": \"${{{name}}}\" in its \"env\" (with `add`, pass --env {name}){otherwise}"
            );
        }
        None => why.hint += &format!("; {rule}, so name in \"env\" any other that it reads"),
    }
    why
}

fn tokens(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
}

/// A name of one word, such as `DEBUG`, is also an everyday word in a log.
fn names_it(line: &str, name: &str) -> bool {
    if name.trim_matches('_').contains('_') {
        // Pydantic reports a setting by its name in lower case.
        return tokens(line).any(|token| token.eq_ignore_ascii_case(name));
    }
    let lower = line.to_lowercase();
    let marks = [
        "variable", "env", "not set", "unset", "missing", "required", "keyerror", "$",
    ];
    let is_label = line
        .trim_start_matches(|letter: char| !letter.is_alphabetic())
        .strip_prefix(name);
    name.len() > 1
        && tokens(line).any(|token| token == name)
        && marks.iter().any(|mark| lower.contains(mark))
        && !is_label.is_some_and(|rest| rest.starts_with([':', ']']))
}

/// As in `docker run -e NAME`, and a script's `$NAME`.
fn passes_it(argument: &str, name: &str) -> bool {
    name.len() > 1 && tokens(argument).any(|token| token == name)
}

/// The words of the entry and of the output, but not of the folders that things happen to be in.
fn subjects(entry: &[&str], said: &[&str]) -> BTreeSet<String> {
    let own = entry
        .iter()
        .map(|word| match word.rsplit_once("node_modules") {
            Some((_, package)) => package,
            None if Path::new(word).has_root() => word.rsplit(['/', '\\']).next().unwrap_or(word),
            None => word,
        });
    let prose = said.iter().flat_map(|line| line.split_whitespace());
    let all = own.chain(prose.filter(|word| !word.contains(['/', '\\'])));
    let words = all
        .flat_map(tokens)
        .flat_map(|word| word.split('_').take(1).chain([word]));
    words.map(str::to_lowercase).collect()
}

fn is_related(name: &str, words: &BTreeSet<String>) -> bool {
    let first = name
        .split_once('_')
        .map_or("", |(first, _)| first)
        .to_lowercase();
    let is_specific = first.len() > 2 && !GENERAL_WORDS.split(' ').any(|word| word == first);
    is_specific && words.contains(&first)
        || (FAMILIES.iter()).any(|(word, start)| name.starts_with(start) && words.contains(*word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_output_names_a_variable_before_the_entry_suggests_one() {
        let withheld =
            "_ DEBUG DISPLAY GH_TOKEN GITLAB_URL GITLAB_TOKEN NODE_ENV PYTHONPATH WIKI_KEY WORK_ID";
        let withheld = Vec::from_iter(withheld.split(' ').map(str::to_owned));
        for (args, line, expected) in [
            ("@x/mcp-gitlab", "KeyError: 'WIKI_KEY'", "WIKI_KEY"),
            ("", "wiki_key Field required", "WIKI_KEY"),
            ("", "Missing X server or $DISPLAY", "DISPLAY"),
            ("run -e WIKI_KEY image", "", "WIKI_KEY"),
            ("@x/mcp-gitlab", "401", "GITLAB_TOKEN or GITLAB_URL"),
            ("", "Not logged in to GitHub.", "GH_TOKEN"),
            ("", "ModuleNotFoundError: No module named 'a'", "PYTHONPATH"),
            (
                "/work/a.js",
                "[DEBUG] node: a key is missing, in /work/a.js",
                "",
            ),
        ] {
            let command = Command {
                args: args.split(' ').map(str::to_owned).collect(),
                ..Command::default()
            };
            let output = Output {
                stderr: vec![line.into()],
                ..Output::default()
            };
            let why = Diagnosis::new("exited-early", "", "");
            let why = name_likely_variables(why, ("a", &command), &output, &withheld);
            let named = why.cause.trim_start_matches("; ");
            assert_eq!(
                named.trim_end_matches(" is probably missing"),
                expected,
                "{line}"
            );
            assert!(why.hint.contains("inheritEnv"));
        }
    }
}
