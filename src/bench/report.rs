//! What `bench --json` prints and `--baseline` reads.

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use crate::diagnose::Diagnosis;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub version: u32,
    pub results: Vec<Measurement>,
    /// The servers that could not be measured.
    pub failures: Vec<Failure>,
    pub comparisons: Vec<Comparison>,
}

impl Report {
    pub const VERSION: u32 = 1;

    pub fn passed(&self) -> bool {
        let has_errors = |result: &Measurement| result.direct.errors + result.gateway.errors > 0;
        self.failures.is_empty()
            && !self.results.iter().any(has_errors)
            && !self.comparisons.iter().any(|change| change.regressed)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Measurement {
    pub server: String,
    pub request: String,
    /// Those behind the percentiles, on each route.
    pub calls: u64,
    pub rounds: u64,
    pub concurrency: usize,
    pub rate: Option<f64>,
    pub one_copy: bool,
    pub direct: Figures,
    pub gateway: Figures,
    pub overhead: Overhead,
}

impl Measurement {
    pub fn routes(&self) -> [(&'static str, &Figures); 2] {
        [("direct", &self.direct), ("gateway", &self.gateway)]
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    pub p50_us: f64,
    pub p90_us: f64,
    pub p99_us: f64,
    pub max_us: f64,
    pub calls_per_second: f64,
    pub errors: u64,
    pub first_error: Option<String>,
    pub startup_ms: f64,
    /// In nanoseconds.
    #[serde(skip)]
    pub histogram: Option<Histogram<u64>>,
}

/// How much the gateway adds to a round's median: the mean over the rounds, give or take the
/// margin, with 95% confidence.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Overhead {
    pub median_us: f64,
    pub margin_us: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Failure {
    pub server: String,
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
}

/// The median through the gateway, now and in the baseline.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    pub server: String,
    pub baseline_p50_us: f64,
    pub p50_us: f64,
    pub change_percent: f64,
    pub regressed: bool,
}
