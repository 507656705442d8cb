//! One process of a shared server: its start, its replacement, and when it stops.

mod attachment;
mod listener;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use futures::future::{OptionFuture, join_all};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::router::Router;
use super::window::Window;
use crate::config;
use crate::diagnose::{Diagnosis, Retry, catch_panic};
use crate::downstream::{Client, ClientHello, Connection, Connector, Context, Listener, Step};
use crate::protocol::Era;
use crate::transport::ipc::control::{Event, Process};
use crate::transport::{Outbox, Replacement};

/// How often held requests, cancelled calls and tasks are checked for their age, if there are any.
const EXPIRY_INTERVAL: Duration = Duration::from_secs(1);
/// A process that its successor waits for is stopped after this long, if its windows are idle.
const EVICTION_DELAY: Duration = Duration::from_secs(5);
/// A window whose drain makes no progress leaves sooner, unless it is frozen.
const EVICTION_TIMEOUT: Duration = Duration::from_secs(610);

type Launch<'a> = (&'a Context, &'a config::Server, &'a ClientHello);

pub struct Generation {
    began: Instant,
    router: RefCell<Router>,
    phase: Cell<Phase>,
    /// The end of the linger, as set by the last window that has left. A command sets none.
    wanted_until: Cell<Instant>,
    /// Its windows, its phase or what can expire have changed.
    changed: Notify,
    gone: CancellationToken,
    /// Always empty, so that the server is never left unread for a window.
    backlog: Rc<Outbox>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    InUse,
    Lingering,
    /// It serves the windows that have yet to move to its successor.
    Replaced,
    Stopping,
}

impl Generation {
    pub fn new(has_roots: bool) -> Rc<Self> {
        Rc::new(Self {
            began: Instant::now(),
            router: RefCell::new(Router::new(has_roots)),
            phase: Cell::new(Phase::InUse),
            wanted_until: Cell::new(Instant::now()),
            changed: Notify::new(),
            gone: CancellationToken::new(),
            backlog: Rc::default(),
        })
    }

    pub fn began(&self) -> Instant {
        self.began
    }

    pub fn takes_windows(&self) -> bool {
        matches!(self.phase.get(), Phase::InUse | Phase::Lingering)
    }

    pub fn describe(&self) -> Process {
        let router = self.router.borrow();
        Process {
            pid: router.server().and_then(|server| server.pid()),
            windows: router.windows().map(Window::gateway).collect(),
        }
    }

