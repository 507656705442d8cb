//! The report of `trunkline bench`, for people.

use hdrhistogram::Histogram;

use crate::bench::{Comparison, Figures, Measurement, Report};
use crate::cli::output::{self, BAD, BOLD, GOOD, PLAIN, Text};

const HEADERS: [&str; 9] = [
    "SERVER", "ROUTE", "P50", "P90", "P99", "MAX", "CALLS/S", "ERRORS", "START-UP",
];
/// The size of the histogram.
const ROWS: usize = 10;
const BAR_WIDTH: usize = 22;
const COLUMN_WIDTH: usize = BAR_WIDTH + 9;

pub fn report(report: &Report, threshold_percent: f64) {
    if !report.results.is_empty() {
        let rows = report.results.iter().flat_map(|result| {
            result
                .routes()
                .map(|(route, figures)| row(&result.server, route, figures))
        });
        output::table(&HEADERS, rows);
    }
    if let [only] = &report.results[..]
        && let Some(histogram) = histogram(only)
    {
        output::data(format_args!("\n{histogram}"));
    }
    report.results.iter().for_each(summary);
    for comparison in &report.comparisons {
        show_comparison(comparison, threshold_percent);
    }
    for failure in &report.failures {
        let label = format!("{} was not measured", failure.server);
        output::report(BAD, &label, &failure.diagnosis);
    }
}

fn row(server: &str, route: &str, figures: &Figures) -> Vec<String> {
    let decimals = usize::from(figures.calls_per_second < 100.0);
    vec![
        server.to_owned(),
        route.to_owned(),
        microseconds(figures.p50_us),
        microseconds(figures.p90_us),
        microseconds(figures.p99_us),
        microseconds(figures.max_us),
        format!("{:.decimals$}", figures.calls_per_second),
        figures.errors.to_string(),
        microseconds(figures.startup_ms * 1000.0),
    ]
}

fn summary(result: &Measurement) {
    let (overhead, margin) = (result.overhead.median_us, result.overhead.margin_us);
    let interval = [overhead, margin].map(microseconds).join(" ± ");
    let mut text = Text::new(PLAIN, format!("\n{}: the gateway adds ", result.server));
    text.push(BOLD, interval)
        .push(PLAIN, " to the median call (95% confidence)");
    if overhead.abs() <= margin {
        text.push(PLAIN, ", which is within the noise");
    }
    let (request, calls, rounds) = (&result.request, result.calls, result.rounds);
    let load = match result.rate {
        Some(rate) => format!("{rate} a second, timed from when due"),
        None => format!("calls/s with {} in flight", result.concurrency),
    };
    let method = format!("\n  {request}, {calls} times on each route in {rounds} rounds; {load}");
    text.push(PLAIN, method);
    if result.one_copy {
        text.push(PLAIN, "\n  one copy of the server ran at a time");
    }
    for (route, figures) in result.routes() {
        if let Some(error) = &figures.first_error {
            let first_line = error.lines().next().unwrap_or_default();
            let first_line: String = first_line.chars().take(300).collect();
            text.push(BAD, format_args!("\n  first {route} error: "))
                .push(PLAIN, first_line);
        }
    }
    text.data();
}

fn show_comparison(comparison: &Comparison, threshold_percent: f64) {
    let (server, change) = (&comparison.server, comparison.change_percent);
    let [now, before] = [comparison.p50_us, comparison.baseline_p50_us].map(microseconds);
    let (style, word) = if comparison.regressed {
        (BAD, "over")
    } else {
        (GOOD, "within")
    };
    let medians = format!("\n{server}: {now} against the baseline's {before} ({change:+}%), ");
    Text::new(PLAIN, medians)
        .push(style, format!("{word} the {threshold_percent}% threshold"))
        .data();
}

/// Rows of equal ratio up to the slower route's p99, and one more for all that is slower still.
fn histogram(measurement: &Measurement) -> Option<String> {
    let [direct, gateway] = measurement.routes().map(|(_, route)| &route.histogram);
    let routes = [direct.as_ref()?, gateway.as_ref()?];
    let low = routes.iter().map(|times| times.min()).min()?.max(1) as f64;
    let p99s = routes.map(|times| times.value_at_quantile(0.99));
    let high = *p99s.iter().max()? as f64;
    let edges: Vec<_> = (1..=ROWS)
        .map(|row| (low * (high / low).powf(row as f64 / ROWS as f64)).round() as u64)
        .collect();
    let counts = routes.map(|times| count_by_row(times, &edges));
    let tallest = *counts.iter().flatten().max()?;

    let mut text = format!("{:12}{:COLUMN_WIDTH$}gateway", "", "direct");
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
        let line = format!("\n{sign} {edge:>7}   {direct:COLUMN_WIDTH$}{gateway}");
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

/// A time in the unit that suits it, to about three digits.
fn microseconds(time: f64) -> String {
    let (value, unit) = match time.abs() {
        ..1e3 => (time, "µs"),
        1e3..1e6 => (time / 1e3, "ms"),
        _ => (time / 1e6, "s"),
    };
    let decimals = usize::from(value.abs() < 100.0) + usize::from(value.abs() < 10.0);
    format!("{value:.decimals$} {unit}")
}
