//! A whole command line written in `command` or `${cmd:…}`, read as a shell would read a simple one.

/// The parts of `NAME=value program argument…`.
#[derive(Clone, Debug, PartialEq)]
pub struct CommandLine {
    pub assignments: Vec<(String, String)>,
    pub program: String,
    pub args: Vec<String>,
}

impl CommandLine {
    /// `None` when a quote is left open or no program is named.
    pub fn split(line: &str, windows: bool) -> Option<Self> {
        // On Windows a backslash and an apostrophe are ordinary characters of a path, so they
        // are replaced by Unicode noncharacters while the line is split.
        let swap = |text: &str, [a, b]: [&str; 2], [for_a, for_b]: [&str; 2]| match windows {
            true => text.replace(a, for_a).replace(b, for_b),
            false => text.to_owned(),
        };
        let (literal, aliases) = (["\\", "'"], ["\u{fdd0}", "\u{fdd1}"]);
        let words = shell_words::split(&swap(line, literal, aliases)).ok()?;
        let restore = |word: String| expand_home(swap(&word, aliases, literal));
        let mut words = words.into_iter().map(restore);
        let mut assignments = Vec::new();
        let program = loop {
            let word = words.next()?;
            match word.split_once('=').filter(|(name, _)| is_variable(name)) {
                Some((name, value)) => assignments.push((name.to_owned(), value.to_owned())),
                None => break word,
            }
        };
        Some(Self {
            assignments,
            program,
            args: words.collect(),
        })
    }

    /// The first word that only a shell could act on.
    pub fn operator(&self) -> Option<&str> {
        const OPERATORS: [&str; 9] = ["&&", "||", "|", ";", "&", ">", ">>", "<", "2>&1"];
        let mut words = self.args.iter().map(String::as_str);
        words.find(|word| OPERATORS.contains(word))
    }
}

fn is_variable(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn expand_home(word: String) -> String {
    match (word.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest).to_string_lossy().into_owned(),
        _ => word,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_group_and_leading_assignments_are_variables() {
        let words =
            CommandLine::split(r#"DEBUG=1 node 'my server.js' a\ b --level=2"#, false).unwrap();
        assert_eq!(words.assignments, [("DEBUG".into(), "1".into())]);
        assert_eq!(words.program, "node");
        assert_eq!(words.args, ["my server.js", "a b", "--level=2"]);
    }

    #[test]
    fn windows_paths_keep_their_backslashes_and_apostrophes() {
        let line = r#""C:\Program Files\nodejs\node.exe" C:\Users\O'Neil\a.js \\nas\share\"#;
        let words = CommandLine::split(line, true).unwrap();
        assert_eq!(words.program, r"C:\Program Files\nodejs\node.exe");
        assert_eq!(words.args, [r"C:\Users\O'Neil\a.js", r"\\nas\share\"]);
    }

    #[test]
    fn an_open_quote_or_no_program_is_not_a_command() {
        assert_eq!(CommandLine::split("node 'a.js", false), None);
        assert_eq!(CommandLine::split("A=1 ", false), None);
    }
}
