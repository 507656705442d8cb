//! One gateway, whose servers are its own.

use std::time::Duration;

use tokio::task::yield_now;
use tokio::time::sleep;

use super::ledger::Totals;
use super::window::{Restart, Window};
use super::world::{PINNED, SERVERS, World};
use super::{RECOVERY, run_seeds, with_paused_time};
use crate::catalog::Pins;
use crate::gateway::servers::OpenWork;

const STEPS: usize = 120;

#[test]
fn everything_recovers_from_any_mix_of_faults() {
    run_seeds(
        "simulation::single::every",
        &["duplicate subscribe"],
        simulate,
    );
}

/// One of the moments is after the candidate has read its pins, and before it takes over.
#[test]
fn an_approval_at_any_moment_of_a_hand_over_counts() {
    with_paused_time(async {
        let (world, home) = (World::new(0, false), tempfile::tempdir().unwrap());
        world.stop_faults();
        let context = world.context(home.path());
        let window = Window::start(&world, &context, 0, world.config());
        window.host.list_tools();
        sleep(Duration::from_secs(1)).await;
        for turns in 0.. {
            window.restart(Restart::now(&world, PINNED, OpenWork::Drain));
            for _ in 0..turns {
                yield_now().await;
            }
            let has_taken_over = world.ledger.borrow().restarts.is_empty();
            world.approve_tool(&context.dirs);
            window.reload_pins();
            sleep(Duration::from_secs(1)).await;
            let approved = Pins::load(&context.dirs, PINNED).unwrap();
            assert_eq!(window.pins(PINNED), approved, "after {turns} turns");
            if has_taken_over {
                break;
            }
            assert!(turns < 100, "the hand-over waits for the clock");
        }
        window.close().await;
        world.finish().await;
    });
}

#[test]
fn a_seed_replays_exactly() {
    assert_eq!(simulate(3, false), simulate(3, false));
}

fn simulate(seed: u64, is_traced: bool) -> Totals {
    with_paused_time(async {
        let (world, home) = (World::new(seed, is_traced), tempfile::tempdir().unwrap());
        let context = world.context(home.path());
        let window = Window::start(&world, &context, 0, world.config());
        let restart = |open_work| Restart::now(&world, world.any_server(), open_work);
        for _ in 0..STEPS {
            match world.below(26) {
                0 | 1 => window.reload(world.edit_config()),
                2 => {
                    world.maybe_approve_tool(&context.dirs);
                    window.reload_pins();
                }
                3 => window.restart(restart(OpenWork::CutShort)),
                4 => window.restart(restart(OpenWork::Drain)),
                _ => window.host.act(),
            }
            world.pause().await;
        }
        recover(&world, &window).await;
        window.assert_recovered().await;

        world.ledger.borrow_mut().is_settled = true;
        window.restart(restart(OpenWork::CutShort));
        sleep(RECOVERY).await;
        assert_eq!(world.ledger.borrow().restarts, [], "a restart never ends");
        let tools = window.host.tools().await;
        window.close().await;

        world.stop_launching();
        let warm = Window::start(&world, &context, 0, world.config());
        warm.assert_cached(&tools).await;
        world.finish().await
    })
}

async fn recover(world: &World, window: &Window) {
    world.stop_faults();
    window.reload(world.config());
    sleep(RECOVERY).await;
    window.assert_drained();
    window.host.cancel_abandoned_calls();
    // The last of the faults may have failed a hand-over, which only another save repeats.
    window.reload(world.config());
    sleep(RECOVERY).await;
    // Likewise a restart. Until then the cache may have the lists of the process that failed.
    for server in SERVERS
        .into_iter()
        .filter(|id| window.problem(id).is_some())
    {
        window.restart(Restart::now(world, server, OpenWork::Drain));
    }
    sleep(RECOVERY).await;
}
