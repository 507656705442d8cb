//! A module imports only from the rows below its own in the table of docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use regex::Regex;

use super::{files_under, root};

fn rows() -> BTreeMap<String, usize> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let module = Regex::new(r"`(\w+)/`").unwrap();
    let first_cells = page
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split('|').next());
    let mut rows = BTreeMap::new();
    for (row, cell) in first_cells.enumerate() {
        rows.extend(
            module
                .captures_iter(&format!("`{cell}"))
                .map(|name| (name[1].to_owned(), row)),
        );
    }
    rows
}

#[test]
fn imports_point_down() {
    let (rows, import) = (rows(), Regex::new(r"\bcrate::(\w+|\{)").unwrap());
    let modules = fs::read_dir(root().join("src"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut imports_seen = 0;
    for folder in modules.filter(|path| path.is_dir()) {
        let own = folder.file_name().unwrap().to_str().unwrap();
        let own_row = rows
            .get(own)
            .unwrap_or_else(|| panic!("{own}/ is not in the table"));
        for (path, text) in files_under(&folder, "rs") {
            for used in import.captures_iter(&text).map(|found| found[1].to_owned()) {
                assert_ne!(
                    used,
                    "{",
                    "{} must import each module on its own line",
                    path.display()
                );
                assert!(
                    used == own || rows[&used] > *own_row,
                    "{} imports {used}",
                    path.display()
                );
                imports_seen += 1;
            }
        }
    }
    assert!(imports_seen > 100);
}

#[test]
fn only_the_command_line_reads_the_environment() {
    let read = Regex::new(r"env::(var|current_dir)|Environment::of_process").unwrap();
    let source = root().join("src");
    let readers: BTreeSet<PathBuf> = files_under(&source, "rs")
        .into_iter()
        .filter(|(_, text)| read.is_match(text))
        .map(|(path, _)| path.strip_prefix(&source).unwrap().to_owned())
        .filter(|path| {
            let parts = path.with_extension("");
            !parts
                .iter()
                .any(|part| part == "cli" || part == "tests" || part == "simulation")
        })
        .collect();
    // The second reads the proxy variables.
    let allowed = ["files/environment.rs", "net/proxy/mod.rs"];
    assert_eq!(readers, allowed.map(PathBuf::from).into());
}
