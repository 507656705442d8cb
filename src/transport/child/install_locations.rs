//! Where a program that is not on the PATH may be installed, and what provides it.

use std::path::{Path, PathBuf};

/// Folders under the home folder. A `*` stands for each installed version.
const LOCATIONS: &[(&str, &str)] = &[
    ("nvm", ".nvm/versions/node/*/bin"),
    ("nvm", "AppData/Roaming/nvm/*"),
    ("nvm", "AppData/Local/nvm/*"),
    ("fnm", ".local/share/fnm/node-versions/*/installation/bin"),
    (
        "fnm",
        "Library/Application Support/fnm/node-versions/*/installation/bin",
    ),
    ("fnm", "AppData/Roaming/fnm/node-versions/*/installation"),
    ("Volta", ".volta/bin"),
    ("asdf", ".asdf/shims"),
    ("mise", ".local/share/mise/shims"),
    ("mise", ".local/share/mise/installs/node/*/bin"),
    ("pyenv", ".pyenv/versions/*/bin"),
    ("conda", "miniconda3/bin"),
    ("conda", "miniforge3/bin"),
    ("Scoop", "scoop/shims"),
    ("npm", "AppData/Roaming/npm"),
    ("Bun", ".bun/bin"),
    ("Deno", ".deno/bin"),
    ("Cargo", ".cargo/bin"),
    ("Go", "go/bin"),
    ("Docker", ".docker/bin"),
    ("a per-user install", ".local/bin"),
    // Joining an absolute path drops the home folder.
    ("Homebrew", "/opt/homebrew/bin"),
    ("Homebrew", "/home/linuxbrew/.linuxbrew/bin"),
];

/// The version manager or installer that has `program`, and its newest copy.
pub fn installed(program: &str, home: &Path) -> Option<(&'static str, PathBuf)> {
    LOCATIONS.iter().find_map(|&(manager, location)| {
        let found = super::executable::find(program, &folders(home, location), home)?;
        Some((manager, found))
    })
}

fn folders(home: &Path, location: &str) -> Vec<PathBuf> {
    let Some((before, after)) = location.split_once("/*") else {
        return vec![home.join(location)];
    };
    let listed = home.join(before).read_dir().into_iter().flatten().flatten();
    let mut versions: Vec<_> = listed.map(|version| version.path()).collect();
    versions.sort_by_cached_key(|version| {
        let name = version.file_name().unwrap_or_default().to_string_lossy();
        let numbers = name.split(|c: char| !c.is_ascii_digit());
        std::cmp::Reverse(numbers.flat_map(str::parse).collect::<Vec<u32>>())
    });
    let inside = |version: PathBuf| version.join(after.trim_start_matches('/'));
    versions.into_iter().map(inside).collect()
}

/// What to install to get `program`.
pub fn provider(program: &str) -> Option<&'static str> {
    Some(match program {
        "node" | "npm" | "npx" => "Node.js (https://nodejs.org)",
        "uv" | "uvx" => "uv (https://docs.astral.sh/uv)",
        "python" | "python3" => "Python (https://www.python.org)",
        "bun" | "bunx" => "Bun (https://bun.sh)",
        "docker" => "Docker (https://www.docker.com)",
        _ => return None,
    })
}
