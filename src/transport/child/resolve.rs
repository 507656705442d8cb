//! Finds a server's program as a terminal would, even when a GUI started us. All of it blocks.

use std::env::{join_paths, split_paths};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::command_line::CommandLine;
use crate::config::{self, Command};

pub struct Invocation {
    pub program: PathBuf,
    pub args: Vec<String>,
    /// Variables written before the program, in a `command` of several words.
    pub assignments: Vec<(String, String)>,
    /// The child's PATH.
    pub path: OsString,
}

/// Where programs are looked for.
pub struct Search {
    pub folders: Vec<PathBuf>,
    pub cwd: PathBuf,
    /// Whether the entry sets a PATH, which then comes before anything we add.
    has_entry_path: bool,
}

pub enum Unresolved {
    BadCwd(PathBuf),
    NotFound(Search),
}

/// The common case, which needs no login shell.
pub fn on_path(command: &Command) -> Option<Invocation> {
    let search = Search::of(command).ok()?;
    let invocation = search.invocation(command)?;
    let runs = |name: String| which::which_in(name, Some(&invocation.path), &search.cwd).is_ok();
    let interpreter = interpreter_on_path(&invocation.program);
    interpreter.is_none_or(runs).then_some(invocation)
}

/// Searches the login shell's PATH too.
pub fn with_login_shell(command: &Command) -> Result<Invocation, Unresolved> {
    let mut search = Search::of(command)?;
    if let Some(path) = config::login_shell_env().and_then(|env| env.get("PATH")) {
        search.add(path.as_ref());
    }
    let invocation = search.invocation(command);
    invocation.ok_or(Unresolved::NotFound(search))
}

impl Search {
    fn of(command: &Command) -> Result<Self, Unresolved> {
        let cwd = match &command.cwd {
            Some(cwd) if !cwd.is_dir() => return Err(Unresolved::BadCwd(cwd.clone())),
            Some(cwd) => std::path::absolute(cwd),
            None => std::env::current_dir(),
        };
        let entry_path = entry_path(command, cfg!(windows)).map(OsString::from);
        let inherited = || std::env::var_os("PATH");
        Ok(Self {
            has_entry_path: entry_path.is_some(),
            folders: entry_path
                .or_else(inherited)
                .iter()
                .flat_map(|path| folders_of(path))
                .collect(),
            cwd: cwd.unwrap_or_default(),
        })
    }

    fn add(&mut self, login_path: &OsStr) {
        let mut all: Vec<PathBuf> = folders_of(login_path).collect();
        let place = if self.has_entry_path { 0 } else { all.len() };
        all.splice(place..place, std::mem::take(&mut self.folders));
        for folder in all {
            if !self.folders.contains(&folder) {
                self.folders.push(folder);
            }
        }
    }

    /// On Windows this tries each ending in PATHEXT, which turns `npx` into `npx.cmd`.
    pub fn find(&self, program: &str) -> Option<PathBuf> {
        let found = which::which_in(program, join_paths(&self.folders).ok(), &self.cwd).ok()?;
        // Links are not followed: a virtual environment's python is known by its own path.
        std::path::absolute(found).ok()
    }

    fn invocation(&self, command: &Command) -> Option<Invocation> {
        let (program, args, assignments) = match self.find(&command.program) {
            Some(program) => (program, command.args.clone(), Vec::new()),
            None if command.args.is_empty() => {
                let words = CommandLine::split(&command.program, cfg!(windows));
                let words = words.filter(|words| words.operator().is_none())?;
                (self.find(&words.program)?, words.args, words.assignments)
            }
            None => return None,
        };
        let path = self.path_for(&program);
        Some(Invocation {
            program,
            args,
            assignments,
            path,
        })
    }

    /// An `npx` named by its full path still needs the `node` that is beside it.
    fn path_for(&self, program: &Path) -> OsString {
        let mut folders: Vec<&Path> = self.folders.iter().map(PathBuf::as_path).collect();
        let fits = |own: &&Path| !folders.contains(own) && join_paths([own]).is_ok();
        if let Some(own) = program.parent().filter(fits) {
            let last = folders.len();
            folders.insert(if self.has_entry_path { last } else { 0 }, own);
        }
        join_paths(folders).unwrap_or_default()
    }
}

fn folders_of(path: &OsStr) -> impl Iterator<Item = PathBuf> {
    split_paths(path).filter(|folder| !folder.as_os_str().is_empty())
}

/// Windows ignores case in the names of variables, and itself writes `Path`.
fn entry_path(command: &Command, windows: bool) -> Option<&String> {
    let is_path = |name: &str| name == "PATH" || windows && name.eq_ignore_ascii_case("PATH");
    command
        .env
        .iter()
        .find(|(name, _)| is_path(name))
        .map(|(_, path)| path)
}

/// What follows the `#!` that a script starts with.
pub fn shebang(program: &Path) -> Option<String> {
    let mut start = Vec::new();
    let file = File::open(program).ok()?;
    file.take(256).read_to_end(&mut start).ok()?;
    let rest = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    rest.split('\n').next().map(str::to_owned)
}

/// The `node` of `#!/usr/bin/env node`.
fn interpreter_on_path(program: &Path) -> Option<String> {
    let line = shebang(program)?;
    let mut words = line.split_whitespace();
    words.next().filter(|first| first.ends_with("/env"))?;
    words
        .find(|word| !word.starts_with('-') && !word.contains('='))
        .map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn search(folders: &[&str], has_entry_path: bool) -> Search {
        let folders = folders.iter().map(PathBuf::from).collect();
        Search {
            folders,
            cwd: PathBuf::new(),
            has_entry_path,
        }
    }

    fn joined(folders: &[&str]) -> OsString {
        join_paths(folders).unwrap()
    }

    #[test]
    fn what_we_add_comes_first_unless_the_entry_sets_a_path() {
        for (has_entry_path, expected) in [
            (false, ["/own", "/login", "/both", "/ours"]),
            (true, ["/ours", "/both", "/login", "/own"]),
        ] {
            let mut search = search(&["/ours", "/both"], has_entry_path);
            search.add(&joined(&["/login", "/both"]));
            assert_eq!(search.path_for(Path::new("/own/npx")), joined(&expected));
        }
    }

    #[test]
    fn a_folder_already_on_the_path_keeps_its_place() {
        let path = search(&["/a", "/b"], false).path_for(Path::new("/b/npx"));
        assert_eq!(path, joined(&["/a", "/b"]));
    }

    #[test]
    fn only_windows_takes_another_spelling_of_path() {
        let command = Command {
            program: "npx".into(),
            args: Vec::new(),
            env: [("Path".into(), "here".into())].into(),
            cwd: None,
        };
        assert_eq!(entry_path(&command, true).unwrap(), "here");
        assert_eq!(entry_path(&command, false), None);
    }
}
