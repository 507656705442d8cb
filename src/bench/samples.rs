//! The times of calls, and the statistics made from them.

use std::time::Duration;

use hdrhistogram::Histogram;

/// Student's t for a 95% interval, from 1 degree of freedom. Past the table, the last errs on the wide side.
const T_95: [f64; 20] = [
    12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228, 2.201, 2.179, 2.160,
    2.145, 2.131, 2.120, 2.110, 2.101, 2.093, 2.086,
];

pub struct Samples {
    pub nanoseconds: Histogram<u64>,
    pub errors: u64,
    pub first_error: Option<String>,
    pub elapsed: Duration,
}

impl Default for Samples {
    fn default() -> Self {
        Self {
            nanoseconds: Histogram::new(3).expect("three digits are within its range"),
            errors: 0,
            first_error: None,
            elapsed: Duration::ZERO,
        }
    }
}

impl Samples {
    pub fn add(&mut self, took: Duration, fault: Option<String>) {
        // It grows as needed, and centuries fit.
        let _ = self.nanoseconds.record(took.as_nanos() as u64);
        self.errors += u64::from(fault.is_some());
        self.first_error = self.first_error.take().or(fault);
    }

    pub fn merge(&mut self, other: Self) {
        let _ = self.nanoseconds.add(other.nanoseconds);
        self.errors += other.errors;
        self.first_error = self.first_error.take().or(other.first_error);
        self.elapsed += other.elapsed;
    }

    /// In microseconds.
    pub fn quantile(&self, quantile: f64) -> f64 {
        self.nanoseconds.value_at_quantile(quantile) as f64 / 1000.0
    }

    pub fn per_second(&self) -> f64 {
        self.nanoseconds.len() as f64 / self.elapsed.as_secs_f64()
    }
}

/// The mean of two or more values, and the half-width of its 95% confidence interval.
pub fn mean_and_margin(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares = values.iter().map(|value| (value - mean).powi(2));
    let variance = squares.sum::<f64>() / (count - 1.0);
    let t = T_95[values.len().saturating_sub(2).min(T_95.len() - 1)];
    (mean, t * (variance / count).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_students() {
        let (mean, margin) = mean_and_margin(&[1.0, 2.0, 3.0, 4.0, 5.0]);
        assert_eq!((mean, (margin * 1000.0).round()), (3.0, 1963.0));
        assert_eq!(mean_and_margin(&[7.0; 50]), (7.0, 0.0));
    }
}
