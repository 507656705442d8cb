//! What the user asked to measure, and how.

use clap::value_parser;

#[derive(clap::Args)]
#[group(skip)]
pub struct Plan {
    /// A server's id, or a tool as `trunkline list` names it [default: every configured server]
    #[arg(value_name = "SERVER|TOOL")]
    pub(super) target: Option<String>,
    /// Repeat a tool even though it is not marked read-only
    #[arg(long)]
    pub(super) allow_writes: bool,
    /// Calls to time on each route [default: as many as take a second, from 20 to 5000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(2..=100_000_000))]
    pub(super) calls: Option<u64>,
    /// Alternating rounds to divide them into [default: 10, or 4 with one copy at a time]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(2..=10_000))]
    pub(super) rounds: Option<u64>,
    /// Calls in flight when measuring throughput, and the most in flight with --rate
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = value_parser!(u16).range(1..=4096))]
    pub(super) concurrency: u16,
    /// Make this many calls a second, and time each from when it was due
    #[arg(long, value_name = "PER_SECOND", value_parser = |text: &str| number_from(0.001, text))]
    pub(super) rate: Option<f64>,
    /// Never run two copies of the server at once
    #[arg(long)]
    pub(super) one_copy: bool,
}

pub fn number_from(least: f64, text: &str) -> Result<f64, String> {
    let number = text
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number >= least);
    number.ok_or_else(|| format!("it must be a number, {least} or more"))
}
