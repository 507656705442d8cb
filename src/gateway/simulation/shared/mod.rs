//! Two or three gateways that share all four servers through real brokers.

mod brokers;
mod streams;

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::sleep;

use super::ledger::Totals;
use super::window::{Restart, Window};
use super::world::{SERVERS, World};
use super::{RECOVERY, run_seeds, with_paused_time};
use crate::config::Config;
use crate::downstream::Context;
use crate::gateway::servers::OpenWork;
use brokers::{Brokers, OfWindow};

const STEPS: usize = 200;

#[test]
fn every_window_recovers_and_reads_only_what_is_its_own() {
    let paths = [
        "closed window",
        "killed window",
        "cut off",
        "stall",
        "killed broker",
        "port taken",
        "replacement",
        "own line",
        "shared line",
        "task of a window that left",
    ];
    run_seeds("simulation::shared::every", &paths, simulate);
}

/// Among these seeds is one with a legacy host, whose legacy server holds a port.
#[test]
fn a_restart_that_needs_the_port_waits_until_another_window_has_its_tasks_results() {
    let mut totals = Totals::default();
    for seed in 0..12 {
        totals += with_paused_time(async {
            let world = World::with_sharing(seed, false);
            let home = tempfile::tempdir().unwrap();
            world.stop_faults();
            let run = Run::new(&world, home.path());
            for server in SERVERS.repeat(2) {
                run.windows[0].host.call(server, true);
                sleep(Duration::from_secs(1)).await;
                run.windows[1].restart(Restart::now(&world, server, OpenWork::Drain));
                sleep(Duration::from_secs(100)).await;
            }
            world.finish().await
        });
    }
    assert!(totals.count("task result") > 0 && totals.count("port taken") > 0);
}

#[test]
fn a_seed_replays_exactly() {
    assert_eq!(simulate(3, false), simulate(3, false));
}

fn simulate(seed: u64, is_traced: bool) -> Totals {
    with_paused_time(async {
        let world = World::with_sharing(seed, is_traced);
        let home = tempfile::tempdir().unwrap();
        let mut run = Run::new(&world, home.path());
        for _ in 0..STEPS {
            run.step().await;
            world.pause().await;
        }
        run.recover().await;
        run.assert_settled().await;
        run.finish().await;
        world.finish().await
    })
}

struct Run<'a> {
    world: &'a Rc<World>,
    home: &'a Path,
    brokers: Rc<Brokers>,
    config: Config,
    windows: Vec<Window>,
    most_windows: usize,
    last_window: u64,
    /// The windows that have yet to see the latest edit.
    outdated: Vec<u64>,
}

impl<'a> Run<'a> {
    fn new(world: &'a Rc<World>, home: &'a Path) -> Self {
        let mut run = Self {
            world,
            home,
            brokers: Brokers::new(world, world.context(home)),
            config: world.config(),
            windows: Vec::new(),
            most_windows: 2 + world.below(2),
            last_window: 0,
            outdated: Vec::new(),
        };
        run.open_windows();
        run
    }

    async fn step(&mut self) {
        let world = self.world;
        let chosen = world.below(self.windows.len());
        let number = self.windows[chosen].number;
        match world.below(80) {
            0..3 => self.edit().await,
            3..8 => self.catch_up(chosen),
            8..11 => {
                world.maybe_approve_tool(&world.context(self.home).dirs);
                self.windows.iter().for_each(Window::reload_pins);
            }
            kind @ 11..16 => {
                let open_work = [OpenWork::CutShort, OpenWork::Drain][world.below(2)];
                let restart = Restart::now(world, world.any_server(), open_work);
                match kind {
                    11 | 12 => self.windows[chosen].restart(restart),
                    _ => self.restart_all(restart).await,
                }
            }
            16 if self.windows.len() > 1 => {
                self.note(number, "closed window");
                world.spawn(self.windows.remove(chosen).close());
            }
            17 if self.windows.len() > 1 => {
                self.note(number, "killed window");
                self.windows[chosen].stop();
                self.brokers.cut_off(number);
                world.spawn(self.windows.remove(chosen).close());
            }
            18 => {
                self.note(number, "cut off");
                self.brokers.cut_off(number);
            }
            19 => {
                self.note(number, "stall");
                self.brokers.stall(number);
            }
            20 => self.brokers.kill_any(),
            21..26 => self.open_windows(),
            26..28 => self.windows[chosen].host.list_tasks(),
            _ => self.windows[chosen].host.act(),
        }
    }

    fn note(&self, window: u64, what: &'static str) {
        self.world.trace(format_args!("gateway{window}"), what);
        self.world.ledger.borrow_mut().totals.note(what);
    }

    fn context(&self, window: u64) -> Context {
        let mut context = self.world.context(self.home);
        context.brokers = Some(Rc::new(OfWindow(Rc::clone(&self.brokers), window)));
        context
    }

