//! Launches one server alone and takes it through each step that the gateway would.

mod framing;
mod names;
mod report;
mod steps;

pub use names::Names;
pub use report::{Progress, Report, Step, counted};
pub use steps::{copy_cache, in_folder, run_steps};

use crate::config::{Config, Entry, Server};
use crate::downstream::Context;

/// Every step, for the server of an entry that would be added to `config`, or would replace the
/// one of its id. The server is gone afterwards.
pub async fn probe(
    context: &Context,
    entry: &Entry,
    server: &Server,
    config: &Config,
    on_progress: &dyn Fn(Progress),
) -> Report {
    let mut report = run_steps(context, server, on_progress).await;
    if report.failure.is_none() {
        let mut config = config.clone();
        match config.entries.iter_mut().find(|old| old.id == entry.id) {
            Some(old) => *old = entry.clone(),
            None => config.entries.push(entry.clone()),
        }
        let mut names = Names::of(context, &config).await;
        names.update(&server.id, &report);
        if let Some(step) = names.check(&server.id, &mut report) {
            on_progress(Progress::Step(step));
        }
    }
    report
}
