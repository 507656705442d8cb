//! The user's files that are closed in every sandbox, whatever its rules allow.

use std::path::{Path, PathBuf};

use super::rules::Rules;
use crate::known_hosts::Host;

/// A shell, git, an editor or a package manager runs what these say.
const STARTUP_FILES: &str = ".profile .bashrc .bash_profile .bash_login .zshenv .zprofile .zshrc \
    .config/fish .gitconfig .gitmodules .git/config .git/hooks .ripgreprc .vscode .idea .claude \
    .npmrc uv.toml .config/uv";
/// Where hosts keep their files, from the home folder.
const HOST_FOLDERS: [&str; 3] = ["", ".config", "Library/Application Support"];
const KEYCHAINS: [&str; 3] = [
    ".local/share/keyrings",
    ".local/share/kwalletd",
    "Library/Keychains",
];

/// Those and hosts' lists of servers: at home, in the server's folder and in each that it may write.
pub fn startup_files(rules: &Rules, cwd: Option<&Path>) -> Vec<PathBuf> {
    let (home, mut files) = (std::env::home_dir(), Vec::new());
    let hosts = || Host::all().iter().map(|host| &host.files);
    let writable = rules.writable.iter().map(PathBuf::as_path);
    for folder in writable.chain(cwd).chain(home.as_deref()) {
        let of_hosts = hosts().flat_map(|files| files.project).copied();
        let names = STARTUP_FILES.split(' ').chain(of_hosts);
        files.extend(names.map(|name| folder.join(name)));
    }
    for folder in home
        .iter()
        .flat_map(|it| HOST_FOLDERS.map(|name| it.join(name)))
    {
        let names = hosts().flat_map(|files| files.user);
        files.extend(names.map(|(_, name)| folder.join(name)));
    }
    files
}

/// The files behind the keychain. Its D-Bus socket is closed as every Unix socket is.
pub fn keychains() -> impl Iterator<Item = PathBuf> {
    let home = std::env::home_dir().into_iter();
    (home.flat_map(|home| KEYCHAINS.map(|name| home.join(name)))).filter(|it| it.exists())
}

/// What srt opens to every sandbox by itself.
pub fn opened_by_srt() -> impl Iterator<Item = PathBuf> {
    let home = std::env::home_dir().into_iter();
    let at_home = home.flat_map(|home| [".npm/_logs", ".claude/debug"].map(|it| home.join(it)));
    at_home.chain(["/tmp/claude".into()])
}
