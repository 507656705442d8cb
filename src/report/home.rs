//! Shortens the home folder to `~` in JSON text, since it holds the user's name.

use std::borrow::Cow;
use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;

use crate::files::resolve;
use crate::wire::quote;

/// A separator in a path or URL, at any depth of JSON escaping. It takes all of a run of
/// backslashes, so that no half of an escape is left.
const SEPARATOR: &str = r"(?:\\*/|(?:\\\\)+|%2F|%5C)";

#[derive(Default)]
pub struct Home {
    path: String,
    pattern: Option<Regex>,
}

impl Home {
    pub fn of_user() -> Self {
        std::env::home_dir().map_or_else(Self::default, |home| Self::at(&home))
    }

    fn at(home: &Path) -> Self {
        let patterns = [home, &resolve(home)].map(|path| path_pattern(&path.to_string_lossy()));
        let pattern = Regex::new(&format!("(?i){}", patterns.join("|"))).ok();
        Self {
            path: home.to_string_lossy().into(),
            pattern: pattern.filter(|_| home.parent().is_some()),
        }
    }

    pub fn shorten<'a>(&self, json: &'a str) -> Cow<'a, str> {
        let Some(pattern) = &self.pattern else {
            return json.into();
        };
        let in_name = |character: char| character.is_alphanumeric() || "_-".contains(character);
        pattern.replace_all(json, |found: &regex::Captures| {
            let whole = found.get_match();
            let before = &json[..whole.start()];
            let follows_escape = ["\\n", "\\t", "%20", "%22", "%2F", "%3D"]
                .iter()
                .any(|escape| before.ends_with(escape));
            let is_inside = before.ends_with(in_name) && !follows_escape
                || json[whole.end()..].starts_with(in_name);
            if is_inside { whole.as_str() } else { "~" }.to_owned()
        })
    }

    /// Puts this user's home back where a string or a file URL starts with `~`.
    pub fn restore(&self, json: &str) -> String {
        let (path, url) = (quote(&self.path), quote(&self.path.replace('\\', "/")));
        let path = path.trim_matches('"');
        let url = url.trim_matches('"').trim_start_matches('/');
        json.replace("\"~/", &format!("\"{path}/"))
            .replace(r#""~\\"#, &format!(r#""{path}\\"#))
            .replace("file:///~", "file://~")
            .replace("file://~", &format!("file:///{url}"))
    }
}

/// A regex for the path, in which each character may be plain, URL-encoded or a `\u` escape.
fn path_pattern(home: &str) -> String {
    let character_pattern = |character: char| {
        let text = character.to_string();
        let encoded = utf8_percent_encode(&text, NON_ALPHANUMERIC);
        let units = text.encode_utf16().map(|unit| format!(r"\\+u{unit:04x}"));
        let escaped: String = units.collect();
        format!("(?:{}|{encoded}|{escaped})", regex::escape(&text))
    };
    let parts = home.trim_end_matches(['/', '\\']).split(['/', '\\']);
    let parts = parts.map(|part| part.chars().map(character_pattern).collect());
    parts.collect::<Vec<String>>().join(SEPARATOR)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_spelling_of_home_is_shortened_and_nothing_else() {
        let unix = Home::at(Path::new("/home/李 li"));
        let before = r#"["/home/李 li/a","file:///home/%E6%9D%8E%20li","x\n\/home\/\u674e li","/home/李 lime","/srv/home/李 li"]"#;
        assert_eq!(
            unix.shorten(before),
            r#"["~/a","file://~","x\n~","/home/李 lime","/srv/home/李 li"]"#
        );
        assert_eq!(
            unix.restore(r#"["~/a","file://~/b"]"#),
            r#"["/home/李 li/a","file:///home/李 li/b"]"#
        );

        let windows = Home::at(Path::new(r"C:\Users\li"));
        let nested = |path: &str| json!([path, json!([path]).to_string()]).to_string();
        assert_eq!(windows.shorten(&nested(r"c:\Users\li\a")), nested(r"~\a"));
        assert_eq!(
            windows.shorten(r#""file:///c%3A/Users/li/a""#),
            r#""file:///~/a""#
        );
    }
}
