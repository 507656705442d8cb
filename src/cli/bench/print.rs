//! The report of `trunkline bench`, for people.

use crate::bench::{Comparison, Figures, Measurement, Report, histogram, microseconds};
use crate::cli::output::{self, BAD, BOLD, GOOD, PLAIN, Text};

const HEADERS: [&str; 9] = [
    "SERVER", "ROUTE", "P50", "P90", "P99", "MAX", "CALLS/S", "ERRORS", "START-UP",
];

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
    let mut text = Text::default();
    text.push(PLAIN, format!("\n{}: the gateway adds ", result.server))
        .push(BOLD, interval)
        .push(PLAIN, " to the median call (95% confidence)");
    if overhead.abs() <= margin {
        text.push(PLAIN, ", which is within the noise");
    }
    let (request, calls, rounds) = (&result.request, result.calls, result.rounds);
    let load = match result.rate {
        Some(rate) => format!("{rate} a second, timed from when due"),
        None => format!("calls/s with {} in flight", result.concurrency),
    };
    text.push(
        PLAIN,
        format_args!("\n  {request}, {calls} times on each route in {rounds} rounds; {load}"),
    );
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
    Text::default()
        .push(PLAIN, medians)
        .push(style, format!("{word} the {threshold_percent}% threshold"))
        .data();
}
