//! Finds a server's program as a terminal would, even when a GUI started us. All of it blocks.

use std::env::{join_paths, split_paths};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::missing;
use super::words::Words;
use crate::config::{self, Command};
use crate::diagnose::Diagnosis;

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
    chosen: bool,
}

/// The common case, which needs no login shell.
pub fn at_once(command: &Command) -> Option<Invocation> {
    let search = Search::of(command).ok()?;
    let invocation = search.invocation(command)?;
    let runs = |name: String| which::which_in(name, Some(&invocation.path), &search.cwd).is_ok();
    let interpreter = interpreter_on_path(&invocation.program);
    interpreter.is_none_or(runs).then_some(invocation)
}

/// Searches the login shell's PATH too, and explains a miss.
pub fn thoroughly(command: &Command) -> Result<Invocation, Diagnosis> {
    let mut search = Search::of(command)?;
    if let Some(path) = config::login_shell_env().and_then(|env| env.get("PATH")) {
        search.add(path.as_ref());
    }
    search
        .invocation(command)
        .ok_or_else(|| missing::explain(command, &search))
}

impl Search {
    fn of(command: &Command) -> Result<Self, Diagnosis> {
        let cwd = match &command.cwd {
            Some(cwd) if !cwd.is_dir() => return Err(missing::bad_cwd(cwd)),
            Some(cwd) => std::path::absolute(cwd),
            None => std::env::current_dir(),
        };
        let chosen = chosen_path(command, cfg!(windows)).map(OsString::from);
        let inherited = || std::env::var_os("PATH");
        Ok(Self {
            chosen: chosen.is_some(),
            folders: chosen
                .or_else(inherited)
                .iter()
                .flat_map(|path| folders_of(path))
                .collect(),
            cwd: cwd.unwrap_or_default(),
        })
    }

    fn add(&mut self, login_path: &OsStr) {
        let mut all: Vec<PathBuf> = folders_of(login_path).collect();
        let place = if self.chosen { 0 } else { all.len() };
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
                let words = Words::split(&command.program, cfg!(windows));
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

    /// An `npx` named by its full path still needs the `node` that lies beside it.
    fn path_for(&self, program: &Path) -> OsString {
        let mut folders: Vec<&Path> = self.folders.iter().map(PathBuf::as_path).collect();
        let fits = |own: &&Path| !folders.contains(own) && join_paths([own]).is_ok();
        if let Some(own) = program.parent().filter(fits) {
            folders.insert(if self.chosen { folders.len() } else { 0 }, own);
        }
        join_paths(folders).unwrap_or_default()
    }
}

fn folders_of(path: &OsStr) -> impl Iterator<Item = PathBuf> {
    split_paths(path).filter(|folder| !folder.as_os_str().is_empty())
}

/// Windows ignores case in the names of variables, and itself writes `Path`.
fn chosen_path(command: &Command, windows: bool) -> Option<&String> {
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
    File::open(program)
        .ok()?
        .take(256)
        .read_to_end(&mut start)
        .ok()?;
    let line = start
        .strip_prefix(b"#!")?
        .split(|&byte| byte == b'\n')
        .next()?;
    Some(String::from_utf8_lossy(line).into_owned())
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

    fn search(folders: &[&str], chosen: bool) -> Search {
        let folders = folders.iter().map(PathBuf::from).collect();
        Search {
            folders,
            cwd: PathBuf::new(),
            chosen,
        }
    }

    fn joined(folders: &[&str]) -> OsString {
        join_paths(folders).unwrap()
    }

    #[test]
    fn what_we_add_comes_first_unless_the_entry_chose_a_path() {
        for (chosen, expected) in [
            (false, ["/own", "/login", "/both", "/ours"]),
            (true, ["/ours", "/both", "/login", "/own"]),
        ] {
            let mut search = search(&["/ours", "/both"], chosen);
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
        assert_eq!(chosen_path(&command, true).unwrap(), "here");
        assert_eq!(chosen_path(&command, false), None);
    }
}
