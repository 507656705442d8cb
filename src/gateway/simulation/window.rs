//! One gateway and its host, and the checks on them once the faults have stopped.

use std::collections::BTreeSet;
use std::rc::Rc;

use tokio::task::{JoinHandle, spawn_local};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::RECOVERY;
use super::host::Host;
use super::world::{SERVERS, World};
use crate::catalog::Pins;
use crate::config::Config;
use crate::diagnose::Diagnosis;
use crate::downstream::{Context, Server, Start};
use crate::gateway::servers::{OpenWork, Restarted, Slot, Trigger};
use crate::gateway::{Gateway, Handle, serve};
use crate::transport::Link;

pub struct Window {
    pub number: u64,
    pub host: Rc<Host>,
    world: Rc<World>,
    context: Context,
    handle: Rc<Handle>,
    stop: CancellationToken,
    task: JoinHandle<Result<(), Diagnosis>>,
}

/// As `trunkline restart` or a watched file asks for it.
#[derive(Clone, Copy)]
pub struct Restart {
    server: &'static str,
    open_work: OpenWork,
    asked: Instant,
    /// The server's latest generation then.
    before: Option<u64>,
}

impl Restart {
    pub fn now(world: &World, server: &'static str, open_work: OpenWork) -> Self {
        Self {
            server,
            open_work,
            asked: Instant::now(),
            before: world.newest(server),
        }
    }
}

impl Window {
    pub fn start(world: &Rc<World>, context: &Context, number: u64, config: Config) -> Self {
        let (link, end) = Link::in_process();
        let handle = Handle::new(end.writer, config, context, Start::Cached);
        let (served, stop) = (Rc::clone(&handle), CancellationToken::new());
        let stopped = stop.clone().cancelled_owned();
        let task = spawn_local(async move { serve::run(&served, end.reader, stopped).await });
        Self {
            number,
            host: Host::start(world, number, link.reader, link.writer),
            world: Rc::clone(world),
            context: context.clone(),
            handle,
            stop,
            task,
        }
    }

    pub fn reload(&self, config: Config) {
        self.handle
            .step(|gateway| gateway.reload(config, Trigger::Saved));
    }

    pub fn reload_pins(&self) {
        self.handle.step(|gateway| gateway.servers.reload_pins());
    }

    pub fn restart(&self, restart: Restart) {
        let (world, who) = (Rc::clone(&self.world), format!("gateway{}", self.number));
        let (server, open_work) = (restart.server, restart.open_work);
        world.trace(&who, format_args!("restarts {server}: {open_work:?}"));
        let record = (self.number, server, open_work);
        world.ledger.borrow_mut().restarts.push(record);
        let outcome =
            (self.handle).step(|gateway| Some(gateway.restart(server, open_work, restart.asked)));
        self.world.spawn(async move {
            let outcome = outcome.unwrap().await;
            world.trace(&who, format_args!("has restarted {server}: {outcome:?}"));
            let mut ledger = world.ledger.borrow_mut();
            match outcome {
                Ok(Restarted::Ready { pid }) => {
                    let generation = pid.map(u64::from);
                    assert!(generation > restart.before, "a restart made no process");
                    ledger.totals.note("restart");
                }
                Ok(Restarted::Failed(_)) if world.has_faults() => {
                    ledger.totals.note("failed restart")
                }
                _ => assert!(!ledger.is_settled, "{outcome:?} with no faults"),
            }
            ledger.end_restart(record, world.newest(server));
        });
    }

    pub fn assert_drained(&self) {
        let draining = self.handle.snapshot().draining;
        assert!(draining.is_empty(), "a server drains for ever");
    }

    pub fn problem(&self, server: &str) -> Option<Diagnosis> {
        self.handle.step(|it| {
            let slot = it.servers.slot(it.servers.key(server).unwrap());
            slot.problem().cloned()
        })
    }

    pub fn pins(&self, server: &str) -> Option<Pins> {
        self.handle.step(|it| {
            let slot = it.servers.slot(it.servers.key(server)?);
            slot.server()?.status().pins.as_deref().cloned()
        })
    }

    /// Checks that every server and subscription works, and that nothing is left in a table.
    pub async fn assert_recovered(&self) {
        let problem = SERVERS.iter().find_map(|server| self.problem(server));
        assert_eq!(problem, None, "a report is never cleared");
        self.host.requests.borrow_mut().updated.clear();
        let last_calls = SERVERS.map(|server| self.host.call(server, false));
        sleep(RECOVERY).await;
        let tools = self.host.tools().await;
        self.host.end_subscriptions();
        sleep(RECOVERY).await;
        let approved_tools = self.world.ledger.borrow().approved_tools;
        (self.host.requests.borrow()).assert_settled(&last_calls, &tools, approved_tools);
        assert_eq!(self.handle.step(|gateway| leftovers(gateway)), [""; 0]);
    }

    /// A new gateway, whose servers never start, must list these.
    pub async fn assert_cached(self, tools: &BTreeSet<String>) {
        assert_eq!(&self.host.tools().await, tools, "the cache is out of date");
        self.close().await;
    }

    /// As a signal does, with no time for open calls.
    pub fn stop(&self) {
        self.stop.cancel();
    }

    /// The future waits until nothing of the gateway is left.
    pub fn close(self) -> impl Future<Output = ()> {
        self.world.ledger.borrow_mut().closed.insert(self.number);
        self.host.close();
        let (task, context) = (self.task, self.context);
        async move {
            let ended = timeout(RECOVERY, task).await.expect("the gateway ends");
            ended.unwrap().expect("no step panics");
            timeout(RECOVERY, context.all_gone())
                .await
                .expect("every server is stopped");
        }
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
