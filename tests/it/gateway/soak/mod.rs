//! The soak: real processes, many calls and seeded faults, with several gateways on one home.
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
mod usage;

use std::io::Write;
use std::time::Instant;

use crate::support::*;
use driver::{Counts, Driver};
use usage::Usage;

/// Each stage meets every fault. In the first half, buffers grow to their working size.
const STAGES: usize = 4;

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

struct Report {
    counts: Counts,
    /// After each stage.
    usage: [Usage; STAGES],
}

fn soak_one_gateway(sandbox: &Sandbox, number: usize, servers: usize, calls: usize) -> Report {
    // With this signal ignored, a write past the file size limit fails as it would on a full disk.
    let mut shell = sandbox.serve_after("trap '' XFSZ");
    let era = if number % 3 == 2 {
        Era::Modern
    } else {
        Era::Legacy
    };
    let host = Host::spawn(&mut shell, era).initialized();
    let seed = setting("SOAK_SEED", 1) * 1000 + number;
    let mut driver = Driver::new(host, servers, seed as u64);
    let usage = [calls.div_ceil(STAGES); STAGES].map(|calls| {
        faults::run_with_faults(&mut driver, calls);
        driver.recover();
        Usage::of(driver.host.pid())
    });
    driver.host.finish();
    Report {
        counts: driver.counts,
        usage,
    }
}

#[test]
#[ignore = "takes minutes; see this module's comment"]
fn soak() {
    let (servers, gateways) = (setting("SOAK_SERVERS", 50), setting("SOAK_GATEWAYS", 3));
    let calls = setting("SOAK_CALLS", 1_000_000).div_ceil(gateways);
    let sandbox = Sandbox::new();
    for number in 0..servers {
        let era = if number % 4 == 3 {
            Era::Modern
        } else {
            Era::Legacy
        };
        sandbox.add(
            &format!("s{number}"),
            Spec {
                journal_lines: false,
                ..Spec::of(era)
            },
        );
    }

    let start = Instant::now();
    let reports: Vec<Report> = std::thread::scope(|scope| {
        let sandbox = &sandbox;
        let spawn = |number| scope.spawn(move || soak_one_gateway(sandbox, number, servers, calls));
        let threads: Vec<_> = (0..gateways).map(spawn).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    });

    let mut out = std::io::stderr();
    writeln!(
        out,
        "{gateways} gateways of {servers} servers, {:.0?}",
        start.elapsed()
    )
    .ok();
    for Report { counts, usage } in &reports {
        writeln!(out, "{counts}\n  by stage: {usage:?}").ok();
    }
    let memo = std::fs::read_to_string(sandbox.path("trunkline/memo/memo.md")).unwrap();
    for Report { counts, usage } in &reports {
        usage[STAGES - 1].assert_flat_since(&usage[STAGES / 2 - 1]);
        assert!(!counts.memo_entries.is_empty());
        for entry in &counts.memo_entries {
            assert_eq!(memo.matches(&format!("- {entry}\n")).count(), 1, "{entry}");
        }
    }
    wait_for("every process to end", || {
        usage::processes_in(&sandbox).is_empty()
    });
}
