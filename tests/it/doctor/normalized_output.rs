//! Runs `doctor`, and takes out of its output what differs from run to run, or between systems.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::support::*;

static CHANGING: LazyLock<[(Regex, &str); 9]> = LazyLock::new(|| {
    let changing = [
        (r" +\d+ ms", "  [time]"),
        (r"\(\d+ ms\)", "([time])"),
        (r"after (1[1-9]|2\d)(\.\d)? s", "after [startTimeoutMs]"),
        (r"estimated \d+", "estimated [count]"),
        (r"process \d+", "process [pid]"),
        (r"127\.0\.0\.1:\d+", "127.0.0.1:[port]"),
        (r" \(os error -?\d+\)", ""),
        // The stored PATH of Windows differs from machine to machine.
        (
            r"(?i)(PATH searched: )[A-Z]:\\.*\\system32.*",
            "${1}/usr/bin:/bin",
        ),
        (
            r"(Connection refused|No connection could be made [a-z ]+)\.?",
            "Connection refused",
        ),
    ];
    changing.map(|(pattern, stand_in)| (Regex::new(pattern).unwrap(), stand_in))
});

/// The PATH that a GUI's children get.
pub fn short_path() -> String {
    match std::env::var("SystemRoot") {
        Ok(root) if cfg!(windows) => format!(r"{root}\system32"),
        _ => "/usr/bin:/bin".to_owned(),
    }
}

#[cfg(windows)]
pub fn script(sandbox: &Sandbox, relative: &str, text: &str) -> PathBuf {
    sandbox.write(relative, text)
}

/// An executable file.
#[cfg(unix)]
pub fn script(sandbox: &Sandbox, relative: &str, text: &str) -> PathBuf {
    use std::os::unix::fs::PermissionsExt;

    // Written by another process: a test that forks while we hold it open would make it busy.
    let path = sandbox.write(relative, "");
    let mut writer = sandbox.command("sh");
    run_to_end(
        writer.args(["-c", "rm \"$0\"; cat > \"$0\""]).arg(&path),
        text,
    )
    .exits(0);
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path
}

/// The exit code, stdout and stderr of `doctor` with these arguments.
pub fn doctor(sandbox: &Sandbox, args: &[&str]) -> String {
    sandbox.write("home/.profile", "export PATH=/usr/bin:/bin\n");
    let mut doctor = sandbox.trunkline(&["doctor"]);
    let ran = run_to_end(doctor.args(args).env("PATH", short_path()), "");
    let stderr = if ran.stderr.is_empty() {
        ""
    } else {
        "--- stderr\n"
    };
    let printed = format!(
        "exit {}\n{}{stderr}{}",
        ran.code.unwrap(),
        ran.stdout,
        ran.stderr
    );
    let printed = with_placeholder(&printed, &sandbox.path(""), "[sandbox]");
    let printed = with_placeholder(&printed, &test_server_program(), "[test-server]");
    CHANGING.iter().fold(printed, |text, (pattern, stand_in)| {
        pattern.replace_all(&text, *stand_in).into_owned()
    })
}

/// Also where the path is quoted as JSON. What follows it gets forward slashes.
fn with_placeholder(text: &str, path: &Path, placeholder: &str) -> String {
    let start = regex::escape(path.to_str().unwrap()).replace(r"\\", r"\\+");
    let whole = Regex::new(&format!(r"{start}(\S*)")).unwrap();
    let replace = |found: &regex::Captures| {
        format!(
            "{placeholder}{}",
            found[1].replace(r"\\", "/").replace('\\', "/")
        )
    };
    whole.replace_all(text, replace).into_owned()
}

/// What `doctor a` prints for this entry.
pub fn of_entry(entry: Value) -> String {
    of_entry_in(&Sandbox::new(), entry)
}

pub fn of_entry_in(sandbox: &Sandbox, entry: Value) -> String {
    sandbox.set_entry("a", entry);
    doctor(sandbox, &["a"])
}

/// What `doctor a` prints for this test server, with more keys in its entry.
pub fn of_server_with(spec: Spec, keys: Value) -> String {
    let sandbox = Sandbox::new();
    of_entry_in(&sandbox, sandbox.server("a", spec).entry_with(keys))
}

pub fn of_server(spec: Spec) -> String {
    of_server_with(spec, serde_json::json!({}))
}
