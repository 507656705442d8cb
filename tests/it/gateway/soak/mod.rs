//! The soak: real processes, many calls and seeded faults, with several gateways on one home.
//! They share a third of their servers.
//!
//! ```sh
//! cargo build --release && cargo build --example test-server
//! TRUNKLINE_BIN=target/release/trunkline cargo test --test it soak -- --ignored --nocapture
//! ```
//!
//! `SOAK_SERVERS` (50 behind each gateway), `SOAK_GATEWAYS` (3), `SOAK_CALLS` (1,000,000 in all)
//! and `SOAK_SEED` (1) change it. It reads /proc, so it runs on Linux only.

mod driver;
mod faults;
mod sharing;
mod usage;

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;
use std::time::Instant;

use serde_json::json;

use crate::support::*;
use driver::Driver;
use sharing::{SPARED, Sharing, is_shared};
use usage::Usage;

/// Each stage meets every fault. In the first half, buffers grow to their working size.
const STAGES: usize = 4;

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

fn start_host(sandbox: &Sandbox, number: usize) -> Host {
    // With this signal ignored, a write past the file size limit fails as it would on a full disk.
    let mut shell = sandbox.serve_after("trap '' XFSZ");
    let era = if number % 3 == 2 {
        Era::Modern
    } else {
        Era::Legacy
    };
    let mut host = Host::spawn(&mut shell, era);
    // Otherwise a modern host would first be asked for its roots.
    host.capabilities = json!({});
    host.initialized()
}

fn in_parallel<T: Send, U: Send>(
    items: impl Iterator<Item = T>,
    work: impl Fn(T) -> U + Sync,
) -> Vec<U> {
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(items.map(|item| scope.spawn(|| work(item))));
        Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap()))
    })
}

/// Every gateway must have come back to the same process.
fn broker_of(drivers: &mut [Driver], server: usize) -> u32 {
    let pids = Vec::from_iter(drivers.iter_mut().map(|it| faults::pid_of(it, server)));
    assert_eq!(pids, vec![pids[0]; pids.len()], "s{server} is not shared");
    parent_of(pids[0]).expect("its broker")
}

#[test]
#[ignore = "takes minutes; see this module's comment"]
fn soak() {
    let (servers, gateways) = (setting("SOAK_SERVERS", 50), setting("SOAK_GATEWAYS", 3));
    let calls = setting("SOAK_CALLS", 1_000_000).div_ceil(gateways);
    let sandbox = Sandbox::new();
    sandbox.set_setting("shareLingerMs", 0);
    for number in 0..servers {
        let era = if number % 4 == 3 {
            Era::Modern
        } else {
            Era::Legacy
        };
        sandbox.add_with(
            &format!("s{number}"),
            Spec {
                journal_lines: false,
                ..Spec::of(era)
            },
            json!({"share": is_shared(number)}),
        );
    }

    let start = Instant::now();
    let sharing = Arc::new(Sharing::new(gateways));
    let mut drivers = in_parallel(0..gateways, |number| {
        let seed = setting("SOAK_SEED", 1) * 1000 + number;
        Driver::new(
            start_host(&sandbox, number),
            number,
            servers,
            &sharing,
            seed as u64,
        )
    });
    let (mut usage, mut brokers) = (BTreeMap::<String, Vec<Usage>>::new(), Vec::new());
    for _ in 0..STAGES {
        in_parallel(drivers.iter_mut(), |driver| {
            faults::run_with_faults(driver, calls.div_ceil(STAGES))
        });
        drivers.iter_mut().for_each(Driver::recover);
        let shared = (0..servers).filter(|server| is_shared(*server));
        brokers = Vec::from_iter(shared.map(|server| broker_of(&mut drivers, server)));
        let spared = SPARED.map(|server| ("broker", broker_of(&mut drivers, server)));
        let pids = drivers.iter().map(|driver| ("gateway", driver.host.pid()));
        for (kind, pid) in pids.chain(spared) {
            usage
                .entry(format!("{kind} {pid}"))
                .or_default()
                .push(Usage::of(pid));
        }
    }
    in_parallel(drivers.iter_mut(), |driver| driver.host.finish());

    let mut out = std::io::stderr();
    writeln!(
        out,
        "{gateways} gateways of {servers} servers, {:.0?}",
        start.elapsed()
    )
    .ok();
    for Driver { counts, .. } in &drivers {
        writeln!(out, "{counts}").ok();
    }
    for (process, stages) in &usage {
        writeln!(out, "{process}, by stage: {stages:?}").ok();
    }
    for (process, stages) in &usage {
        assert_eq!(stages.len(), STAGES, "{process} has not lasted");
        stages[STAGES - 1].assert_flat_since(&stages[STAGES / 2 - 1]);
    }
    let memo = std::fs::read_to_string(sandbox.path("trunkline/memo/memo.md")).unwrap();
    for Driver { counts, .. } in &drivers {
        assert!(!counts.memo_entries.is_empty());
        for entry in &counts.memo_entries {
            assert_eq!(memo.matches(&format!("- {entry}\n")).count(), 1, "{entry}");
        }
    }
    wait_for("every process to end", || {
        usage::processes_in(&sandbox).is_empty() && !brokers.iter().any(|pid| is_running(*pid))
    });
}
