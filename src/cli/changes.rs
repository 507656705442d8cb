//! What the commands that edit a config have in common: showing a change, and saving it.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anstyle::Style;
use regex::Regex;
use similar::{ChangeTag, DiffOp, TextDiff};

use super::output::{self, BAD, BOLD, DIM, GOOD, PLAIN, Text, WARNING};
use crate::config::{Document, Problem};
use crate::diagnose::Diagnosis;
use crate::files::Dirs;

/// Prints the unsaved changes as a diff, with secrets masked. Comments and the values that stay are
/// left out, as they may hold secrets that nothing marks as such.
pub fn show(document: &Document) {
    let masked = |text: String| output::redacted(&text).replace("\r\n", "\n");
    let [before, after] = document.with_comments_elided().map(masked);
    let mut lines = Vec::new();
    for (number, hunk) in hunks(&before, &after, 2).into_iter().enumerate() {
        lines.extend((number > 0).then(gap));
        let is_same = |line: &Line| line.1 == ChangeTag::Equal;
        for run in hunk.chunk_by(|one, next| is_same(one) == is_same(next)) {
            let context = |line: &Line| {
                if has_no_value(&line.2) {
                    line.clone()
                } else {
                    gap()
                }
            };
            match is_same(&run[0]) {
                true => lines.extend(run.iter().map(context)),
                false => lines.extend(changed_part(run)),
            }
        }
    }
    lines.dedup_by(|one, next| one == next && *one == gap());
    let mut text = Text::new(BOLD, document.path().display());
    for (style, mark, line) in lines {
        text.push(style, format!("\n{mark} {}", line.trim_end()));
    }
    text.note();
}

type Line = (Style, ChangeTag, String);

fn gap() -> Line {
    (DIM, ChangeTag::Equal, "…".into())
}

/// Whether it has only brackets and at most one key.
fn has_no_value(text: &str) -> bool {
    static STRUCTURE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^[\s{}\[\],]*("[^"]*"\s*:|\w+\s*=)?[\s{}\[\],]*$"#)
            .expect("the pattern is valid")
    });
    STRUCTURE.is_match(text)
}

/// Removed and added lines without the values that both begin or end with. A line may be a whole file.
fn changed_part(lines: &[Line]) -> Vec<Line> {
    static PIECE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[^{}\[\],\n]+|(?s:.)").expect("the pattern is valid"));
    let sides = [(BAD, ChangeTag::Delete), (GOOD, ChangeTag::Insert)];
    let texts = sides.map(|(_, mark)| {
        String::from_iter(
            lines
                .iter()
                .filter(|line| line.1 == mark)
                .map(|line| &*line.2),
        )
    });
    let pieces = (texts.each_ref())
        .map(|text| Vec::from_iter(PIECE.find_iter(text).map(|piece| piece.as_str())));
    let [old, new] = &pieces;
    let start = old
        .iter()
        .zip(new)
        .take_while(|(old, new)| old == new)
        .count();
    let ends = old[start..].iter().rev().zip(new[start..].iter().rev());
    let end = ends.take_while(|(old, new)| old == new).count();
    let elided = |shared: &[&str]| {
        Some(shared.concat())
            .filter(|text| has_no_value(text))
            .unwrap_or("…".into())
    };
    let side = |((style, mark), pieces): ((Style, ChangeTag), &Vec<&str>)| {
        let (head, rest) = pieces.split_at(start);
        let (changed, tail) = rest.split_at(rest.len() - end);
        let text = [elided(head), changed.concat(), elided(tail)].concat();
        Vec::from_iter(text.lines().map(|line| (style, mark, line.to_owned())))
    };
    sides.into_iter().zip(&pieces).flat_map(side).collect()
}

/// The changed lines of two texts, with `context` lines around: each with its style and its mark.
pub fn hunks(before: &str, after: &str, context: usize) -> Vec<Vec<Line>> {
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
