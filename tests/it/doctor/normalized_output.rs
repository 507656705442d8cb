//! Runs `doctor`, and takes out of its output what differs from run to run.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::support::*;

static CHANGING: LazyLock<[(Regex, &str); 6]> = LazyLock::new(|| {
    let changing = [
        (r" +\d+ ms", "  [time]"),
        (r"\(\d+ ms\)", "([time])"),
        (r"after (1[1-9]|2\d)(\.\d)? s", "after [startTimeoutMs]"),
        (r"process \d+", "process [pid]"),
        (r"127\.0\.0\.1:\d+", "127.0.0.1:[port]"),
        (r" \(os error \d+\)", ""),
    ];
    changing.map(|(pattern, stand_in)| (Regex::new(pattern).unwrap(), stand_in))
});

/// An executable file.
pub fn script(sandbox: &Sandbox, relative: &str, text: &str) -> PathBuf {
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
    let ran = run_to_end(doctor.args(args).env("PATH", "/usr/bin:/bin"), "");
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
    let printed = printed
        .replace(sandbox.path("").to_str().unwrap(), "[sandbox]")
        .replace(test_server_program().to_str().unwrap(), "[test-server]");
    CHANGING.iter().fold(printed, |text, (pattern, stand_in)| {
        pattern.replace_all(&text, *stand_in).into_owned()
    })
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
