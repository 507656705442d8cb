//! What a failed test shows of the traffic.

use super::message::shortened;
use super::pipes::Traffic;

#[track_caller]
pub fn assert_no_violation(traffic: &Traffic) {
    let violations = &traffic.checker.violations;
    let first = &violations[..violations.len().min(5)];
    assert!(
        first.is_empty(),
        "a promise was broken: {first:#?}\n{}",
        failure_report(traffic)
    );
}

pub fn failure_report(traffic: &Traffic) -> String {
    let tail = |lines: Vec<&str>| {
        let last = &lines[lines.len().saturating_sub(12)..];
        last.iter()
            .map(|line| shortened(line))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let stdout = tail(
        traffic
            .history
            .iter()
            .flatten()
            .map(String::as_str)
            .collect(),
    );
    let stderr = tail(traffic.stderr.lines().collect());
    format!("--- the end of stdout\n{stdout}\n--- the end of stderr\n{stderr}")
}
