//! An entry's `watch`, and the server's folder, where its globs start.

use std::path::{Path, PathBuf};

use super::launch::{self, invalid};
use crate::config::parse::fields::Fields;
use crate::config::{Command, Launch, Origin, Problem};
use crate::files::Globs;

const HINT: &str = r#"write it like "watch": ["src/**/*.py", "!src/generated"]"#;
/// Of uv, npm, pnpm, yarn, bun and dotnet.
const FOLDER_OPTIONS: [&str; 5] = ["--directory", "--project", "--prefix", "--dir", "--cwd"];
const SCRIPT_ENDINGS: [&str; 9] = ["py", "js", "mjs", "cjs", "ts", "mts", "rb", "php", "sh"];
const PROJECT_FILES: [&str; 5] = [
    "pyproject.toml",
    "package.json",
    "deno.json",
    "Cargo.toml",
    "go.mod",
];

pub fn read(entry: Fields, launch: &Launch, origin: Origin) -> Result<Option<Globs>, Problem> {
    let texts = match (entry.flag("watch"), entry.text("watch")) {
        (Ok(None | Some(false)), _) => Vec::new(),
        (Err(_), Ok(Some(one))) => vec![one.to_owned()],
        _ => (entry.list("watch").ok().flatten())
            .ok_or_else(|| invalid("\"watch\" must be a glob or a list of globs", HINT))?,
    };
    if texts.is_empty() {
        return Ok(None);
    }
    let named = || match launch {
        Launch::Command(command) => folder_named_by(command),
        _ => None,
    };
    let here = origin.workspace.or(origin.environment.cwd());
    let folder = (launch::path(entry, "cwd", origin)?.or_else(named))
        .or(here.map(Path::to_owned))
        .unwrap_or_else(|| origin.folder("watch"));
    let mut globs = Globs::parse(&texts, &folder)
        .map_err(|why| invalid(format!("in \"watch\", {why}"), HINT))?;
    // A wide glob would otherwise make each call a restart.
    for own in origin.dirs.written_by_gateways() {
        globs.exclude(own);
    }
    Ok(Some(globs))
}

/// Where the code is, if the command says so by an absolute path.
fn folder_named_by(command: &Command) -> Option<PathBuf> {
    let words = Vec::from_iter(
        command
            .args
            .iter()
            .flat_map(|arg| match arg.split_once('=') {
                Some((option, value)) if option.starts_with("--") => vec![option, value],
                _ => vec![&**arg],
            }),
    );
    let program = Path::new(&command.program);
    let is_script = |path: &&Path| {
        let has_ending = |ending: &&str| path.extension() == Some(ending.as_ref());
        SCRIPT_ENDINGS.iter().any(has_ending) || PROJECT_FILES.iter().any(|it| path.ends_with(it))
    };
    let paths = words.iter().map(Path::new);
    let script = [program].into_iter().chain(paths).find(is_script);
    // An option after the script is the script's own.
    let own = words.split(|word| Some(Path::new(word)) == script).next()?;
    let option = (own.windows(2).filter(|_| script != Some(program)))
        .find(|pair| FOLDER_OPTIONS.contains(&pair[0]))
        .map(|pair| Path::new(pair[1]));
    match (option.filter(|it| it.is_absolute() && it.is_dir()), script) {
        (Some(folder), _) => Some(folder),
        (None, Some(script)) if script.is_absolute() => project_of(script).or(script.parent()),
        (None, None) if program.is_absolute() => project_of(program),
        _ => None,
    }
    .map(Path::to_owned)
}

/// Neither the home folder nor a tool's own, such as `.nvm`, is a project.
fn project_of(file: &Path) -> Option<&Path> {
    let home = std::env::home_dir();
    let folders = file.ancestors().skip(1);
    let is_hidden = |it: &Path| (it.file_name()).is_some_and(|it| it.as_encoded_bytes()[0] == b'.');
    (folders.take_while(|folder| Some(*folder) != home.as_deref()))
        .find(|folder| PROJECT_FILES.iter().any(|name| folder.join(name).is_file()))
        .filter(|folder| !is_hidden(folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_names_the_folder_of_its_code() {
        let root = tempfile::tempdir().unwrap();
        for folder in ["app", ".nvm"] {
            std::fs::create_dir(root.path().join(folder)).unwrap();
            std::fs::write(root.path().join(folder).join("package.json"), "").unwrap();
        }
        for (line, expected) in [
            ("node @/app/dist/index.js", Some("app")),
            ("python @/loose/server.py", Some("loose")),
            ("@/loose/server.py --dir @/app", Some("loose")),
            ("python @/loose/server.py --dir @/app", Some("loose")),
            ("uv --directory @/app run server.py", Some("app")),
            ("uv run --project=@/app server", Some("app")),
            ("cargo run --manifest-path @/rs/Cargo.toml", Some("rs")),
            ("@/app/.venv/bin/python -m server", Some("app")),
            ("@/app/.venv/bin/python server.py", None),
            ("@/.nvm/bin/npm start", None),
            ("npx server @/app", None),
        ] {
            let at = |word: &str| word.replace('@', root.path().to_str().unwrap());
            let mut args = Vec::from_iter(line.split(' ').map(at));
            let command = Command {
                program: args.remove(0),
                args,
                ..Command::default()
            };
            let expected = expected.map(|folder| root.path().join(folder));
            assert_eq!(folder_named_by(&command), expected, "{line}");
        }
    }
}
