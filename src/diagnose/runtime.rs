//! What a server's command line tells of how it is run.

use crate::config::Command;

const SHELLS: [&str; 8] = [
    "sh",
    "bash",
    "zsh",
    "cmd",
    "env",
    "wsl",
    "powershell",
    "pwsh",
];
const PYTHON_TOOLS: [&str; 9] = [
    "py", "uv", "uvx", "pipx", "poetry", "pdm", "hatch", "conda", "fastmcp",
];
const DOWNLOADERS: [&str; 10] = [
    "npx", "pnpx", "pnpm", "bunx", "deno", "uv", "uvx", "pipx", "docker", "podman",
];

pub(super) fn is_python(command: &Command) -> bool {
    let is_in_environment = command.program.contains("venv");
    is_in_environment
        || programs(command).any(|name| {
            PYTHON_TOOLS.contains(&&*name) || name.starts_with("python") || name.ends_with(".py")
        })
}

/// The program that downloads the server at its first run, if there is one.
pub(super) fn downloader(command: &Command) -> Option<String> {
    programs(command).find(|name| DOWNLOADERS.contains(&&**name))
}

/// The program's bare name, and for a shell those of all that it may run.
pub fn programs(command: &Command) -> impl Iterator<Item = String> {
    // `command` may be a path with spaces, or a whole command line.
    let first_word = command.program.split(' ').next().unwrap_or_default();
    let own = [&command.program, first_word].map(bare_name);
    let is_shell = own.iter().any(|name| SHELLS.contains(&&**name));
    let all = std::iter::once(&command.program).chain(&command.args);
    let words = all.flat_map(|text| text.split_whitespace());
    (own.into_iter()).chain(words.filter(move |_| is_shell).map(bare_name))
}

fn bare_name(path: &str) -> String {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    let name = name.to_ascii_lowercase();
    let bare = name.trim_end_matches(".exe").trim_end_matches(".cmd");
    bare.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_program_tells_the_runtime_and_its_arguments_do_not() {
        let cases: [(&[&str], bool, Option<&str>); 8] = [
            (&["python3.12", "server.py"], true, None),
            (&[r"C:\Program Files\uv\UVX.exe", "time"], true, Some("uvx")),
            (&["/p/.venv/bin/mcp-server-git"], true, None),
            (&["sh", "-c", "cd /p && ./server.py"], true, None),
            (&["npx -y @acme/server"], false, Some("npx")),
            (&["cmd", "/c", "npx.cmd", "server"], false, Some("npx")),
            (&["node", "lsp.js", "--language", "python"], false, None),
            (&["/opt/server"], false, None),
        ];
        for (words, python, downloads) in cases {
            let command = Command {
                program: words[0].into(),
                args: words[1..].iter().map(|&word| word.into()).collect(),
                ..Command::default()
            };
            assert_eq!(is_python(&command), python, "{words:?}");
            assert_eq!(downloader(&command).as_deref(), downloads, "{words:?}");
        }
    }
}
