//! Comparing a run with a saved one.

use std::path::Path;

use super::plan::Plan;
use super::report::{Comparison, Measurement, Report};
use super::target::Target;
use crate::diagnose::Diagnosis;

const HOW_TO_MAKE_ONE: &str =
    "save a baseline with the same `trunkline bench` command and `--json > FILE`, as UTF-8";

pub struct Baseline {
    results: Vec<Measurement>,
    threshold_percent: f64,
}

impl Baseline {
    pub fn read(file: &Path, threshold_percent: f64) -> Result<Self, Diagnosis> {
        let unusable = |why: String| {
            let cause = format!("{} cannot serve as a baseline: {why}", file.display());
            Diagnosis::usage(cause, HOW_TO_MAKE_ONE)
        };
        let text = std::fs::read_to_string(file).map_err(|error| unusable(error.to_string()))?;
        let report: Report = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| unusable(error.to_string()))?;
        if report.version != Report::VERSION {
            let (found, known) = (report.version, Report::VERSION);
            return Err(unusable(format!(
                "its format is version {found}, not {known}"
            )));
        }
        Ok(Self {
            results: report.results,
            threshold_percent,
        })
    }

    /// The saved figures of the same measurement. Without them a comparison could never fail.
    pub fn saved(&self, target: &Target, plan: &Plan) -> Result<&Measurement, Diagnosis> {
        let request = &target.workload.label;
        let same = |saved: &&Measurement| {
            saved.server == target.server.id && saved.request == *request && saved.rate == plan.rate
        };
        self.results.iter().find(same).ok_or_else(|| {
            let cause =
                format!("the baseline has no figures for {request} on this server at this --rate");
            Diagnosis::new("not-in-baseline", cause, HOW_TO_MAKE_ONE)
        })
    }

    pub fn compare(&self, saved: &Measurement, now: &Measurement) -> Comparison {
        let change_percent = (now.gateway.p50_us / saved.gateway.p50_us - 1.0) * 100.0;
        Comparison {
            server: now.server.clone(),
            baseline_p50_us: saved.gateway.p50_us,
            p50_us: now.gateway.p50_us,
            change_percent: (change_percent * 10.0).round() / 10.0,
            regressed: change_percent > self.threshold_percent,
        }
    }
}
