//! What the commands that edit a config have in common: showing a change, and saving it.

use std::fmt::Display;
use std::path::Path;

use similar::{ChangeTag, TextDiff};

use super::output::{self, BAD, BOLD, DIM, GOOD, PLAIN, Text, WARNING};
use crate::config::{Document, Problem};
use crate::diagnose::Diagnosis;
use crate::files::Dirs;

/// Prints the unsaved changes as a diff, with secrets masked.
pub fn show(document: &Document) {
    let masked = |text: &str| output::redacted(text).replace("\r\n", "\n");
    let (before, after) = (masked(document.before()), masked(document.text()));
    let diff = TextDiff::from_lines(&before, &after);
    let mut text = Text::default();
    text.push(BOLD, document.path().display());
    for (number, hunk) in diff.grouped_ops(2).iter().enumerate() {
        if number > 0 {
            text.push(DIM, "\n  …");
        }
        for change in hunk
            .iter()
            .flat_map(|operation| diff.iter_changes(operation))
        {
            let (style, mark) = match change.tag() {
                ChangeTag::Delete => (BAD, '-'),
                ChangeTag::Insert => (GOOD, '+'),
                ChangeTag::Equal => (PLAIN, ' '),
            };
            text.push(style, format!("\n{mark} {}", change.value().trim_end()));
        }
    }
    text.note();
}

/// Makes the change, then says `done`, the file's path, and where its backup is.
pub fn save(
    dirs: &Dirs,
    file: &Path,
    done: impl Display,
    change: impl FnOnce(&mut Document) -> Result<(), Problem>,
) -> Result<(), Diagnosis> {
    let backup = Document::edit(dirs, file, change)?;
    output::note(format_args!("{done} {}", file.display()));
    if let Some(backup) = backup {
        Text::default()
            .push(DIM, format!("  backup: {}", backup.display()))
            .note();
    }
    Ok(())
}

pub fn warn(id: &str, found: &Diagnosis) {
    Text::default()
        .finding("", WARNING, &format!("warning: {id}"), found)
        .note();
}
