//! A text file as its owner's editor saved it. Models see plain text; the file keeps its BOM and line ends.

const BOM: &str = "\u{feff}";

pub struct TextFile(String);

impl TextFile {
    pub fn new(text: String) -> Self {
        Self(text)
    }

    /// The text with no byte order mark and with `\n` line ends.
    pub fn plain(&self) -> String {
        plain(&self.0)
    }

    /// What to put at the file's end for one more list item.
    pub fn addition(&self, entry: &str) -> String {
        let newline = self.newline();
        let mut text = String::new();
        if !(self.0.is_empty() || self.0 == BOM || self.0.ends_with('\n')) {
            text.push_str(newline);
        }
        // Models often write the marker themselves.
        let entry = entry.trim();
        let entry = entry.strip_prefix("- ").unwrap_or(entry);
        for (number, line) in entry.lines().enumerate() {
            let indent = match number {
                0 => "- ",
                _ if line.is_empty() => "",
                _ => "  ",
            };
            text.extend([indent, line, newline]);
        }
        text
    }

    pub fn followed_by(self, addition: &str) -> Self {
        Self(self.0 + addition)
    }

    /// Other text, saved in the way that this file was.
    pub fn with_text(&self, text: &str) -> Self {
        let mark = if self.0.starts_with(BOM) { BOM } else { "" };
        Self(mark.to_owned() + &plain(text).replace('\n', self.newline()))
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    fn newline(&self) -> &'static str {
        match self.0.split_once('\n') {
            Some((first_line, _)) if first_line.ends_with('\r') => "\r\n",
            _ => "\n",
        }
    }
}

fn plain(text: &str) -> String {
    text.strip_prefix(BOM).unwrap_or(text).replace("\r\n", "\n")
}
