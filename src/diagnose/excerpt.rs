//! What a server wrote to stderr during a failed call, cut down to what explains the failure.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::known_errors::ascii_regex;

const MAX_LINES: usize = 30;
const FIRST_LINES: u64 = 2;
const LAST_LINES: usize = 6;
/// Python prints the place before the error, and other runtimes after it.
const LINES_BEFORE_ERROR: usize = 4;
const LINES_AFTER_ERROR: u64 = 2;

/// Keeps the beginning, the end and each error with its neighbours: in a chained traceback, the
/// cause is in the middle.
#[derive(Default)]
pub struct StderrExcerpt {
    kept: Vec<Line>,
    seen: u64,
    last_error: Option<u64>,
}

struct Line {
    number: u64,
    text: String,
    is_wanted: bool,
}

impl StderrExcerpt {
    pub fn push(&mut self, text: &str) {
        // Python underlines each frame.
        if text.chars().all(|c| c.is_whitespace() || "^~".contains(c)) {
            return;
        }
        let number = self.seen;
        self.seen += 1;
        if names_an_error(text) {
            self.last_error = Some(number);
            let before = self.kept.iter_mut().rev().take(LINES_BEFORE_ERROR);
            before.for_each(|line| line.is_wanted = true);
        }
        let follows_error = (self.last_error).is_some_and(|at| number - at <= LINES_AFTER_ERROR);
        self.kept.push(Line {
            number,
            text: text.trim_end().to_owned(),
            is_wanted: number < FIRST_LINES || follows_error,
        });
        if self.kept.len() > MAX_LINES {
            let older = &self.kept[..self.kept.len() - LAST_LINES];
            let spare = older.iter().position(|line| !line.is_wanted);
            self.kept.remove(spare.unwrap_or(older.len() - 1));
        }
    }

    pub fn into_lines(self) -> Vec<String> {
        let (mut lines, mut next) = (Vec::new(), 0);
        for line in self.kept {
            match line.number - next {
                0 => {}
                1 => lines.push("(1 line left out)".to_owned()),
                gap => lines.push(format!("({gap} lines left out)")),
            }
            next = line.number + 1;
            lines.push(line.text);
        }
        lines
    }
}

/// Whether a line is an exception's message, or was logged as an error.
pub fn names_an_error(line: &str) -> bool {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        ascii_regex(
            r"^\s*[\w.]*(error|exception)(:|\s*$| \[)|panicked at|^panic: |\b(?-i:ERROR|FATAL)\b",
        )
    });
    ERROR.is_match(line.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excerpt(lines: impl IntoIterator<Item = String>) -> Vec<String> {
        let mut excerpt = StderrExcerpt::default();
        lines.into_iter().for_each(|line| excerpt.push(&line));
        excerpt.into_lines()
    }

    #[test]
    fn a_cause_in_the_middle_is_kept_with_its_frame() {
        let lines = excerpt((0..1000).map(|n| match n {
            500 => "    ZeroDivisionError: division by zero".to_owned(),
            n => format!("frame {n}"),
        }));
        assert_eq!(
            lines[1..4],
            ["frame 1", "(494 lines left out)", "frame 496"]
        );
        assert_eq!(lines[7], "    ZeroDivisionError: division by zero");
        assert_eq!(lines.last().unwrap(), "frame 999");
        assert_eq!(lines.len(), MAX_LINES + 2);
    }

    #[test]
    fn a_flood_of_errors_keeps_the_first_and_the_last() {
        let lines = excerpt((0..1000).map(|n| format!("Error: {n}")));
        assert_eq!([&lines[0], &lines[MAX_LINES]], ["Error: 0", "Error: 999"]);
        assert_eq!(lines.len(), MAX_LINES + 1);
    }
}
