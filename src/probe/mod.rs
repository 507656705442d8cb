//! Launches one server alone and takes it through each step that the gateway would.

mod names;
mod report;
mod steps;

use std::sync::Arc;

pub use names::Names;
pub use report::{Progress, Report, Step, counted};
pub use steps::{copy_cache, in_folder, run_steps};

use crate::config::{Config, Server};
use crate::downstream::Context;

/// Every step, for a server that may or may not be in `config`. The server is gone afterwards.
pub async fn probe(
    context: &Context,
    server: &Arc<Server>,
    prefix: Option<&str>,
    config: &Config,
    on_progress: &dyn Fn(Progress),
) -> Report {
    let mut report = run_steps(context, server, on_progress).await;
    if report.failure.is_none() {
        let mut names = Names::with_candidate(context, config, server, prefix).await;
        names.update(&server.id, &report);
        if let Some(step) = names.check(&server.id, &mut report) {
            on_progress(Progress::Step(step));
        }
    }
    report
}
