//! What the simulated host and servers share: chance, the config, and whether faults go on.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::ledger::{Ledger, Totals};
use crate::catalog::{Kind, Listing, Pins};
use crate::config::{self, Command, Config, Entry, EntryState, Launch, Problem, Share};
use crate::diagnose::Diagnosis;
use crate::downstream::{Context, System};
use crate::files::Dirs;
use crate::redact::Redactor;
use crate::transport::{Link, Writer};

pub const SERVERS: [&str; 4] = ["a", "b", "c", "d"];

pub const PINNED: &str = "d";
const CAPPED: &str = "c";
const CONFIRMED: &str = "b";
/// When they are shared, these two are a project's, and so have roots.
const OF_PROJECT: [&str; 2] = ["b", "d"];
pub const RESULT_CAP: usize = 2000;

pub struct World {
    chance: RefCell<fastrand::Rng>,
    has_faults: Cell<bool>,
    /// Raising a server's edition changes its command line.
    editions: RefCell<[u32; SERVERS.len()]>,
    modern_servers: u32,
    /// A bit for each window.
    modern_hosts: u64,
    pub sharing: Option<Sharing>,
    /// Counts the launches. `None` makes each one hang.
    generation: Cell<Option<u64>>,
    /// The latest generation of each server.
    newest: RefCell<BTreeMap<&'static str, u64>>,
    /// The server of each generation that has not exited.
    pub processes: RefCell<BTreeMap<u64, &'static str>>,
    pub ledger: RefCell<Ledger>,
    tasks: RefCell<Vec<JoinHandle<()>>>,
    began: Option<Instant>,
}

pub struct Sharing {
    linger: Duration,
    /// Only one process of this server can run at a time.
    port_holder: &'static str,
}

impl World {
    pub fn new(seed: u64, is_traced: bool) -> Rc<Self> {
        Rc::new(Self::unshared(seed, is_traced))
    }

    pub fn with_sharing(seed: u64, is_traced: bool) -> Rc<Self> {
        let mut world = Self::unshared(seed, is_traced);
        world.modern_hosts = world.chance.get_mut().u64(..);
        world.sharing = Some(Sharing {
            linger: Duration::from_secs([0, 10, 300][world.below(3)]),
            port_holder: world.any_server(),
        });
        Rc::new(world)
    }

    fn unshared(seed: u64, is_traced: bool) -> Self {
        let mut chance = fastrand::Rng::with_seed(seed);
        Self {
            modern_servers: chance.u32(..),
            modern_hosts: chance.bool().into(),
            sharing: None,
            processes: RefCell::default(),
            generation: Cell::new(Some(0)),
            newest: RefCell::default(),
            chance: RefCell::new(chance),
            has_faults: Cell::new(true),
            editions: RefCell::default(),
            ledger: RefCell::default(),
            tasks: RefCell::default(),
            began: is_traced.then(Instant::now),
        }
    }

    pub fn context(self: &Rc<Self>, home: &Path) -> Context {
        let mut context = Context::new(Default::default(), Dirs::under(home), Redactor::default());
        context.system = Rc::new(Rc::clone(self));
        context
    }

    pub fn is_shared(&self) -> bool {
        self.sharing.is_some()
    }

    pub fn has_modern_host(&self, window: u64) -> bool {
        self.modern_hosts >> (window % 64) & 1 == 1
    }

    pub fn newest(&self, server: &str) -> Option<u64> {
        self.newest.borrow().get(server).copied()
    }

    pub fn is_port_taken(&self, server: &str) -> bool {
        (self.sharing.as_ref()).is_some_and(|sharing| sharing.port_holder == server)
            && self.processes.borrow().values().any(|id| *id == server)
    }

    pub fn below(&self, end: usize) -> usize {
        self.chance.borrow_mut().usize(..end)
    }

