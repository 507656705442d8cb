//! Tells the host's exit from a crash. Some hosts signal our servers before they signal us.

use std::cell::Cell;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::transport::signal_of;

/// How long after a server's orderly exit the host may still turn out to have caused it.
const VERDICT_DELAY: Duration = Duration::from_millis(250);
const SIGTERM: i32 = 15;

#[derive(Default)]
pub struct HostExit {
    suspected_until: Cell<Option<Instant>>,
    confirmed: CancellationToken,
}

impl HostExit {
    /// A server has exited unasked. A shell reports its child's signal as 128 more.
    pub(super) fn note_server_exit(&self, status: ExitStatus) {
        let is_orderly = [Some(0), Some(128 + SIGTERM)].contains(&status.code());
        if is_orderly || signal_of(status) == Some(SIGTERM) {
            (self.suspected_until).set(Some(Instant::now() + VERDICT_DELAY));
        }
    }

    /// The gateway is stopping.
    pub fn confirm(&self) {
        self.confirmed.cancel();
    }

    pub(super) fn is_confirmed(&self) -> bool {
        self.confirmed.is_cancelled()
    }

    /// Whether the host's exit explains a server's. It waits only just after an orderly one.
    pub(super) async fn is_cause(&self) -> bool {
        match self.suspected_until.get() {
            Some(until) if until > Instant::now() => {
                timeout_at(until, self.confirmed.cancelled()).await.is_ok()
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_orderly_exit_is_the_hosts_doing_only_if_the_gateway_stops_soon() {
        let exit = HostExit::default();
        exit.note_server_exit(ExitStatus::default());
        assert!(!exit.is_cause().await);
        exit.note_server_exit(ExitStatus::default());
        let (is_cause, ()) = tokio::join!(exit.is_cause(), async { exit.confirm() });
        assert!(is_cause);
    }
}
