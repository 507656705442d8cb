//! The real gateway over in-memory links and a temporary home, with time paused. A seed picks the faults; then they
//! stop, and everything must recover.
//!
//! `SIMULATION_SEEDS=0..10000` runs other seeds, and `SIMULATION_SEEDS=17` replays one and prints
//! its traffic.

mod host;
mod ledger;
mod server;
mod tasks;
mod world;

use std::collections::BTreeSet;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::Duration;

use tokio::runtime::{Builder, LocalOptions};
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::{sleep, timeout};

use super::servers::{OpenWork, Restarted, Slot, Trigger};
use super::{Gateway, Handle, serve};
use crate::config::Config;
use crate::diagnose::Diagnosis;
use crate::downstream::{Context, Server, Start};
use crate::files::Dirs;
use crate::redact::Redactor;
use crate::transport::Link;
use host::Host;
use world::{SERVERS, World};

const USUAL_SEEDS: Range<u64> = 0..60;
const STEPS: usize = 120;
/// Longer than every timeout and expiry in the gateway.
const RECOVERY: Duration = Duration::from_secs(1800);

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

/// This seed approves a tool after a hand-over's candidate has read its pins.
#[test]
fn an_approval_during_a_hand_over_counts() {
    simulate(5931, false);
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
            Default::default(),
            Dirs::under(home.path()),
            Redactor::default(),
        );
        context.system = Rc::new(Rc::clone(&world));
        let run = Run::start(&world, &context);
        for _ in 0..STEPS {
            match world.below(26) {
                0 | 1 => run.reload(world.edit_config()),
                2 => {
                    world.approve_tools(&context.dirs);
                    run.handle.step(|gateway| gateway.servers.reload_pins());
                }
                3 => run.restart(&world, world.any_server(), OpenWork::CutShort),
                4 => run.restart(&world, world.any_server(), OpenWork::Drain),
                _ => run.host.act(),
            }
            world.pause().await;
        }
        let tools = run.recover(&world).await;
        run.finish(&world, &context).await;

        world.stop_launching();
        let warm = Run::start(&world, &context);
        assert_eq!(warm.host.tools().await, tools, "the cache is out of date");
        warm.finish(&world, &context).await;
        world.finish().await
    })
}

/// One gateway and its host.
struct Run {
    handle: Rc<Handle>,
    host: Rc<Host>,
    task: JoinHandle<Result<(), Diagnosis>>,
}

impl Run {
    fn start(world: &Rc<World>, context: &Context) -> Self {
        let (link, end) = Link::in_process();
        let handle = Handle::new(end.writer, world.config(), context, Start::Cached);
        let served = Rc::clone(&handle);
        let task =
            spawn_local(
                async move { serve::run(&served, end.reader, std::future::pending()).await },
            );
        let host = Host::start(world, link.reader, link.writer);
        Self { handle, host, task }
    }

    fn reload(&self, config: Config) {
        self.handle
            .step(|gateway| gateway.reload(config, Trigger::Saved));
    }

    /// As `trunkline restart` or a watched file does.
    fn restart(&self, world: &Rc<World>, server: &'static str, open_work: OpenWork) {
        let world = Rc::clone(world);
        world.trace(server, format_args!("is restarted: {open_work:?}"));
        let newest = move |world: &World| world.newest.borrow().get(server).copied();
        let (before, restart) = (newest(&world), (server, open_work));
        world.ledger.borrow_mut().restarts.push(restart);
        let outcome = (self.handle)
            .step(|gateway| Some(gateway.restart(server, open_work, tokio::time::Instant::now())));
        Rc::clone(&world).spawn(async move {
            let outcome = outcome.unwrap().await;
            world.trace(server, format_args!("has restarted: {outcome:?}"));
            let mut ledger = world.ledger.borrow_mut();
            match outcome {
                Ok(Restarted::Ready { .. }) => {
                    assert!(newest(&world) > before, "a restart made no process");
                    ledger.totals.note("restart");
                }
                Ok(Restarted::Failed(_)) if world.has_faults() => {
                    ledger.totals.note("failed restart")
                }
                _ => assert!(!ledger.is_settled, "{outcome:?} with no faults"),
            }
            ledger.end_restart(restart, newest(&world));
        });
    }

    /// Stops the faults, checks that everything works again, and returns the listed tools.
    async fn recover(&self, world: &Rc<World>) -> BTreeSet<String> {
        world.stop_faults();
        self.reload(world.config());
        sleep(RECOVERY).await;
        assert!(
            self.handle.snapshot().draining.is_empty(),
            "a server drains for ever"
        );
        self.host.cancel_abandoned_calls();
        // The last of the faults may have failed a hand-over, which only another save repeats.
        self.reload(world.config());
        sleep(RECOVERY).await;
        // Likewise a restart. Until then the cache may have the lists of the process that failed.
        let has_problem = |id: &&str| {
            (self.handle).step(|it| {
                it.servers
                    .slot(it.servers.key(id).unwrap())
                    .problem()
                    .is_some()
            })
        };
        for server in SERVERS.into_iter().filter(has_problem) {
            self.restart(world, server, OpenWork::Drain);
        }
        sleep(RECOVERY).await;
        assert!(
            !SERVERS.iter().any(has_problem),
            "a report is never cleared"
        );
        world.ledger.borrow_mut().updated.clear();
        let last_calls: Vec<u64> = SERVERS
            .iter()
            .map(|server| self.host.call(server, false))
            .collect();
        sleep(RECOVERY).await;
        let tools = self.host.tools().await;
        self.host.end_subscriptions();
        sleep(RECOVERY).await;
        world.ledger.borrow().assert_settled(&last_calls, &tools);
        assert_eq!(self.handle.step(|gateway| leftovers(gateway)), [""; 0]);

        world.ledger.borrow_mut().is_settled = true;
        self.restart(world, world.any_server(), OpenWork::CutShort);
        sleep(RECOVERY).await;
        assert_eq!(world.ledger.borrow().restarts, [], "a restart never ends");
        self.host.tools().await
    }

    async fn finish(self, world: &World, context: &Context) {
        world.ledger.borrow_mut().tasks.clear();
        self.host.close();
        let ended = timeout(RECOVERY, self.task)
            .await
            .expect("the gateway ends");
        ended.unwrap().expect("no step panics");
        timeout(RECOVERY, context.all_gone())
            .await
            .expect("every server is stopped");
    }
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
