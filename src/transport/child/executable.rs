//! Finds the file that a program's name stands for, and the interpreter that a script names.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// The endings that Windows can start by itself, in its order. Hosts do not pass the real PATHEXT
/// on, and its other endings need a program that the desktop chooses.
pub const PATHEXT: &str = ".COM;.EXE;.BAT;.CMD";

/// A name is looked for in `folders`, and a relative path from `cwd`.
pub fn find(program: &str, folders: &[PathBuf], cwd: &Path) -> Option<PathBuf> {
    let found = if !cfg!(windows) {
        which::which_in(program, std::env::join_paths(folders).ok(), cwd).ok()
    } else if is_path(program) {
        with_windows_ending(cwd.join(program))
    } else {
        let mut files = folders.iter().map(|folder| cwd.join(folder).join(program));
        files.find_map(with_windows_ending)
    };
    // Links are not followed: a virtual environment's python is known by its own path.
    std::path::absolute(found?).ok()
}

pub fn is_path(program: &str) -> bool {
    program.contains(std::path::is_separator)
}

/// Turns `npx` into `npx.cmd`.
fn with_windows_ending(file: PathBuf) -> Option<PathBuf> {
    // The Store's python.exe is a link that only starting it can follow.
    let is_file = |file: &PathBuf| file.symlink_metadata().is_ok_and(|it| !it.is_dir());
    let mut endings = PATHEXT.split(';');
    if endings.clone().any(|ending| has_ending(&file, ending)) {
        return Some(file).filter(is_file);
    }
    endings.find_map(|ending| {
        let mut name = OsString::from(&file);
        name.push(ending.to_ascii_lowercase());
        Some(name.into()).filter(is_file)
    })
}

pub fn has_ending(file: &Path, ending: &str) -> bool {
    let ending = ending.trim_start_matches('.');
    (file.extension()).is_some_and(|own| own.eq_ignore_ascii_case(ending))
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
pub fn interpreter_on_path(program: &Path) -> Option<String> {
    let line = shebang(program)?;
    let mut words = line.split_whitespace();
    words.next().filter(|first| first.ends_with("/env"))?;
    words
        .find(|word| !word.starts_with('-') && !word.contains('='))
        .map(str::to_owned)
}
