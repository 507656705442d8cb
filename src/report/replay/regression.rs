//! Whether the recorded faults are gone, which is what a regression test asks.

use serde::Serialize;

use super::recorded::Exchange;
use crate::protocol::code::METHOD_NOT_FOUND;

/// An error, a crash, a hang or a failed start, then and now.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FaultState {
    Gone,
    Remains,
    New,
    /// Its request was skipped.
    Untested,
}

impl FaultState {
    /// `fails_now` is None for a request that was not sent.
    pub fn of(failed_then: bool, fails_now: Option<bool>) -> Option<Self> {
        match (failed_then, fails_now) {
            (true, Some(false)) => Some(Self::Gone),
            (true, Some(true)) => Some(Self::Remains),
            (true, None) => Some(Self::Untested),
            (false, Some(true)) => Some(Self::New),
            (false, _) => None,
        }
    }

    pub fn of_exchange(exchange: &Exchange, fails_now: Option<bool>) -> Option<Self> {
        let reply = exchange.reply().and_then(|body| body.message());
        let error = reply.and_then(|reply| reply.error);
        // That is how a healthy server says that it has no such list.
        let code = error.and_then(|error| error.get("code")?.as_i64());
        if code == Some(METHOD_NOT_FOUND) && exchange.method.ends_with("/list") {
            return None;
        }
        let failed_then = error.is_some()
            || reply.is_some_and(|reply| reply.is_error)
            || exchange.fault().is_some()
            || exchange.ends_in_exit();
        Self::of(failed_then, fails_now)
    }
}
