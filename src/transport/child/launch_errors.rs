//! Why a command cannot be run.

use std::io;
use std::path::Path;

use super::executable::{has_ending, is_path, shebang};
use super::install_locations;
use super::resolve::Search;
use crate::config::{Command, CommandLine};
use crate::diagnose::{Diagnosis, Retry};
use crate::wire::quote;

/// A failure that no retry can fix.
fn permanent(code: &str, cause: impl Into<String>, hint: impl Into<String>) -> Diagnosis {
    Diagnosis::new(code, cause, hint).with_retry(Retry::Never)
}

pub fn check_cwd(command: &Command) -> Result<(), Diagnosis> {
    let (cwd, fault) = match &command.cwd {
        Some(cwd) if !cwd.exists() => (cwd, "does not exist"),
        Some(cwd) if !cwd.is_dir() => (cwd, "is not a folder"),
        _ => return Ok(()),
    };
    let cause = format!("its working directory {} {fault}", cwd.display());
    let hint = "correct \"cwd\"; a relative one starts from the config file's folder";
    Err(permanent("bad-cwd", cause, hint))
}

pub fn unresolved(command: &Command, search: &Search) -> Diagnosis {
    let whole = command.program.as_str();
    if !cfg!(windows) && is_for_windows(whole) {
        let cause = format!("`{whole}` is a Windows program, which cannot run on this system");
        let hint = "use the command that the server's README gives for macOS or Linux";
        return permanent("windows-program", cause, hint);
    }
    if let Some(found) = unusable(whole, search) {
        return found;
    }
    let Some(words) = CommandLine::split(whole, cfg!(windows)) else {
        let cause = "\"command\" has a quote that is not closed, or names no program";
        let hint = "put the program alone in \"command\", and each argument in \"args\"";
        return permanent("arguments-in-command", cause, hint);
    };
    if let Some(operator) = words.operator() {
        let cause = format!("\"command\" uses `{operator}`, and no shell is involved");
        let [shell, flag] = if cfg!(windows) {
            ["cmd", "/c"]
        } else {
            ["sh", "-c"]
        };
        let hint = format!(
            "use \"cwd\" in place of `cd`, or name a shell: \"command\": \"{shell}\", \"args\": [\"{flag}\", \"…\"]"
        );
        return permanent("needs-shell", cause, hint);
    }
    let first = &words.program;
    if search.find(first).is_some() {
        let cause = "\"command\" holds more than the program, and there are \"args\" as well";
        let hint = format!(
            "set \"command\" to {}, and move any other words to the front of \"args\"",
            quote(first)
        );
        return permanent("arguments-in-command", cause, hint);
    }
    // A path that is not there may well have spaces of its own.
    let name = if is_path(first) { whole } else { first };
    unusable(first, search).unwrap_or_else(|| not_found(name, search))
}

fn is_for_windows(program: &str) -> bool {
    let program = program.to_ascii_lowercase();
    let first_word = program.split(' ').next();
    matches!(program.as_bytes(), [_, b':', b'\\' | b'/', ..])
        || matches!(first_word, Some("cmd" | "powershell" | "wsl"))
        || matches!(program.rsplit_once('.'), Some((_, "exe" | "cmd" | "bat")))
}

/// Explains a file that exists but cannot be run.
fn unusable(program: &str, search: &Search) -> Option<Diagnosis> {
    let file = if is_path(program) {
        let file = std::path::absolute(search.cwd.join(program));
        file.ok().filter(|file| file.exists())?
    } else {
        let mut files = search.folders.iter().map(|folder| folder.join(program));
        files.find(|file| file.is_file())?
    };
    Some(not_executable(&file, cfg!(windows)))
}

