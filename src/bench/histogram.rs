//! The spread of call times on both routes, drawn in text.

use hdrhistogram::Histogram;

use super::report::{Measurement, microseconds};

const ROWS: usize = 10;
const BAR_WIDTH: usize = 22;

/// Rows of equal ratio up to the slower route's p99, and one more for all that is slower still.
pub fn histogram(measurement: &Measurement) -> Option<String> {
    let routes = [
        measurement.direct.histogram.as_ref()?,
        measurement.gateway.histogram.as_ref()?,
    ];
    let low = routes.iter().map(|times| times.min()).min()?.max(1) as f64;
    let high = routes
        .iter()
        .map(|times| times.value_at_quantile(0.99))
        .max()? as f64;
    let edges: Vec<_> = (1..=ROWS)
        .map(|row| (low * (high / low).powf(row as f64 / ROWS as f64)).round() as u64)
        .collect();
    let counts = routes.map(|times| count_by_row(times, &edges));
    let tallest = *counts.iter().flatten().max()?;

    let mut text = format!("{:12}{:width$}gateway", "", "direct", width = BAR_WIDTH + 9);
    for row in 0..=ROWS {
        let sign = if row < ROWS { '≤' } else { '>' };
        let edge = microseconds(edges[row.min(ROWS - 1)] as f64 / 1000.0);
        let [direct, gateway] = counts.map(|counts| {
            let length = (counts[row] * BAR_WIDTH as u64).div_ceil(tallest.max(1));
            if length == 0 {
                String::new()
            } else {
                format!("{} {}", "█".repeat(length as usize), counts[row])
            }
        });
        let line = format!(
            "\n{sign} {edge:>7}   {direct:width$}{gateway}",
            width = BAR_WIDTH + 9
        );
        text.push_str(line.trim_end());
    }
    Some(text)
}

fn count_by_row(times: &Histogram<u64>, edges: &[u64]) -> [u64; ROWS + 1] {
    let mut counts = [0; ROWS + 1];
    for step in times.iter_recorded() {
        counts[edges.partition_point(|edge| *edge < step.value_iterated_to())] +=
            step.count_at_value();
    }
    counts
}
