//! The help and the docs stay true to the program.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use regex::Regex;

use super::{files_under, root};

fn help(words: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_trunkline"))
        .args(words)
        .arg("--help")
        .output()
        .unwrap();
    assert!(output.status.success(), "trunkline {words:?} --help");
    String::from_utf8(output.stdout).unwrap()
}

fn commands_in(help: &str) -> Vec<&str> {
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names
        .filter(|name| !name.is_empty() && *name != "help")
        .collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    let readme = root().join("README.md");
    let mut pages = files_under(&root().join("docs"), "md");
    pages.push((readme.clone(), fs::read_to_string(readme).unwrap()));
    pages
}

#[test]
fn each_command_has_an_example_in_its_help() {
    let top = help(&[]);
    assert!(commands_in(&top).len() > 15);
    for command in commands_in(&top) {
        let own = help(&[command]);
        assert!(
            own.contains(&format!("trunkline {command}")) && own.contains("Example"),
            "{command}"
        );
        for inner in commands_in(&own) {
            assert!(
                help(&[command, inner]).contains("Example"),
                "{command} {inner}"
            );
        }
    }
}

#[test]
fn the_commands_and_flags_in_the_docs_exist() {
    let usage = Regex::new(r"(?m)(?:^|^\$ |`)trunkline ([a-z]+)((?: [^`\n#|]*)?)").unwrap();
    let mut helps = std::collections::BTreeMap::new();
    for (path, text) in pages() {
        for found in usage.captures_iter(&text) {
            let words: Vec<&str> = found[2]
                .split_whitespace()
                .take_while(|word| *word != "--")
                .collect();
            let inner = words
                .first()
                .filter(|word| &found[1] == "transcript" && !word.starts_with('-'));
            let command: Vec<&str> = [&found[1]].into_iter().chain(inner.copied()).collect();
            let help = helps
                .entry(command.join(" "))
                .or_insert_with(|| help(&command));
            for flag in words.iter().filter(|word| word.starts_with("--")) {
                assert!(
                    help.contains(flag.split('=').next().unwrap()),
                    "{}: {}",
                    path.display(),
                    &found[0]
                );
            }
        }
    }
    assert!(helps.len() > 15);
}

#[test]
fn links_lead_somewhere_and_the_readme_links_every_page() {
    let link = Regex::new(r"\]\(([^):#]+)(?:#[^)]*)?\)").unwrap();
    let readme = fs::read_to_string(root().join("README.md")).unwrap();
    for (path, text) in pages() {
        for target in link.captures_iter(&text) {
            assert!(
                path.with_file_name(&target[1]).exists(),
                "{}: {}",
                path.display(),
                &target[1]
            );
        }
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(
            name == "README.md" || readme.contains(&format!("(docs/{name})")),
            "the README does not link {name}"
        );
    }
}
