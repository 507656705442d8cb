//! What the commands that edit a config have in common: showing a change, and saving it.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anstyle::Style;
use similar::{ChangeTag, DiffOp, TextDiff};

use super::output::{self, BAD, BOLD, DIM, GOOD, PLAIN, Text, WARNING};
use crate::config::{Document, Problem};
use crate::diagnose::Diagnosis;
use crate::files::Dirs;

/// Prints the unsaved changes as a diff, with secrets masked.
pub fn show(document: &Document) {
    let masked = |text: &str| output::redacted(text).replace("\r\n", "\n");
    let (before, after) = (masked(document.before()), masked(document.text()));
    let mut text = Text::new(BOLD, document.path().display());
    for (number, hunk) in hunks(&before, &after, 2).into_iter().enumerate() {
        text.push(DIM, if number > 0 { "\n  …" } else { "" });
        for (style, mark, line) in hunk {
            text.push(style, format!("\n{mark} {}", line.trim_end()));
        }
    }
    text.note();
}

/// The changed lines of two texts, with `context` lines around: each with its style and its mark.
pub fn hunks(before: &str, after: &str, context: usize) -> Vec<Vec<(Style, ChangeTag, String)>> {
    let diff = TextDiff::from_lines(before, after);
    let lines = |hunk: Vec<DiffOp>| {
        let changes = hunk.iter().flat_map(|step| diff.iter_changes(step));
        let styled = changes.map(|change| {
            let style = match change.tag() {
                ChangeTag::Delete => BAD,
                ChangeTag::Insert => GOOD,
                ChangeTag::Equal => PLAIN,
            };
            (style, change.tag(), change.value().to_owned())
        });
        styled.collect()
    };
    diff.grouped_ops(context).into_iter().map(lines).collect()
}

/// Makes the change, then says `done`, the file's path, and where its backup is.
pub fn save(
    dirs: &Dirs,
    file: &Path,
    done: impl Display,
    change: impl FnMut(&mut Document) -> Result<(), Problem>,
) -> Result<(), Diagnosis> {
    report_saved(file, done, Document::edit(dirs, file, change)?);
    Ok(())
}

pub fn report_saved(file: &Path, done: impl Display, backup: Option<PathBuf>) {
    output::note(format_args!("{done} {}", file.display()));
    if let Some(backup) = backup {
        Text::new(DIM, format!("  backup: {}", backup.display())).note();
    }
}

pub fn warn(id: &str, found: &Diagnosis) {
    output::report(WARNING, &format!("warning: {id}"), found);
}
