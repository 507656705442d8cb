//! Making calls and timing them.

use std::rc::Rc;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use tokio::time::timeout;

use super::samples::Samples;
use super::target::Target;
use super::workload::Route;
use crate::diagnose::Diagnosis;
use crate::downstream::{Connection, Reply};
use crate::files::run_blocking;

const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// tokio's timers are a millisecond coarse, which would hide the overhead. So a thread sleeps
/// until this long before a call is due, and the rest is spent polling.
const SPIN_TIME: Duration = Duration::from_micros(500);

/// One route's open connection, which is stopped on drop.
pub struct Caller<'a> {
    pub connection: Rc<Connection>,
    pub route: Route,
    pub target: &'a Target,
    /// Calls a second.
    pub rate: Option<f64>,
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        self.connection.stop();
    }
}

impl Caller<'_> {
    pub async fn call(&self) -> Result<Reply, Diagnosis> {
        let workload = &self.target.workload;
        let limit = self.target.server.call_timeout.unwrap_or(CALL_TIMEOUT);
        let params = workload.params(self.route);
        let reply = self.connection.request(workload.method, params);
        timeout(limit, reply).await.map_err(|_| {
            let limit = humantime::format_duration(limit);
            let cause = format!("{} got no reply in {limit}", workload.label);
            let hint = "name a quick tool to measure, or raise the server's `callTimeoutMs`";
            Diagnosis::new("call-timeout", cause, hint)
        })?
    }

    /// With a rate, a call's time runs from when it was due, so a stall counts against all that it held up.
    pub async fn run(
        &self,
        calls: u64,
        in_flight: usize,
        samples: &mut Samples,
    ) -> Result<(), Diagnosis> {
        let began = Instant::now();
        let released = stream::iter(0..calls).then(|number| async move {
            let due = began + Duration::from_secs_f64(number as f64 / self.rate?);
            wait_until(due).await;
            Some(due)
        });
        let timed = released.map(|due| async move {
            let start = due.unwrap_or_else(Instant::now);
            let reply = self.call().await;
            (reply, start.elapsed())
        });
        let mut replies = std::pin::pin!(timed.buffer_unordered(in_flight));
        while let Some((reply, took)) = replies.next().await {
            samples.add(took, self.target.workload.fault(&reply?));
        }
        if let Some(rate) = self.rate {
            // The last call has its share of time too, so that the next round keeps the pace.
            wait_until(began + Duration::from_secs_f64(calls as f64 / rate)).await;
        }
        samples.elapsed += began.elapsed();
        Ok(())
    }
}

async fn wait_until(due: Instant) {
    // Short sleeps, so that none holds up the exit after Ctrl-C.
    while let Some(rest) = due.checked_duration_since(Instant::now() + SPIN_TIME) {
        let slice = rest.min(Duration::from_millis(100));
        run_blocking(move || std::thread::sleep(slice)).await;
    }
    while Instant::now() < due {
        tokio::task::yield_now().await;
    }
}
