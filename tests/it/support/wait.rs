//! Waiting on conditions.

use std::time::{Duration, Instant};

/// How long anything may take before a test fails. It is long so that a loaded machine passes.
pub const TIMEOUT: Duration = Duration::from_secs(30);

#[track_caller]
pub fn wait_for(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for_some(what, || condition().then_some(()));
}

#[track_caller]
pub fn wait_for_some<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    let mut pause = Duration::from_millis(2);
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(start.elapsed() < TIMEOUT, "timed out waiting for {what}");
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(25));
    }
}

/// Gives something that must not happen the time to happen. A slow machine can only make a test
/// that uses this pass.
pub fn allow_time_for_unwanted_events() {
    std::thread::sleep(Duration::from_millis(300));
}
