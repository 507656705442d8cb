//! The real gateway over in-memory links, with time paused. A seed picks the faults; then they
//! stop, and everything must recover.
//!
//! `SIMULATION_SEEDS=0..10000` runs other seeds, and `SIMULATION_SEEDS=17` replays one and prints
//! its traffic.

mod host;
mod ledger;
mod server;
mod world;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::Duration;

use tokio::runtime::{Builder, LocalOptions};
use tokio::time::{sleep, timeout};

use super::servers::{Slot, Trigger};
use super::{Gateway, Handle, serve};
use crate::downstream::{Context, Server, Start};
use crate::files::Dirs;
use crate::redact::Redactor;
use crate::transcript::Recorder;
use host::Host;
use world::{SERVERS, World};

const USUAL_SEEDS: Range<u64> = 0..60;
const STEPS: usize = 120;
/// Longer than every timeout and expiry in the gateway.
const RECOVERY: Duration = Duration::from_secs(900);

#[test]
fn everything_recovers_from_any_mix_of_faults() {
    let seeds = chosen_seeds();
    let mut totals = ledger::Totals::default();
    for seed in seeds.clone() {
        match catch_unwind(AssertUnwindSafe(|| {
            simulate(seed, seeds.clone().count() == 1)
        })) {
            Ok(run) => totals += run,
            Err(_) => panic!("replay it with: SIMULATION_SEEDS={seed} cargo test --lib simulation"),
        }
    }
    if seeds.count() >= USUAL_SEEDS.count() {
        totals.assert_every_path_was_taken();
    }
}

#[test]
fn a_seed_replays_exactly() {
    assert_eq!(simulate(3, false), simulate(3, false));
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

fn simulate(seed: u64, is_traced: bool) -> ledger::Totals {
    let mut builder = Builder::new_current_thread();
    let runtime = builder
        .enable_time()
        .start_paused(true)
        .build_local(LocalOptions::default());
    runtime.unwrap().block_on(async {
        let (world, home) = (World::new(seed, is_traced), tempfile::tempdir().unwrap());
        let mut context = Context::new(
            Dirs::under(home.path()),
            Redactor::default(),
            Recorder::off(),
        );
        context.system = Rc::new(Rc::clone(&world));
        let (link, end) = crate::transport::Link::in_process();
        let handle = Handle::new(end.writer, world.config(), &context, Start::Cached);
        let served = Rc::clone(&handle);
        let gateway = tokio::task::spawn_local(async move {
            serve::run(&served, end.reader, std::future::pending()).await
        });
        let host = Host::start(&world, link.reader, link.writer);

        let reload = |config| drop(handle.step(|gateway| gateway.reload(config, Trigger::Saved)));
        for _ in 0..STEPS {
            match world.below(12) {
                0 => reload(world.edit_config()),
                _ => host.act(),
            }
            world.pause().await;
        }

        world.stop_faults();
        reload(world.config());
        sleep(RECOVERY).await;
        let last_calls: Vec<u64> = SERVERS.iter().map(|server| host.call(server)).collect();
        sleep(RECOVERY).await;
        host.end_subscriptions();
        sleep(RECOVERY).await;
        world.ledger.borrow().assert_settled(&last_calls);
        assert_eq!(
            handle.step(|gateway| leftovers(gateway)),
            Vec::<&str>::new()
        );

        host.close();
        timeout(RECOVERY, gateway)
            .await
            .expect("the gateway ends")
            .unwrap()
            .expect("no step panics");
        timeout(RECOVERY, context.all_gone())
            .await
            .expect("every server is stopped");
        world.finish().await
    })
}

/// The tables that still hold something.
fn leftovers(gateway: &Gateway) -> Vec<&'static str> {
    let is_unused = |slot: &Slot| {
        let is_idle = |server: &Rc<Server>| {
            !server.usage().is_busy()
                && server
                    .connection()
                    .is_none_or(|open| open.open_calls() == 0)
        };
        slot.draining().is_empty()
            && !slot.client_state().has_topics()
            && slot.servers().all(is_idle)
    };
    let tables = [
        ("requests", gateway.session.open_requests().is_empty()),
        ("waiting", gateway.waiting.is_empty()),
        ("calls", gateway.calls.is_empty()),
        ("server requests", gateway.server_requests.ids().is_empty()),
        ("suspended calls", gateway.suspended.ids().is_empty()),
        ("servers", gateway.servers.slots().iter().all(is_unused)),
    ];
    let left = tables.into_iter().filter(|(_, is_empty)| !is_empty);
    left.map(|(name, _)| name).collect()
}
