//! Real gateways over in-memory links and a temporary home, with time paused. A seed picks the
//! faults; then they stop, and everything must recover.
//!
//! `SIMULATION_SEEDS=0..10000` runs other seeds, and `SIMULATION_SEEDS=17` replays one and prints
//! its traffic.

mod host;
mod ledger;
mod requests;
mod server;
mod shared;
mod single;
mod tasks;
mod window;
mod world;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use tokio::runtime::{Builder, LocalOptions};

use ledger::Totals;

const USUAL_SEEDS: Range<u64> = 0..60;
/// Longer than every timeout and expiry in the gateway.
const RECOVERY: Duration = Duration::from_secs(1800);

/// `paths` are what must have happened often, beside what every simulation meets.
fn run_seeds(name: &str, paths: &[&str], simulate: fn(u64, bool) -> Totals) {
    let (seeds, mut totals) = (chosen_seeds(), Totals::default());
    let is_traced = seeds.clone().count() == 1;
    for seed in seeds.clone() {
        match catch_unwind(AssertUnwindSafe(|| simulate(seed, is_traced))) {
            Ok(run) => totals += run,
            Err(_) => panic!("replay it with: SIMULATION_SEEDS={seed} cargo test --lib {name}"),
        }
    }
    if seeds.count() >= USUAL_SEEDS.count() {
        totals.assert_every_path_was_taken(paths);
    }
}

fn chosen_seeds() -> Range<u64> {
    let Ok(chosen) = std::env::var("SIMULATION_SEEDS") else {
        return USUAL_SEEDS;
    };
    match chosen.split_once("..") {
        Some((first, end)) => first.parse().unwrap()..end.parse().unwrap(),
        None => chosen.parse().unwrap()..chosen.parse::<u64>().unwrap() + 1,
    }
}

fn with_paused_time<T>(run: impl Future<Output = T>) -> T {
    let runtime = Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build_local(LocalOptions::default());
    runtime.unwrap().block_on(run)
}
