//! What a server wrote besides its messages: the evidence for a diagnosis.

use regex::bytes::Regex;

const QUOTED_LINES: usize = 10;
const QUOTED_LINE_BYTES: usize = 400;

#[derive(Clone, Debug, Default)]
pub struct Output {
    /// The last lines of stderr.
    pub stderr: Vec<String>,
    /// The last lines of stdout that were not JSON-RPC.
    pub noise: Vec<String>,
    pub noise_lines: u64,
    /// Messages that were joined to noise, spread over lines or left without a newline.
    pub recovered: u64,
    pub multi_line: bool,
    /// Stdout that no newline has ended yet.
    pub unfinished: String,
}

impl Output {
    /// Every kept line, stderr first.
    pub(super) fn lines(&self) -> impl DoubleEndedIterator<Item = &str> {
        let lines = self.stderr.iter().chain(&self.noise).map(String::as_str);
        lines
            .chain(self.unfinished.lines())
            .filter(|line| !line.trim().is_empty())
    }

    pub fn last_line(&self) -> Option<&str> {
        self.lines().next_back()
    }

    pub(super) fn last_match(&self, pattern: &Regex) -> Option<&str> {
        self.lines().rfind(|line| pattern.is_match(line.as_bytes()))
    }

    /// The last lines that are not blank, after `key_line` if it would have been left out.
    pub(super) fn evidence(&self, key_line: Option<&str>) -> Vec<String> {
        let mut lines = last_lines(self.stderr.iter().map(String::as_str), "");
        lines.extend(self.stdout_evidence());
        if let Some(key_line) = key_line.map(shorten)
            && !lines.iter().any(|line| line.ends_with(&key_line))
        {
            lines.insert(0, key_line);
        }
        lines
    }

    pub(super) fn stdout_evidence(&self) -> Vec<String> {
        let noise = self.noise.iter().map(String::as_str);
        last_lines(noise.chain(self.unfinished.lines()), "stdout: ")
    }
}

fn last_lines<'a>(lines: impl DoubleEndedIterator<Item = &'a str>, label: &str) -> Vec<String> {
    let mut kept: Vec<String> = lines
        .rev()
        .filter(|line| !line.trim().is_empty() && !is_node_internal(line))
        .take(QUOTED_LINES)
        .map(|line| format!("{label}{}", shorten(line)))
        .collect();
    kept.reverse();
    kept
}

/// Node.js prints the message first, and its own frames would push that out.
fn is_node_internal(line: &str) -> bool {
    line.trim_start().starts_with("at ") && line.contains("node:internal")
}

fn shorten(line: &str) -> String {
    let line = line.trim_end();
    if line.len() <= QUOTED_LINE_BYTES {
        return line.to_owned();
    }
    format!("{}…", whole_words(line, QUOTED_LINE_BYTES))
}

/// At most `limit` bytes from the start of `text`, ending between words: half of a secret would
/// get past redaction.
pub fn whole_words(text: &str, limit: usize) -> &str {
    let head = &text[..text.floor_char_boundary(limit)];
    let ends_word = |c: char| c.is_whitespace() || "\"，。".contains(c);
    &head[..head.rfind(ends_word).unwrap_or(0)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_is_never_cut_inside_a_word() {
        let line = format!("{} hunter2hunter2hunter2", "é".repeat(195));
        assert_eq!(shorten(&line), format!("{}…", "é".repeat(195)));
        assert_eq!(shorten(&"x".repeat(500)), "…");
    }

    #[test]
    fn the_key_line_is_kept_before_a_long_stack_trace() {
        let mut stderr = vec!["Error: no key".to_owned()];
        stderr.extend((0..30).map(|n| format!("    at step (server.js:{n})")));
        let output = Output {
            stderr,
            ..Output::default()
        };
        let evidence = output.evidence(Some("Error: no key"));
        assert_eq!(evidence.len(), QUOTED_LINES + 1);
        assert_eq!(evidence[0], "Error: no key");
    }
}