    fn open_windows(&mut self) {
        while self.windows.len() < self.most_windows {
            self.last_window += 1;
            let (number, config) = (self.last_window, self.config.clone());
            let window = Window::start(self.world, &self.context(number), number, config);
            // A stateless host's gateway starts its servers at the first request.
            window.host.list_tools();
            self.windows.push(window);
        }
    }

    /// Most windows see it within a moment, and some much later.
    async fn edit(&mut self) {
        self.config = self.world.edit_config();
        self.outdated = self.windows.iter().map(|window| window.number).collect();
        for index in 0..self.windows.len() {
            if !self.world.fault(4) {
                self.catch_up(index);
                self.moment().await;
            }
        }
    }

    fn catch_up(&mut self, index: usize) {
        let window = &self.windows[index];
        if self.outdated.contains(&window.number) {
            self.outdated.retain(|number| *number != window.number);
            self.note(window.number, "reload");
            window.reload(self.config.clone());
        }
    }

    async fn save(&mut self) {
        self.config = self.world.config();
        for window in &self.windows {
            self.note(window.number, "reload");
            window.reload(self.config.clone());
            self.moment().await;
        }
        sleep(RECOVERY).await;
    }

    /// The request takes a moment to reach each, as it does on a real clock.
    async fn restart_all(&self, restart: Restart) {
        for window in &self.windows {
            self.moment().await;
            window.restart(restart);
        }
    }

    async fn moment(&self) {
        let longest = [1, 3, 500][self.world.below(3)];
        sleep(Duration::from_millis(1 + self.world.below(longest) as u64)).await;
    }

    /// As for one gateway, a failed hand-over or restart is repeated only when it is asked for.
    async fn recover(&mut self) {
        self.open_windows();
        self.world.stop_faults();
        self.save().await;
        for window in &self.windows {
            window.assert_drained();
            window.host.cancel_abandoned_calls();
        }
        self.save().await;
        for server in SERVERS {
            if (self.windows.iter()).any(|window| window.problem(server).is_some()) {
                let restart = Restart::now(self.world, server, OpenWork::Drain);
                self.restart_all(restart).await;
            }
        }
        sleep(RECOVERY).await;
    }

    async fn assert_settled(&mut self) {
        let world = self.world;
        world.ledger.borrow_mut().is_settled = true;
        // In turn, so that each has its subscriptions after the earlier ones have ended theirs.
        for window in &self.windows {
            window.assert_recovered().await;
        }
        // From now on no server sleeps.
        self.save().await;
        for window in &self.windows {
            SERVERS
                .iter()
                .for_each(|id| _ = window.host.call(id, false));
            sleep(RECOVERY).await;
        }
        self.assert_one_process_each();

        let server = world.any_server();
        let handshakes = || world.ledger.borrow().handshakes[server];
        let (before, restart) = (
            handshakes(),
            Restart::now(world, server, OpenWork::CutShort),
        );
        self.restart_all(restart).await;
        sleep(RECOVERY).await;
        assert_eq!(world.ledger.borrow().restarts, [], "a restart never ends");
        assert_eq!(handshakes() - before, 1, "processes of one restart");
        self.assert_one_process_each();

        // The others must follow.
        self.windows[0].restart(Restart::now(world, server, OpenWork::Drain));
        sleep(RECOVERY).await;
        assert_eq!(handshakes() - before, 2, "processes of two restarts");
        self.assert_one_process_each();
    }

    fn assert_one_process_each(&self) {
        let windows = Vec::from_iter(self.windows.iter().map(|window| window.number));
        let processes = self.world.processes.borrow();
        let mut servers = Vec::from_iter(processes.values().copied());
        servers.sort_unstable();
        assert_eq!(servers, SERVERS, "the processes that run");
        let expected = BTreeMap::from_iter(processes.keys().map(|pid| (*pid, windows.clone())));
        assert_eq!(self.brokers.windows_by_process(), expected);
        assert_eq!(self.brokers.leftovers(), [""; 0], "the brokers' tables");
    }

    async fn finish(mut self) {
        let number = self.windows[0].number;
        let tools = self.windows[0].host.tools().await;
        for window in std::mem::take(&mut self.windows) {
            window.close().await;
        }
        self.assert_all_gone().await;

        self.world.stop_launching();
        let warm = Window::start(
            self.world,
            &self.context(number),
            number,
            self.world.config(),
        );
        warm.assert_cached(&tools).await;
        self.assert_all_gone().await;
    }

    async fn assert_all_gone(&self) {
        sleep(RECOVERY).await;
        assert_eq!(*self.world.processes.borrow(), BTreeMap::new());
        assert!(self.brokers.are_unused(), "a broker would never exit");
    }
}
