use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};

use regex::Regex;

use super::*;

const SECRET: &str = "correct-horse-battery";

fn redactor() -> Redactor {
    let redactor = Redactor::default();
    redactor.learn_secret(SECRET);
    redactor
}

#[test]
fn a_line_is_masked_and_cut_but_its_prefix_is_not() {
    let (reader, writer) = std::io::pipe().unwrap();
    let queue = LogQueue::new(&redactor(), writer);
    queue.push("password: \0", "correct-\x1b[1mhorse-battery \0");
    queue.push("", &"x".repeat(100_000));
    let mut lines = BufReader::new(reader).lines().map(Result::unwrap);
    let expected = format!("password: \\u0000{} \\u0000", redactor().text(SECRET));
    assert_eq!(lines.next().unwrap(), expected);
    assert_eq!(lines.next().unwrap(), "x".repeat(16 * 1024) + "…");
}

#[test]
fn an_unread_output_holds_a_bounded_queue_and_the_rest_is_counted() {
    const LINES: usize = 20_000;
    let notice = Regex::new(r"^trunkline: (\d+) log lines were left out").unwrap();
    for length in [50, 5000] {
        let (reader, writer) = std::io::pipe().unwrap();
        let (queue, text) = (LogQueue::new(&redactor(), writer), "x".repeat(length));
        (0..LINES).for_each(|_| queue.push("", &text));
        let (mut kept, mut dropped) = (0, 0);
        let mut lines = BufReader::new(reader).lines();
        while kept + dropped < LINES {
            match notice.captures(&lines.next().unwrap().unwrap()) {
                Some(found) => dropped += found[1].parse::<usize>().unwrap(),
                None => kept += 1,
            }
        }
        assert_eq!(kept + dropped, LINES);
        assert!(dropped > 0 && kept * length < 3 << 20, "{kept} were kept");
    }
}

/// The subscriber and the hook are global, so the tests below run this in a process of its own.
#[test]
fn child_process() {
    let Ok(mode) = std::env::var("LOGGING_TEST_MODE") else {
        return;
    };
    let level = std::env::var("TRUNKLINE_LOG").unwrap();
    let guard = start(
        &Dirs::under(Path::new(".")),
        &redactor(),
        &level,
        mode != "command",
    );
    tracing::warn!(count = 2, "a warning");
    tracing::info!("a detail");
    tracing::info!(target: "server", server = "a", "relayed");
    tracing::info!(target: "library", "a token");
    if mode == "flood" {
        (0..5000).for_each(|_| tracing::trace!(target: "server", "{:1000}", ""));
    }
    let thread = std::thread::Builder::new().name("worker".into());
    let joined = thread.spawn(|| panic!("saw {SECRET}")).unwrap().join();
    assert!(joined.is_err());
    drop(guard);
}

/// Returns its stderr, which is not read until it has exited, and its log file.
fn run_child(mode: &str, level: &str) -> (String, String) {
    let home = tempfile::tempdir().unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "logging::tests::child_process", "--nocapture"])
        .envs([("LOGGING_TEST_MODE", mode), ("TRUNKLINE_LOG", level)])
        .env("RUST_LIB_BACKTRACE", "0")
        .current_dir(&home)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    assert!(child.wait().unwrap().success());
    let (mut stdout, mut stderr) = (String::new(), Vec::new());
    child.stdout.unwrap().read_to_string(&mut stdout).unwrap();
    child.stderr.unwrap().read_to_end(&mut stderr).unwrap();
    let is_from_harness = |line: &str| {
        ["running ", "test "]
            .iter()
            .any(|start| line.starts_with(start))
    };
    assert!(
        stdout
            .lines()
            .all(|line| line.is_empty() || is_from_harness(line)),
        "{stdout}"
    );
    let files = std::fs::read_dir(home.path().join("logs"))
        .into_iter()
        .flatten();
    let log = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    (String::from_utf8_lossy(&stderr).into(), log.collect())
}

const PANIC: &str =
    r"thread 'worker' panicked at src.logging.tests.rs:\d+:\d+: saw \[redacted:\w{6}\]\n";

#[track_caller]
fn assert_matches(text: &str, pattern: &str) {
    assert!(Regex::new(pattern).unwrap().is_match(text), "{text}");
}

#[test]
fn events_and_panics_reach_stderr_and_the_file_in_their_formats() {
    let (stderr, log) = run_child("serve", "");
    assert_matches(
        &stderr,
        &format!(r"^trunkline: a warning count=2\n\[a\] relayed\ntrunkline: {PANIC}$"),
    );
    let start = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z \d+";
    let lines = format!(
        r"^{start} WARN a warning count=2\n{start} INFO a detail\n{start} INFO \[a\] relayed\n{start} ERROR {PANIC}$"
    );
    assert_matches(&log, &lines);
}

#[test]
fn other_commands_print_only_panics_whatever_the_level() {
    let (stderr, log) = run_child("command", "off");
    assert_matches(&stderr, &format!("^trunkline: {PANIC}$"));
    assert_eq!(log, "");
    assert_matches(&run_child("command", "loud").1, "TRUNKLINE_LOG must be");
}

#[test]
fn an_unread_stderr_blocks_neither_a_panic_nor_the_exit() {
    assert_matches(&run_child("flood", "error").1, &format!("ERROR {PANIC}$"));
}
