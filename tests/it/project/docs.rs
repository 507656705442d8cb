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

/// Under `Commands:`, or under any group's heading.
fn commands_in(help: &str) -> Vec<&str> {
    let is_other = |section: &&str| {
        let others = ["Usage", "Arguments", "Options", "Example"];
        others.iter().any(|other| section.starts_with(other))
    };
    let sections = help
        .split("\n\n")
        .take_while(|section| !section.starts_with("Options"));
    let listed = sections
        .filter(|section| !is_other(section))
        .flat_map(str::lines);
    let names = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names
        .filter(|name| name.starts_with(char::is_lowercase) && *name != "help")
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
fn the_help_groups_the_commands_and_help_takes_each() {
    let sandbox = crate::support::Sandbox::new();
    let top = sandbox.run(&["help"]).exits(0).stdout;
    assert_eq!(top, sandbox.run(&["--help"]).stdout);
    assert!(top.contains("Setting up:\n  install ") && !top.contains("watchdog"));
    for command in commands_in(&top) {
        let own = sandbox.run(&["help", command]).exits(0).stdout;
        assert!(own.contains(&format!(" {command}")) && !own.contains("Setting up"));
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
