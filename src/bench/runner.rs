//! One route to the server: its connection, which may be closed between rounds, and its figures.

use std::time::{Duration, Instant};

use super::connector::Connector;
use super::load::Caller;
use super::report::Figures;
use super::samples::Samples;
use super::target::Target;
use super::workload::Route;
use crate::config::Server;
use crate::diagnose::Diagnosis;
use crate::downstream::{self, CachedState, ClientHello};
use crate::protocol::Era;

const WARM_UP_TIME: Duration = Duration::from_millis(500);
const WARM_UP_CALLS: u64 = 1000;

pub struct Runner<'a> {
    connector: &'a Connector<'a>,
    target: &'a Target,
    route: Route,
    /// What is launched: the target's server, or a gateway in front of it.
    server: Server,
    caller: Option<Caller<'a>>,
    /// From the first launch that worked to its first reply.
    startup: Option<Duration>,
    latency: Samples,
    burst: Samples,
}

impl<'a> Runner<'a> {
    pub fn new(
        connector: &'a Connector<'a>,
        target: &'a Target,
        route: Route,
        server: Server,
    ) -> Self {
        Self {
            connector,
            target,
            route,
            server,
            caller: None,
            startup: None,
            latency: Samples::default(),
            burst: Samples::default(),
        }
    }

    /// Launches, lists as a host would, and makes one call, which has to work.
    pub async fn open(&mut self) -> Result<Era, Diagnosis> {
        let (began, workload) = (Instant::now(), &self.target.workload);
        let caller = self.caller.insert(Caller {
            connection: self.connector.connect(&self.server).await?,
            route: self.route,
            target: self.target,
            rate: self.connector.plan.rate,
        });
        let listing = downstream::list_all(&caller.connection).await?;
        if let Some(fault) = workload.fault(&caller.call().await?) {
            let (via, hint) = match self.route {
                Route::Direct => (
                    "",
                    "pass arguments that the tool accepts, as key=value or with --args",
                ),
                Route::Gateway => (" through the gateway", "`trunkline doctor` may say why"),
            };
            let label = &workload.label;
            let cause = format!("{label} failed{via}, so there is nothing to time");
            return Err(Diagnosis::new("call-failed", cause, hint)
                .with_evidence(fault.lines().map(str::to_owned)));
        }
        self.startup.get_or_insert(began.elapsed());
        let era = caller.connection.era();
        if matches!(self.route, Route::Direct) && !self.target.is_embedded {
            let (context, hello) = (self.connector.context, ClientHello::new("{}"));
            CachedState::store(context, &self.server, &hello, (era, &listing)).await;
        }
        Ok(era)
    }

    pub fn startup(&self) -> Duration {
        self.startup.unwrap_or_default()
    }

    /// Returns the calls a second that it reached.
    pub async fn warm_up(&self) -> Result<f64, Diagnosis> {
        let plan = self.connector.plan;
        let most = plan.calls.map_or(WARM_UP_CALLS, |calls| calls.div_ceil(10));
        let mut samples = Samples::default();
        while let Some(caller) = &self.caller
            && samples.nanoseconds.len() < most
            && samples.elapsed < WARM_UP_TIME
        {
            caller.run(1, 1, &mut samples).await?;
        }
        Ok(samples.per_second())
    }

    /// Times one round and returns its median. Without a rate, a round is one call at a time and
    /// then as many again in a burst.
    pub async fn round(&mut self, calls: u64) -> Result<f64, Diagnosis> {
        if self.caller.is_none() {
            self.open().await?;
            self.warm_up().await?;
        }
        let caller = self.caller.as_ref().expect("it was opened above");
        let concurrency = usize::from(self.connector.plan.concurrency);
        let in_flight = caller.rate.map_or(1, |_| concurrency);
        let mut samples = Samples::default();
        caller.run(calls, in_flight, &mut samples).await?;
        let median = samples.quantile(0.5);
        self.latency.merge(samples);
        if caller.rate.is_none() && concurrency > 1 {
            let calls = calls.max(concurrency as u64);
            caller.run(calls, concurrency, &mut self.burst).await?;
        }
        Ok(median)
    }

    pub async fn close(&mut self) {
        if let Some(caller) = self.caller.take() {
            caller.connection.close().await;
        }
    }

    pub fn figures(&self) -> Figures {
        let (latency, burst) = (&self.latency, &self.burst);
        let busiest = match burst.nanoseconds.is_empty() {
            true => latency,
            false => burst,
        };
        let first_error = latency.first_error.as_ref().or(burst.first_error.as_ref());
        let redactor = &self.connector.context.redactor;
        Figures {
            p50_us: latency.quantile(0.5),
            p90_us: latency.quantile(0.9),
            p99_us: latency.quantile(0.99),
            max_us: latency.quantile(1.0),
            calls_per_second: (busiest.per_second() * 100.0).round() / 100.0,
            errors: latency.errors + burst.errors,
            first_error: first_error.map(|text| redactor.text(text).into_owned()),
            startup_ms: self.startup().as_micros() as f64 / 1000.0,
            histogram: Some(latency.nanoseconds.clone()),
        }
    }
}
