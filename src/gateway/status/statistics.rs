//! Each server's calls, counted by the traffic thread and summed up by the one that writes the file.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use hdrhistogram::Histogram;

use super::snapshot::Snapshot;
use crate::catalog::ServerKey;

#[derive(Default)]
pub struct Statistics {
    totals: Totals,
    /// Not yet in the totals. Calls that were read together and answered together take one lock.
    latest: Cell<Option<(Sample, u32)>>,
}

#[derive(Clone, Copy, PartialEq)]
struct Sample {
    server: ServerKey,
    took: Duration,
    has_failed: bool,
}

#[derive(Clone, Default)]
pub struct Totals(Arc<DashMap<ServerKey, Counts, foldhash::fast::RandomState>>);

struct Counts {
    errors: u64,
    micros: Histogram<u32>,
}

impl Statistics {
    #[inline]
    pub fn count(&mut self, server: ServerKey, took: Duration, has_failed: bool) {
        let sample = Sample {
            server,
            took,
            has_failed,
        };
        match self.latest.get_mut() {
            Some((latest, count)) if *latest == sample => *count = count.saturating_add(1),
            latest => self.totals.add(latest.replace((sample, 1))),
        }
    }

    pub fn totals(&self) -> Totals {
        self.totals.add(self.latest.take());
        self.totals.clone()
    }
}

impl Totals {
    fn add(&self, calls: Option<(Sample, u32)>) {
        let Some((sample, count)) = calls else { return };
        let mut counts = self.0.entry(sample.server).or_insert_with(|| Counts {
            errors: 0,
            micros: Histogram::new(2).expect("two digits are a valid precision"),
        });
        counts.errors += u64::from(sample.has_failed) * u64::from(count);
        let _ = counts
            .micros
            .record_n(sample.took.as_micros() as u64, count);
    }

    pub fn added_to(&self, mut snapshot: Snapshot) -> Snapshot {
        for server in &mut snapshot.servers {
            if let Some(counts) = server.key.and_then(|key| self.0.get(&key)) {
                let millis =
                    |quantile: f64| Some(counts.micros.value_at_quantile(quantile) as f64 / 1000.0);
                (server.calls, server.errors) = (counts.micros.len(), counts.errors);
                (server.median_ms, server.p99_ms) = (millis(0.5), millis(0.99));
            }
        }
        snapshot
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_calls_in_a_row_each_count_and_only_once() {
        let mut statistics = Statistics::default();
        for (server, has_failed) in [(0, true), (0, true), (1, true), (0, false), (0, false)] {
            statistics.count(ServerKey(server), Duration::from_millis(1), has_failed);
        }
        for _ in 0..2 {
            let totals = statistics.totals();
            let counts = totals.0.get(&ServerKey(0)).unwrap();
            assert_eq!((counts.micros.len(), counts.errors), (4, 2));
        }
    }
}
