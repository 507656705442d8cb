//! Decides when a server that has failed is restarted.

use std::time::Duration;

use crate::diagnose::Retry;

/// The delay after each failure in a row. One more failure is a crash loop.
const DELAYS_MS: [u64; 4] = [100, 500, 1500, 4000];
pub const CRASH_LOOP: usize = DELAYS_MS.len() + 1;
/// How long a crash loop refuses calls, and how often a server is tried that is remote or never started.
pub const PAUSE: Duration = Duration::from_secs(30);
/// Of that pause, for a start that may ask the user.
const MAX_DOUBLINGS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// It never became ready.
    Start,
    Crash,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Restart {
    After(Duration),
    /// Time alone will not help, so only a call, an edit or a login tries again.
    OnDemand,
    CrashLoop,
}

#[derive(Default)]
pub struct Backoff {
    failures_in_a_row: usize,
}

impl Backoff {
    pub fn failures_in_a_row(&self) -> usize {
        self.failures_in_a_row
    }

    pub fn reset(&mut self) {
        self.failures_in_a_row = 0;
    }

    pub fn next(&mut self, failure: Failure, retry: Retry, is_remote: bool) -> Restart {
        let delay = DELAYS_MS.get(self.failures_in_a_row);
        self.failures_in_a_row += 1;
        match (failure, retry, delay) {
            (Failure::Start, Retry::Never | Retry::AfterLogin, _) => Restart::OnDemand,
            (Failure::Start, Retry::Seldom, _) => {
                Restart::After(PAUSE * (1 << (self.failures_in_a_row - 1).min(MAX_DOUBLINGS)))
            }
            (_, _, Some(ms)) => Restart::After(Duration::from_millis(*ms)),
            _ if is_remote => Restart::After(PAUSE),
            _ => Restart::CrashLoop,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fifth_failure_pauses_a_local_server_and_slows_a_remote_one() {
        for (is_remote, fifth) in [(false, Restart::CrashLoop), (true, Restart::After(PAUSE))] {
            let mut backoff = Backoff::default();
            let mut next = || backoff.next(Failure::Crash, Retry::Later, is_remote);
            for ms in [100, 500, 1500, 4000] {
                assert_eq!(next(), Restart::After(Duration::from_millis(ms)));
            }
            assert_eq!(next(), fifth);
        }
    }

    #[test]
    fn a_start_that_may_ask_the_user_is_repeated_ever_more_seldom() {
        let mut backoff = Backoff::default();
        for seconds in [30, 60, 120, 240, 480, 960, 1920, 1920] {
            let next = backoff.next(Failure::Start, Retry::Seldom, false);
            assert_eq!(next, Restart::After(Duration::from_secs(seconds)));
        }
    }

    #[test]
    fn a_start_that_only_the_user_can_fix_is_not_repeated() {
        let next = |failure| Backoff::default().next(failure, Retry::Never, false);
        assert_eq!(next(Failure::Start), Restart::OnDemand);
        assert!(matches!(next(Failure::Crash), Restart::After(_)));
    }
}
