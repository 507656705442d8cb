//! One server's measurement: start both routes, warm them up, and time them in turn.

use std::time::Duration;

use tokio::time::timeout;

use super::connector::Connector;
use super::plan::Plan;
use super::report::{Measurement, Overhead};
use super::runner::Runner;
use super::samples::mean_and_margin;
use super::target::Target;
use super::workload::Route;
use crate::diagnose::Diagnosis;

/// A second copy that takes this much longer than twice the first is waiting for the first to go.
const SECOND_COPY_GRACE: Duration = Duration::from_secs(10);
const ROUNDS: u64 = 10;
/// Fewer, since each one launches the server twice.
const ONE_COPY_ROUNDS: u64 = 4;
const MIN_CALLS: f64 = 20.0;
const MAX_CALLS: f64 = 5000.0;

/// `progress` is told the share of the rounds that is done.
pub async fn measure(
    connector: &Connector<'_>,
    target: &Target,
    progress: &dyn Fn(f64),
) -> Result<Measurement, Diagnosis> {
    let runner = |route, server| Runner::new(connector, target, route, server);
    let mut direct = runner(Route::Direct, (*target.server).clone());
    let measured = async {
        // The gateway is spoken to in the server's era, so that both routes carry the same bytes.
        let era = direct.open().await?;
        let server = connector.gateway(&target.server, target.is_embedded, era)?;
        let mut gateway = runner(Route::Gateway, server);
        let runners = [&mut direct, &mut gateway];
        let measured = alternate(runners, target, connector.plan, progress).await;
        gateway.close().await;
        measured
    };
    let measured = measured.await;
    direct.close().await;
    measured
}

async fn alternate(
    [direct, gateway]: [&mut Runner<'_>; 2],
    target: &Target,
    plan: &Plan,
    progress: &dyn Fn(f64),
) -> Result<Measurement, Diagnosis> {
    let limit = direct.startup() * 2 + SECOND_COPY_GRACE;
    let one_copy = plan.one_copy || !matches!(timeout(limit, gateway.open()).await, Ok(Ok(_)));
    if one_copy {
        gateway.close().await;
    } else {
        gateway.warm_up().await?;
    }
    let calls_in_a_second = direct.warm_up().await?.clamp(MIN_CALLS, MAX_CALLS) as u64;
    let calls = plan.calls.unwrap_or(calls_in_a_second);
    let default_rounds = if one_copy { ONE_COPY_ROUNDS } else { ROUNDS };
    let rounds = plan.rounds.unwrap_or(default_rounds).min(calls);
    let mut differences = Vec::new();
    for round in 0..rounds {
        let share = calls / rounds + u64::from(round < calls % rounds);
        // The route that ends one round begins the next, which cancels a steady drift.
        let (first, second, sign) = match round % 2 {
            0 => (&mut *direct, &mut *gateway, 1.0),
            _ => (&mut *gateway, &mut *direct, -1.0),
        };
        let first_median = first.round(share).await?;
        if one_copy {
            first.close().await;
        }
        differences.push(sign * (second.round(share).await? - first_median));
        progress((round + 1) as f64 / rounds as f64);
    }
    let (mean, margin) = mean_and_margin(&differences);
    let [median_us, margin_us] = [mean, margin].map(|value| (value * 1000.0).round() / 1000.0);
    Ok(Measurement {
        server: target.server.id.clone(),
        request: target.workload.label.clone(),
        calls,
        rounds,
        concurrency: plan.concurrency.into(),
        rate: plan.rate,
        one_copy,
        direct: direct.figures(),
        gateway: gateway.figures(),
        overhead: Overhead {
            median_us,
            margin_us,
        },
    })
}
