//! Globs over paths, which also say in which folders a match could lie.

use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};

/// Bounds what `{a,b}{c,d}…` can expand to.
const MAX_EXPANSIONS: usize = 1000;
/// Large, and written by tools. Like hidden names, they match only where a glob spells them out.
const TOOL_FOLDERS: [&str; 5] = [
    "node_modules",
    "target",
    "__pycache__",
    "venv",
    "site-packages",
];
/// Of what programs and editors write as they run. A bare `*` or `**` does not match these.
const SCRATCH_ENDINGS: [&str; 12] = [
    ".log", ".pyc", ".pid", ".tmp", ".swp", ".db", ".sqlite", ".sqlite3", "-journal", "-wal",
    "-shm", "~",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Globs {
    folder: PathBuf,
    includes: Vec<Glob>,
    excludes: Vec<Glob>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Glob {
    /// The part before the first wildcard.
    base: PathBuf,
    segments: Vec<Segment>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Segment {
    AnyDepth,
    Name(Pattern),
}

impl Globs {
    /// A relative glob starts at `folder`, and one after `!` excludes. An error quotes the glob.
    pub fn parse(texts: &[String], folder: &Path) -> Result<Self, String> {
        let (mut includes, mut excludes) = (Vec::new(), Vec::new());
        for text in texts {
            let fault = |why: &str| format!("\"{text}\" {why}");
            let excluded = text.strip_prefix('!');
            for one in expand_braces(excluded.unwrap_or(text)).map_err(fault)? {
                let mut glob = Glob::parse(&one, folder).map_err(|why| fault(&why))?;
                // A folder stands for all that is in it.
                if glob.segments.is_empty() || excluded.is_some() {
                    glob.segments.push(Segment::AnyDepth);
                }
                match excluded {
                    Some(_) => excludes.push(glob),
                    None => includes.push(glob),
                }
            }
        }
        if includes.is_empty() {
            return Err("every glob starts with !, so nothing would match".into());
        }
        Ok(Self {
            folder: folder.to_owned(),
            includes,
            excludes,
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A file, or a folder with all that is in it.
    pub fn exclude(&mut self, path: PathBuf) {
        self.excludes.push(Glob {
            base: path,
            segments: vec![Segment::AnyDepth],
        });
    }

    /// Every match lies at or below one of these.
    pub fn bases(&self) -> impl Iterator<Item = &Path> {
        self.includes.iter().map(|glob| &*glob.base)
    }

    /// With links followed, since that is how the system names paths in events.
    pub fn resolved(&self) -> Self {
        let mut globs = self.clone();
        for glob in globs.includes.iter_mut().chain(&mut globs.excludes) {
            glob.base = super::resolve(&glob.base);
        }
        globs
    }

    pub fn matches(&self, file: &Path) -> bool {
        self.selects(file, |left| left == 0)
    }

    pub fn may_match_below(&self, folder: &Path) -> bool {
        self.selects(folder, |left| left > 0)
    }

    fn selects(&self, path: &Path, is_wanted: fn(usize) -> bool) -> bool {
        let includes = |glob: &Glob| glob.segments_left(path, true).into_iter().any(is_wanted);
        let excludes = |glob: &Glob| glob.segments_left(path, false).contains(&0);
        self.includes.iter().any(includes) && !self.excludes.iter().any(excludes)
    }
}

impl Glob {
    fn parse(text: &str, folder: &Path) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Err("is empty".into());
        }
        let (mut base, mut segments) = (folder.to_owned(), Vec::new());
        for part in Path::new(text).components() {
            let name = part.as_os_str().to_string_lossy();
            let is_wild = matches!(part, Component::Normal(_)) && name.contains(['*', '?', '[']);
            // A variable may have brought in a folder such as `[work]`.
            if segments.is_empty() && (!is_wild || base.join(part).is_dir()) {
                base.push(part);
            } else if part == Component::ParentDir {
                return Err("has .. after a wildcard".into());
            } else if name == "**" {
                segments.push(Segment::AnyDepth);
            } else {
                let pattern = Pattern::new(&name);
                let pattern = pattern.map_err(|error| format!("is not a glob ({})", error.msg))?;
                segments.push(Segment::Name(pattern));
            }
        }
        Ok(Self { base, segments })
    }

    /// For each way in which the glob's beginning matches the path, how many segments remain.
    fn segments_left(&self, path: &Path, skips: bool) -> Vec<usize> {
        let Ok(below) = path.strip_prefix(&self.base) else {
            return Vec::new();
        };
        let count = self.segments.len();
        let with_empty_matches = |mut places: Vec<usize>| {
            for (place, segment) in self.segments.iter().enumerate() {
                if *segment == Segment::AnyDepth && places.contains(&place) {
                    places.push(place + 1);
                }
            }
            places.sort_unstable();
            places.dedup();
            places
        };
        let mut places = with_empty_matches(vec![0]);
        for name in below.iter().map(|name| name.to_string_lossy()) {
            let step = |place: usize| {
                let segment = self.segments.get(place)?;
                let next = place + usize::from(*segment != Segment::AnyDepth);
                (segment.matches(&name) && !(skips && segment.skips(&name))).then_some(next)
            };
            places = with_empty_matches(places.into_iter().filter_map(step).collect());
        }
        places.into_iter().map(|place| count - place).collect()
    }
}

impl Segment {
    fn matches(&self, name: &str) -> bool {
        let options = MatchOptions {
            case_sensitive: !cfg!(any(windows, target_os = "macos")),
            ..MatchOptions::new()
        };
        match self {
            Self::AnyDepth => true,
            Self::Name(pattern) => pattern.matches_with(name, options),
        }
    }

    fn skips(&self, name: &str) -> bool {
        let text = match self {
            Self::AnyDepth => "*",
            Self::Name(pattern) => pattern.as_str(),
        };
        let is_scratch = || SCRATCH_ENDINGS.iter().any(|ending| name.ends_with(ending));
        name.starts_with('.') && !text.starts_with('.')
            || TOOL_FOLDERS.contains(&name) && text != name
            || matches!(text, "*" | "*.*") && is_scratch()
    }
}

fn expand_braces(text: &str) -> Result<Vec<String>, &'static str> {
    let (mut open, mut done) = (vec![text.to_owned()], Vec::new());
    for _ in 0..MAX_EXPANSIONS {
        let Some(text) = open.pop() else {
            return Ok(done);
        };
        let (head, tail) = text.split_once('}').unzip();
        match (head.and_then(|head| head.rsplit_once('{')), tail) {
            (Some((head, choices)), Some(tail)) => {
                open.extend(choices.split(',').map(|one| format!("{head}{one}{tail}")));
            }
            _ if text.contains(['{', '}']) => return Err("has a brace with no partner"),
            _ => done.push(text),
        }
    }
    Err("has too many alternatives")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(texts: &str) -> Result<Globs, String> {
        let texts = Vec::from_iter(texts.split(' ').map(str::to_owned));
        Globs::parse(&texts, Path::new("/p"))
    }

    #[test]
    fn a_file_matches_as_in_an_editor_less_what_tools_write() {
        for (texts, file, expected) in [
            ("*.py", "a.py", true),
            ("*.py", "src/a.py", false),
            ("./src/**/*.py", "src/a.py", true),
            ("src/**/*.py", "src/x/y/a.py", true),
            ("src/**/*.py", "src/a.pyc", false),
            ("{src,lib/x}/*.{js,t[sx]}", "lib/x/a.ts", true),
            ("a?.py", "ab.py", true),
            ("src", "src/x/a.txt", true),
            ("a.py", "a.py", true),
            ("/q/*.py", "/q/a.py", true),
            ("**", "out.log", false),
            ("**/*", "x/a.py~", false),
            ("*.log", "out.log", true),
            ("**/*.py", ".#a.py", false),
            (".env*", ".env.local", true),
            ("**/*.js", "node_modules/x/a.js", false),
            ("**/node_modules/x/*.js", "a/node_modules/x/a.js", true),
            ("target/debug/server", "target/debug/server", true),
            ("**/*.ts !**/*.test.ts", "a.test.ts", false),
            ("**/*.ts !**/gen", "x/gen/y/a.ts", false),
            ("**/*.ts !gen", "x/gen/a.ts", true),
        ] {
            let found = parse(texts).unwrap().matches(&Path::new("/p").join(file));
            assert_eq!(found, expected, "{texts} {file}");
        }
    }

    #[test]
    fn only_folders_that_can_hold_a_match_are_entered() {
        for (texts, folder, expected) in [
            ("*.py", "src", false),
            ("*/a/*.py", "x/a", true),
            ("*/a/*.py", "x/b", false),
            ("**/*.py", "x/y", true),
            ("**/*.py", ".venv", false),
            ("**", ".git", false),
            ("*/**", "target", false),
            ("**", "x/node_modules", false),
            ("** !dist", "dist", false),
            (".venv/**", ".venv/lib", true),
        ] {
            let path = Path::new("/p").join(folder);
            let found = parse(texts).unwrap().may_match_below(&path);
            assert_eq!(found, expected, "{texts} {folder}");
        }
    }

    #[test]
    fn a_bad_glob_is_quoted() {
        let many = "{a,b}".repeat(40);
        for text in ["", "!", "**.py", "[a", "{a,b", "a}", "*/../a", &many] {
            assert!(parse(text).unwrap_err().contains(&format!("\"{text}\"")));
        }
        assert!(parse("!a").is_err());
    }
}