    #[cfg(test)]
    pub fn leftovers(&self) -> Vec<&'static str> {
        self.router.borrow().leftovers()
    }

    pub fn stop(&self) {
        self.enter(Phase::Stopping);
    }

    pub fn stop_if_unused(&self) -> bool {
        let is_unused = self.is_unused();
        if is_unused {
            self.stop();
        }
        is_unused
    }

    pub async fn gone(&self) {
        self.gone.cancelled().await;
    }

    /// Runs the server until it ends or is not wanted. `older` are the processes that it replaces.
    pub async fn run(self: &Rc<Self>, launch: Launch<'_>, era: Era, older: Vec<Rc<Self>>) {
        let _until_gone = self.gone.clone().drop_guard();
        let living = async {
            // One that is exiting may still write the file that this one would read.
            let exiting = older.iter().filter(|it| it.phase.get() == Phase::Stopping);
            join_all(exiting.map(|it| it.gone())).await;
            let connection = self.start(launch, era, &older).await?;
            self.router.borrow_mut().on_ready();
            older
                .into_iter()
                .for_each(|it| it.replace(Replacement::Beside));
            let mut why = connection.ended().await;
            // It may quote any window's call. Each has the lines that it may see.
            why.evidence.clear();
            Err::<(), Diagnosis>(why)
        };
        let outcome = catch_panic(async {
            tokio::select! {
                biased;
                () = self.run_timers() => Err(stopped()),
                outcome = living => outcome,
            }
        });
        let why = outcome.await.flatten().err().unwrap_or_else(stopped);
        self.stop();
        let server = self.router.borrow().server().cloned();
        let mut ending = Event::lost(&why);
        if let Some(server) = &server
            && let Some(status) = server.exit_status()
            && server.ended().await.cause == why.cause
        {
            ending = Event::exited(status);
        }
        self.router
            .borrow()
            .windows()
            .for_each(|window| window.end(&ending));
        OptionFuture::from(server.as_ref().map(|server| server.close())).await;
    }

    fn is_unused(&self) -> bool {
        self.router.borrow().windows().next().is_none()
    }

    async fn start(
        self: &Rc<Self>,
        (context, server, hello): Launch<'_>,
        era: Era,
        older: &[Rc<Self>],
    ) -> Result<Rc<Connection>, Diagnosis> {
        let connector = Connector {
            context,
            server,
            hello,
            on_step: &|step| {
                if let Step::Started(connection) = step {
                    self.router.borrow_mut().on_started(connection);
                }
            },
            client: Client {
                listener: Some(Rc::clone(self) as Rc<dyn Listener>),
                state: Rc::default(),
            },
            generation: 1,
        };
        match connector.connect(Some(era)).await {
            Err(why) if why.retry == Retry::WhenReleased && !older.is_empty() => {
                self.router.borrow_mut().on_start_failed();
                join_all(older.iter().map(|earlier| earlier.make_way())).await;
                Box::pin(connector.connect(Some(era))).await
            }
            outcome => outcome,
        }
    }

    fn replace(&self, how: Replacement) {
        self.enter(Phase::Replaced);
        if !self.stop_if_unused() {
            let router = self.router.borrow();
            router
                .windows()
                .for_each(|window| window.tell(&Event::Replaced(how)));
        }
    }

    /// Has its windows drain, and returns when it is gone. A frozen window would never leave.
    async fn make_way(&self) {
        self.replace(Replacement::Afterwards);
        let began = Instant::now();
        while timeout(EVICTION_DELAY, self.gone()).await.is_err() {
            let router = self.router.borrow();
            // A window that drains may have no work here, and yet a task's result to fetch.
            let is_draining = router.windows().any(|window| window.is_draining);
            let is_needed = match began.elapsed() < EVICTION_TIMEOUT {
                true => is_draining || !router.is_idle(),
                false => is_draining && !router.is_idle(),
            };
            if !is_needed {
                self.stop();
            }
        }
    }

    /// Returns when the process is to stop.
    async fn run_timers(&self) {
        let mut next_expiry = None;
        loop {
            let changed = self.changed.notified();
            let until = match self.phase.get() {
                Phase::Lingering if self.wanted_until.get() <= Instant::now() => return,
                Phase::Lingering => Some(self.wanted_until.get()),
                Phase::InUse | Phase::Replaced => None,
                Phase::Stopping => return,
            };
            if next_expiry.take_if(|at| *at <= Instant::now()).is_some() {
                self.router.borrow_mut().expire();
            }
            if self.router.borrow().can_expire() {
                next_expiry.get_or_insert_with(|| Instant::now() + EXPIRY_INTERVAL);
            }
            self.router.borrow_mut().send_due_calls();
            let next = [until, next_expiry, self.router.borrow().next_turn()];
            tokio::select! {
                biased;
                () = changed => {}
                Some(()) = OptionFuture::from(next.into_iter().flatten().min().map(sleep_until)) => {}
            }
        }
    }

    /// The last two phases are for good.
    fn enter(&self, phase: Phase) {
        if self.takes_windows() || phase == Phase::Stopping {
            self.phase.set(phase);
        }
        self.changed.notify_waiters();
    }

    #[inline]
    fn route<T>(&self, step: impl FnOnce(&mut Router) -> T) -> T {
        let mut router = self.router.borrow_mut();
        let timers = |router: &Router| (router.can_expire(), router.next_turn().is_some());
        let (before, outcome) = (timers(&router), step(&mut router));
        if timers(&router) != before {
            self.changed.notify_waiters();
        }
        outcome
    }
}

fn stopped() -> Diagnosis {
    Diagnosis::new(
        "stopped",
        "its broker stopped it, for a restart or on a signal; an open call may have run",
        "check whether the call took effect, then try again",
    )
}
