//! Each server's calls, counted by the traffic thread and summed up by the one that writes the file.

use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use hdrhistogram::Histogram;

use super::snapshot::Snapshot;
use crate::catalog::ServerKey;

#[derive(Clone, Default)]
pub struct Statistics(Arc<DashMap<ServerKey, Counts, foldhash::fast::RandomState>>);

struct Counts {
    errors: u64,
    micros: Histogram<u32>,
}

impl Statistics {
    #[inline]
    pub fn count(&self, server: ServerKey, took: Duration, has_failed: bool) {
        let mut counts = self.0.entry(server).or_insert_with(|| Counts {
            errors: 0,
            micros: Histogram::new(2).expect("two digits are a valid precision"),
        });
        counts.errors += u64::from(has_failed);
        let _ = counts.micros.record(took.as_micros() as u64);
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
