//! One route to the server: its connection, which may be closed between rounds, and its figures.

use std::time::{Duration, Instant};

use super::load::{Caller, Plan};
use super::report::Figures;
use super::route::{Route, Setting};
use super::samples::Samples;
use super::workload::Workload;
use crate::config::Server;
use crate::diagnose::Diagnosis;
use crate::downstream::Reply;

const WARM_UP_TIME: Duration = Duration::from_millis(500);
const WARM_UP_CALLS: u64 = 1000;

pub struct Lane<'a> {
    setting: &'a Setting<'a>,
    workload: &'a Workload,
    route: Route,
    timeout: Duration,
    server: Server,
    pub caller: Option<Caller<'a>>,
    /// From the first launch that worked to its first reply.
    pub startup: Option<Duration>,
    latency: Samples,
    pub round_medians: Vec<f64>,
    burst: Samples,
}

impl<'a> Lane<'a> {
    pub fn new(
        setting: &'a Setting<'a>,
        workload: &'a Workload,
        route: Route,
        server: Server,
        timeout: Duration,
    ) -> Self {
        Self {
            setting,
            workload,
            route,
            timeout,
            server,
            caller: None,
            startup: None,
            latency: Samples::default(),
            round_medians: Vec::new(),
            burst: Samples::default(),
        }
    }

    /// Launches, lists as a host would, and makes one call, which has to work.
    pub async fn open(&mut self, usual: Option<&Reply>) -> Result<Reply, Diagnosis> {
        let began = Instant::now();
        let caller = self.caller.insert(Caller {
            connection: self.setting.connect(&self.server).await?,
            route: self.route,
            workload: self.workload,
            timeout: self.timeout,
        });
        caller.connection.list_all().await?;
        let reply = caller.call().await?;
        if let Some(fault) = self.workload.fault(&reply, usual.unwrap_or(&reply)) {
            let (place, hint) = match self.route {
                Route::Direct => ("", "pass arguments that the tool accepts, with --args"),
                Route::Gateway => (" through the gateway", "`trunkline doctor` may say why"),
            };
            let cause = format!(
                "{} failed{place}, so there is nothing to time",
                self.workload.label
            );
            return Err(Diagnosis::new("call-failed", cause, hint)
                .with_evidence(fault.lines().map(str::to_owned)));
        }
        self.startup.get_or_insert(began.elapsed());
        Ok(reply)
    }

    /// Returns the calls a second that it reached.
    pub async fn warm_up(&self, plan: &Plan, usual: &Reply) -> Result<f64, Diagnosis> {
        let most = plan.calls.map_or(WARM_UP_CALLS, |calls| calls.div_ceil(10));
        let mut samples = Samples::default();
        while let Some(caller) = &self.caller
            && samples.nanoseconds.len() < most
            && samples.elapsed < WARM_UP_TIME
        {
            caller.run(1, 1, plan.rate, usual, &mut samples).await?;
        }
        Ok(samples.per_second())
    }

    /// Times one round. Without a rate, that is one call at a time and then as many again in a burst.
    pub async fn round(&mut self, plan: &Plan, calls: u64, usual: &Reply) -> Result<(), Diagnosis> {
        if self.caller.is_none() {
            self.open(Some(usual)).await?;
            self.warm_up(plan, usual).await?;
        }
        let Some(caller) = &self.caller else {
            return Ok(());
        };
        let mut samples = Samples::default();
        let in_flight = if plan.rate.is_some() {
            plan.concurrency
        } else {
            1
        };
        caller
            .run(calls, in_flight, plan.rate, usual, &mut samples)
            .await?;
        self.round_medians.push(samples.quantile(0.5));
        self.latency.merge(samples);
        if plan.rate.is_none() && plan.concurrency > 1 {
            let calls = calls.max(plan.concurrency as u64);
            caller
                .run(calls, plan.concurrency, None, usual, &mut self.burst)
                .await?;
        }
        Ok(())
    }

    pub async fn close(&mut self) {
        if let Some(caller) = self.caller.take() {
            caller.connection.close().await;
        }
    }

    pub fn figures(&self) -> Figures {
        let busiest = if self.burst.nanoseconds.is_empty() {
            &self.latency
        } else {
            &self.burst
        };
        let first_error = self
            .latency
            .first_error
            .as_ref()
            .or(self.burst.first_error.as_ref());
        Figures {
            p50_us: self.latency.quantile(0.5),
            p90_us: self.latency.quantile(0.9),
            p99_us: self.latency.quantile(0.99),
            max_us: self.latency.quantile(1.0),
            calls_per_second: (busiest.per_second() * 100.0).round() / 100.0,
            errors: self.latency.errors + self.burst.errors,
            first_error: first_error
                .map(|text| self.setting.context.redactor.text(text).into_owned()),
            startup_ms: self.startup.unwrap_or_default().as_micros() as f64 / 1000.0,
            histogram: Some(self.latency.nanoseconds.clone()),
        }
    }
}
