//! The timing of a stop, which the watchdog follows too.

use std::time::Duration;

/// How long a server has after its stdin is closed, and then after it is told to terminate.
pub const EXIT_GRACE: Duration = Duration::from_secs(2);
pub const TERMINATE_GRACE: Duration = Duration::from_millis(1500);
/// How often to check whether processes that are not our children have gone.
pub const POLL_INTERVAL: Duration = Duration::from_millis(10);