    pub fn any_server(&self) -> &'static str {
        SERVERS[self.below(SERVERS.len())]
    }

    /// True one time in `times`, while faults go on.
    pub fn fault(&self, times: usize) -> bool {
        self.has_faults.get() && self.below(times) == 0
    }

    pub fn has_faults(&self) -> bool {
        self.has_faults.get()
    }

    pub fn stop_faults(&self) {
        self.has_faults.set(false);
    }

    pub fn stop_launching(&self) {
        self.generation.set(None);
    }

    pub fn maybe_approve_tool(&self, dirs: &Dirs) {
        // Before its first listing is pinned, there is nothing to approve.
        if self.below(4) == 0 && Pins::load(dirs, PINNED).unwrap().is_some() {
            self.approve_tool(dirs);
        }
    }

    /// As `trunkline approve` does, for a listing with one more tool than the last.
    pub fn approve_tool(&self, dirs: &Dirs) {
        let (mut listing, mut ledger) = (Listing::default(), self.ledger.borrow_mut());
        ledger.approved_tools += 1;
        let tools = super::server::tools(ledger.approved_tools);
        listing.set(Kind::Tools, tools.iter().map(ToString::to_string).collect());
        Pins::approve(dirs, PINNED, &listing, &Redactor::default()).unwrap();
    }

    /// Mostly no time at all, so that events meet; sometimes past a timeout.
    pub async fn pause(&self) {
        let longest = [0, 0, 0, 0, 2, 2, 30, 30, 700, 700, 6_000, 40_000][self.below(12)];
        match longest {
            0 => tokio::task::yield_now().await,
            _ => sleep(Duration::from_millis(self.below(longest) as u64)).await,
        }
    }

    pub async fn until_faults_stop(&self) {
        while self.has_faults.get() {
            sleep(Duration::from_secs(20)).await;
        }
    }

    pub fn trace(&self, who: impl Display, what: impl Display) {
        if let Some(began) = self.began {
            let what: String = what.to_string().chars().take(400).collect();
            let _ = writeln!(
                std::io::stderr(),
                "{:>9.3} {who} {}",
                began.elapsed().as_secs_f64(),
                what.trim_end()
            );
        }
    }

    /// A task whose panic fails the run.
    pub fn spawn(&self, work: impl Future<Output = ()> + 'static) {
        self.tasks.borrow_mut().push(tokio::task::spawn_local(work));
    }

    pub async fn finish(&self) -> Totals {
        for task in self.tasks.take() {
            task.abort();
            assert!(!task.await.is_err_and(|error| error.is_panic()));
        }
        self.ledger.borrow().totals.clone()
    }

    /// Writes what it is sent, in pieces that may end anywhere. The stream ends with the senders.
    pub fn wire(self: &Rc<Self>, who: String, mut writer: Writer) -> mpsc::UnboundedSender<String> {
        let (sender, mut texts) = mpsc::unbounded_channel::<String>();
        let world = Rc::clone(self);
        self.spawn(async move {
            while let Some(text) = texts.recv().await {
                world.trace(&who, format_args!("writes {text}"));
                let (head, tail) = text.as_bytes().split_at(if world.fault(6) {
                    world.below(text.len())
                } else {
                    0
                });
                let _ = writer.write_all(head).await;
                if !head.is_empty() {
                    sleep(Duration::from_millis(1)).await;
                }
                let _ = writer.write_all(tail).await;
            }
        });
        sender
    }

    pub fn edit_config(&self) -> Config {
        let chosen = self.below(SERVERS.len());
        self.editions.borrow_mut()[chosen] += self.below(2) as u32;
        let mut config = self.config();
        let problem = || Problem::new("broken", "it is broken", "fix it");
        match self.below(6) {
            0 => drop(config.entries.remove(chosen)),
            1 => config.entries[chosen].state = EntryState::Disabled,
            2 => config.entries[chosen].state = EntryState::Invalid(problem()),
            3 => {
                config = Config {
                    problems: vec![problem()],
                    ..Config::default()
                }
            }
            _ => {}
        }
        self.trace("config", format_args!("is edited at {}", SERVERS[chosen]));
        config
    }

    pub fn config(&self) -> Config {
        let entry = |(id, edition): (&&str, &u32)| {
            let command = Command {
                args: vec![id.to_string(), edition.to_string()],
                ..Command::default()
            };
            let mut server = config::Server::new(*id, Launch::Command(command));
            let may_sleep = !(self.is_shared() && self.ledger.borrow().is_settled);
            server.lazy = self.below(4) == 0 && may_sleep;
            server.idle_stop = (self.below(4) == 0 && may_sleep).then_some(Duration::from_secs(3));
            server.call_timeout = self.fault(3).then_some(Duration::from_secs(5));
            server.exposure.pin = *id == PINNED;
            server.exposure.confirm.writes = *id == CONFIRMED;
            server.exposure.max_result_bytes = (*id == CAPPED).then_some(RESULT_CAP);
            server.share = self.sharing.as_ref().map(|sharing| Share {
                project: OF_PROJECT.contains(id).then(|| "project".into()),
                linger: sharing.linger,
            });
            let state = EntryState::Usable(Arc::new(server));
            Entry {
                id: id.to_string(),
                prefix: None,
                file: None,
                written: Default::default(),
                state,
            }
        };
        Config {
            entries: SERVERS
                .iter()
                .zip(self.editions.borrow().iter())
                .map(entry)
                .collect(),
            ..Config::default()
        }
    }
}

impl System for Rc<World> {
    /// Real files, but on this thread, so that a seed replays exactly.
    fn run_blocking(&self, work: Box<dyn FnOnce() + Send>) -> LocalBoxFuture<'static, ()> {
        let world = Rc::clone(self);
        Box::pin(async move {
            tokio::task::yield_now().await;
            if world.fault(10) {
                world.pause().await;
            }
            work();
        })
    }

    fn launch<'a>(
        &'a self,
        _: &'a Context,
        server: &'a config::Server,
    ) -> LocalBoxFuture<'a, Result<Link, Diagnosis>> {
        Box::pin(async move {
            let index = SERVERS.iter().position(|id| *id == server.id).unwrap();
            let Some(generation) = self.generation.get() else {
                return std::future::pending().await;
            };
            self.generation.set(Some(generation + 1));
            if self.fault(25) {
                return Err(Diagnosis::new("no-launch", "it cannot be launched", "wait"));
            }
            let (mut link, end) = Link::in_process();
            link.pid = Some(generation as u32);
            self.newest.borrow_mut().insert(SERVERS[index], generation);
            super::server::start(
                self,
                (SERVERS[index], generation),
                self.modern_servers >> index & 1 == 1,
                end,
            );
            Ok(link)
        })
    }
}
