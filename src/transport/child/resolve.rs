//! Turns an entry into a process to spawn, whose program is found as a terminal would find it,
//! even when a GUI started us. Searching blocks.

use std::env::{join_paths, split_paths};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};

use super::command_line::CommandLine;
use crate::config::{self, Command};
use crate::files::Environment;

/// Where programs are looked for.
pub struct Search {
    pub folders: Vec<PathBuf>,
    pub cwd: PathBuf,
    /// Whether the entry sets a PATH, which then comes before anything we add.
    has_entry_path: bool,
    inherited: Environment,
}

impl Search {
    pub fn of(command: &Command, inherited: &Environment) -> Self {
        let entry_path = entry_path(command, cfg!(windows)).map(OsStr::new);
        let (path, cwd) = (entry_path.or(inherited.get("PATH")), command.cwd.as_deref());
        Self {
            folders: folders_of(path.unwrap_or_default()).collect(),
            cwd: cwd.or(inherited.cwd()).unwrap_or(Path::new("")).to_owned(),
            has_entry_path: entry_path.is_some(),
            inherited: inherited.clone(),
        }
    }

    /// The common case, which needs no login shell.
    pub fn on_path(&self, command: &Command) -> Option<process::Command> {
        let process = self.process(command)?;
        let program = Path::new(process.get_program());
        let runs = |name| which::which_in(name, Some(self.path_for(program)), &self.cwd).is_ok();
        let interpreter = interpreter_on_path(program);
        interpreter.is_none_or(runs).then_some(process)
    }

    /// Searches the login shell's PATH too.
    pub fn with_login_shell(&mut self, command: &Command) -> Option<process::Command> {
        if let Some(path) = config::login_shell_env(&self.inherited).and_then(|it| it.get("PATH")) {
            self.add(path.as_ref());
        }
        self.process(command)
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

    fn process(&self, command: &Command) -> Option<process::Command> {
        let (program, args, assignments) = match self.find(&command.program) {
            Some(program) => (program, command.args.clone(), Vec::new()),
            None if command.args.is_empty() => {
                let words = CommandLine::split(&command.program, cfg!(windows));
                let words = words.filter(|words| words.operator().is_none())?;
                (self.find(&words.program)?, words.args, words.assignments)
            }
            None => return None,
        };
        let mut process = process::Command::new(&program);
        process.env_clear().envs(self.inherited.variables());
        // Without this, `npx` can wait for ever at its install prompt.
        let inherited = self.inherited.variables().map(|(name, _)| name);
        let mut names = command.env.keys().map(OsStr::new).chain(inherited);
        if !names.any(|name| name.eq_ignore_ascii_case("npm_config_yes")) {
            process.env("npm_config_yes", "true");
        }
        process
            .args(args)
            .envs(&command.env)
            .envs(assignments)
            .env("PATH", self.path_for(&program))
            .env(
                config::NESTING_VARIABLE,
                config::nesting_value(&self.inherited),
            )
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        if let Some(cwd) = &command.cwd {
            process.current_dir(cwd);
        }
        Some(process)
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
    let (_, path) = command.env.iter().find(|(name, _)| is_path(name))?;
    Some(path)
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
            inherited: Environment::default(),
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