fn not_executable(file: &Path, windows: bool) -> Diagnosis {
    let shown = file.display().to_string();
    if file.is_dir() {
        let hint = "set \"command\" to the program inside it";
        return permanent("not-executable", format!("{shown} is a folder"), hint);
    }
    let runners = [
        ("js", "node"),
        ("mjs", "node"),
        ("cjs", "node"),
        ("py", if windows { "python" } else { "python3" }),
        ("jar", "java -jar"),
        ("ps1", if windows { "powershell -File" } else { "pwsh" }),
    ];
    let runner = runners.iter().find(|(ending, _)| has_ending(file, ending));
    let hint = match runner {
        Some((_, runner)) => format!("run it with `{runner}`, giving this file in \"args\""),
        None if windows => "set \"command\" to an .exe or .cmd file".to_owned(),
        None => format!("run `chmod +x {}`", shell_words::quote(&shown)),
    };
    permanent("not-executable", format!("{shown} is not executable"), hint)
}

fn not_found(program: &str, search: &Search) -> Diagnosis {
    let name = Path::new(program).file_name().unwrap_or_default();
    let name = name.to_string_lossy();
    let mut evidence = Vec::new();
    if !is_path(program) {
        let path = std::env::join_paths(&search.folders).unwrap_or_default();
        evidence.push(format!("PATH searched: {}", path.display()));
    } else if !Path::new(program).has_root() {
        evidence.push(format!("looked for from {}", search.cwd.display()));
    }
    let alias = match &*name {
        "python" => "python3",
        "python3" => "python",
        name => name,
    };
    let beside = || Some(search.cwd.join(&*name)).filter(|file| file.is_file());
    let elsewhere = (search.find(alias).map(|file| ("the PATH", file)))
        .or_else(|| install_locations::installed(&name, &std::env::home_dir()?))
        .or_else(|| Some(("the working directory", beside()?)));
    let hint = if let Some((source, file)) = elsewhere {
        evidence.push(format!("{source} has {}", file.display()));
        format!("set \"command\" to {}", quote(&file.to_string_lossy()))
    } else if is_path(program) {
        "correct the path in \"command\"".to_owned()
    } else if let Some(provider) = install_locations::provider(program) {
        format!("install {provider}, then restart the host")
    } else {
        "check the spelling, install the program, or give its full path in \"command\"".to_owned()
    };
    let cause = format!("the program `{program}` was not found");
    permanent("program-not-found", cause, hint).with_evidence(evidence)
}

/// The program was found, and the system would not start it.
pub fn cannot_start(program: &Path, error: &io::Error) -> Diagnosis {
    #[cfg(unix)]
    if let Some(found) = super::open_file_limit::explain(error) {
        return found;
    }
    let shown = program.display();
    let cause = format!("cannot start {shown}: {error}");
    match (error.kind(), shebang(program)) {
        (io::ErrorKind::NotFound, Some(line)) if line.ends_with('\r') => {
            let cause = format!("the script {shown} has Windows line ends");
            permanent("bad-interpreter", cause, "save it with LF line ends")
        }
        (io::ErrorKind::NotFound, Some(line)) => {
            let line = line.trim();
            let cause = format!("the script {shown} is run by `{line}`, which was not found");
            let hint =
                "correct its first line, or reinstall it if its virtual environment has moved";
            permanent("bad-interpreter", cause, hint)
        }
        (io::ErrorKind::InvalidInput | io::ErrorKind::ArgumentListTooLong, _) => {
            let hint = "look in \"args\" and \"env\" for a control character or a very long value";
            permanent("cannot-start", cause, hint)
        }
        _ => {
            let hint = "check that it is built for this system and that you may run it";
            Diagnosis::new("cannot-start", cause, hint)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_commands_are_known_by_drive_ending_or_shell() {
        for program in [r"C:\tools\a", "d:/a", "npx.CMD", "cmd", "cmd /c npx a"] {
            assert!(is_for_windows(program), "{program}");
        }
        for program in ["npx", "/usr/bin/cmdline", "./exe"] {
            assert!(!is_for_windows(program), "{program}");
        }
    }

    #[test]
    fn windows_is_not_told_to_chmod() {
        assert!(
            not_executable(Path::new("a b"), false)
                .hint
                .contains("chmod +x 'a b'")
        );
        assert!(not_executable(Path::new("a b"), true).hint.contains(".exe"));
        assert!(
            not_executable(Path::new("a.py"), true)
                .hint
                .contains("`python`")
        );
    }
}
