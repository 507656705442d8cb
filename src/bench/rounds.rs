//! One server's measurement: start both routes, warm them up, and time them in turn.

use std::time::Duration;

use super::Subject;
use super::lane::Lane;
use super::load::Plan;
use super::report::{Measurement, Overhead};
use super::route::{Route, Setting};
use super::samples::mean_and_margin;
use crate::diagnose::Diagnosis;
use crate::downstream::Reply;
use crate::protocol::Era;

const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// A second copy that takes this much longer than twice the first is waiting for the first to go.
const SECOND_COPY_GRACE: Duration = Duration::from_secs(10);
const ROUNDS: u64 = 10;
/// Fewer, since each one launches the server twice.
const ONE_COPY_ROUNDS: u64 = 4;
const LEAST_CALLS: f64 = 20.0;
const MOST_CALLS: f64 = 5000.0;

/// `progress` is told the share of the rounds that is done.
pub async fn measure(
    setting: &Setting<'_>,
    subject: &Subject,
    plan: &Plan,
    progress: &dyn Fn(f64),
) -> Result<Measurement, Diagnosis> {
    let timeout = subject.server.call_timeout.unwrap_or(CALL_TIMEOUT);
    let lane = |route, server| Lane::new(setting, &subject.workload, route, server, timeout);
    let mut direct = lane(Route::Direct, (*subject.server).clone());
    let measured = async {
        let usual = direct.open(None).await?;
        // The gateway is spoken to in the server's era, so that both routes carry the same bytes.
        let era = direct
            .caller
            .as_ref()
            .map_or(Era::Legacy, |caller| caller.connection.era());
        let server = setting.gateway(subject, era)?;
        let mut gateway = lane(Route::Gateway, server);
        let measured =
            alternate([&mut direct, &mut gateway], subject, plan, &usual, progress).await;
        gateway.close().await;
        measured
    };
    let measured = measured.await;
    direct.close().await;
    measured
}

async fn alternate(
    [direct, gateway]: [&mut Lane<'_>; 2],
    subject: &Subject,
    plan: &Plan,
    usual: &Reply,
    progress: &dyn Fn(f64),
) -> Result<Measurement, Diagnosis> {
    let patience = direct.startup.unwrap_or_default() * 2 + SECOND_COPY_GRACE;
    let one_copy = plan.one_copy || {
        let second_copy = tokio::time::timeout(patience, gateway.open(Some(usual))).await;
        !matches!(second_copy, Ok(Ok(_)))
    };
    if one_copy {
        gateway.close().await;
    } else {
        gateway.warm_up(plan, usual).await?;
    }
    let pace = direct.warm_up(plan, usual).await?;

    let calls = plan
        .calls
        .unwrap_or(pace.clamp(LEAST_CALLS, MOST_CALLS) as u64);
    let rounds = plan
        .rounds
        .unwrap_or(if one_copy { ONE_COPY_ROUNDS } else { ROUNDS })
        .min(calls);
    let (mut this, mut other) = (&mut *direct, &mut *gateway);
    for round in 0..rounds {
        let share = calls / rounds + u64::from(round < calls % rounds);
        this.round(plan, share, usual).await?;
        if one_copy {
            this.close().await;
        }
        // The one that ends this round begins the next, which cancels a steady drift.
        (this, other) = (other, this);
        this.round(plan, share, usual).await?;
        progress((round + 1) as f64 / rounds as f64);
    }

    let pairs = gateway.round_medians.iter().zip(&direct.round_medians);
    let differences: Vec<_> = pairs.map(|(through, direct)| through - direct).collect();
    let (mean, margin) = mean_and_margin(&differences);
    let [median_us, margin_us] = [mean, margin].map(|value| (value * 1000.0).round() / 1000.0);
    Ok(Measurement {
        server: subject.server.id.clone(),
        request: subject.workload.label.clone(),
        calls,
        rounds,
        concurrency: plan.concurrency,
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
