//! A configured server across its generations, as its owner sees and steers it.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::subscriptions::detach;
use super::supervise::Supervisor;
use super::{Connection, Context, Listener, Offer, Task, Topic};
use crate::catalog::{Kind, Listing, Pins};
use crate::config;
use crate::diagnose::Diagnosis;
use crate::protocol::{Era, LogLevel};

pub trait Owner: Listener {
    /// The server's state, listing or pins are new. Never called from inside the owner's own call.
    fn changed(&self, server: &Rc<Server>);
}

#[derive(Clone)]
pub enum State {
    Starting,
    Ready(Rc<Connection>),
    /// Lazy or idle: the next call starts it.
    Asleep,
    /// It crashed and is on its way back.
    Restarting,
    /// Its last start failed. The next call tries again.
    Failed,
    /// It crashed again and again. Calls are refused until then.
    Paused {
        until: Instant,
    },
    Stopped,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// Listed from the cache where possible, and left asleep if it is lazy.
    Cached,
    /// Launched now, and only its live lists count. They refresh the cache.
    Live,
    /// As `Live`, with no file read or written.
    #[cfg(test)]
    Diskless,
}

impl Start {
    pub fn live(self) -> Self {
        if self == Self::Cached {
            Self::Live
        } else {
            self
        }
    }
}

pub struct Server {
    pub(super) config: RefCell<Arc<config::Server>>,
    pub(super) state: RefCell<State>,
    pub(super) listing: RefCell<Option<Rc<Listing>>>,
    pub(super) pins: RefCell<Option<Rc<Pins>>>,
    pub(super) era: Cell<Option<Era>>,
    pub(super) failure: RefCell<Option<Diagnosis>>,
    pub(super) failed_starts: Cell<u32>,
    pub(super) restarts: Cell<u32>,
    /// Nothing is known yet of what it offers, and the first lists should wait for it.
    pub(super) is_awaited: Cell<bool>,
    pub(super) is_relisting: Cell<bool>,
    pub(super) expiries: RefCell<Vec<(Kind, Instant)>>,
    pub(super) topics: RefCell<BTreeSet<Topic>>,
    pub(super) log_level: Cell<Option<LogLevel>>,
    /// Open calls and unfinished tasks keep it from being stopped as idle.
    pub(super) uses: Cell<usize>,
    pub(super) tasks: Cell<usize>,
    pub(super) last_used: Cell<Option<Instant>>,
    pub(super) is_wanted: Cell<bool>,
    pub(super) pins_are_stale: Cell<bool>,
    /// Makes the supervisor look at the fields above again.
    pub(super) nudge: Notify,
    /// Told of each new state, and when its last use ends while it is draining.
    pub(super) moved: Notify,
    is_draining: Cell<bool>,
    /// Its last connection, once it has retired and finished its calls.
    closing: OnceCell<Rc<Connection>>,
    supervisor: RefCell<Option<Task>>,
}

impl Server {
    pub fn start(
        config: Arc<config::Server>,
        context: &Context,
        offer: &Offer,
        owner: Rc<dyn Owner>,
        start: Start,
    ) -> Rc<Self> {
        let server = Rc::new(Self {
            config: RefCell::new(config),
            state: RefCell::new(State::Starting),
            listing: RefCell::default(),
            pins: RefCell::default(),
            era: Cell::default(),
            failure: RefCell::default(),
            failed_starts: Cell::new(0),
            restarts: Cell::new(0),
            is_awaited: Cell::new(true),
            is_relisting: Cell::new(false),
            expiries: RefCell::default(),
            topics: RefCell::default(),
            log_level: Cell::default(),
            uses: Cell::new(0),
            tasks: Cell::new(0),
            last_used: Cell::default(),
            is_wanted: Cell::new(false),
            pins_are_stale: Cell::new(false),
            nudge: Notify::new(),
            moved: Notify::new(),
            is_draining: Cell::new(false),
            closing: OnceCell::new(),
            supervisor: RefCell::default(),
        });
        let supervisor = Supervisor::new(Rc::clone(&server), context, offer, owner, start);
        server
            .supervisor
            .replace(Some(Task::spawn(supervisor.run())));
        server
    }

    pub fn stop(&self) {
        self.supervisor.take();
        if let State::Ready(connection) = self.state.replace(State::Stopped) {
            connection.stop();
        }
    }

    /// Waits for the outcome of its first start.
    pub async fn started(&self) -> Result<(), Diagnosis> {
        while self.connection().is_none() {
            if let Some(why) = self
                .last_failure()
                .filter(|_| !matches!(self.state(), State::Starting))
            {
                return Err(why);
            }
            self.moved.notified().await;
        }
        Ok(())
    }

    /// Lets it finish what is open, with no more restarts, and waits until it is gone.
    pub fn retire(self: &Rc<Self>) -> impl Future<Output = ()> + 'static {
        self.supervisor.take();
        self.is_draining.set(true);
        let this = Rc::clone(self);
        async move {
            while this.uses() > 0 {
                this.moved.notified().await;
            }
            if let State::Ready(connection) = this.state.replace(State::Stopped) {
                this.closing.get_or_init(|| connection);
            }
            if let Some(connection) = this.closing.get() {
                connection.close().await;
            }
        }
    }

    pub fn is_retired(&self) -> bool {
        self.is_draining.get()
    }

    pub fn config(&self) -> Arc<config::Server> {
        Arc::clone(&self.config.borrow())
    }

    /// Takes settings that need no new process.
    pub fn reconfigure(&self, config: Arc<config::Server>) {
        let old = self.config.replace(Arc::clone(&config));
        if old.lazy && !config.lazy {
            self.want();
        }
        if old.exposure.pin != config.exposure.pin {
            self.reload_pins();
        }
        self.nudge.notify_one();
    }

    #[inline]
    pub fn call_timeout(&self) -> Option<std::time::Duration> {
        self.config.borrow().call_timeout
    }

    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    #[inline]
    pub fn connection(&self) -> Option<Rc<Connection>> {
        match &*self.state.borrow() {
            State::Ready(connection) if connection.is_open() => Some(Rc::clone(connection)),
            _ => None,
        }
    }

    pub fn listing(&self) -> Option<Rc<Listing>> {
        self.listing.borrow().clone()
    }

    pub fn pins(&self) -> Option<Rc<Pins>> {
        self.pins.borrow().clone()
    }

    pub fn era(&self) -> Option<Era> {
        self.era.get()
    }

    pub fn last_failure(&self) -> Option<Diagnosis> {
        self.failure.borrow().clone()
    }

    pub fn failed_starts(&self) -> u32 {
        self.failed_starts.get()
    }

    pub fn restarts(&self) -> u32 {
        self.restarts.get()
    }

    pub fn is_awaited(&self) -> bool {
        self.is_awaited.get()
    }

    /// Whether it has announced a change that we have not finished reading.
    pub fn is_relisting(&self) -> bool {
        let has_stale =
            |connection: Rc<Connection>| !connection.subscriptions.borrow().stale.is_empty();
        self.is_relisting.get() || self.connection().is_some_and(has_stale)
    }

    /// Asks for it to run, if it does not.
    pub fn want(&self) {
        self.is_wanted.set(true);
        self.nudge.notify_one();
    }

    pub fn reload_pins(&self) {
        self.pins_are_stale.set(true);
        self.nudge.notify_one();
    }

    /// Reads a modern server's list again in the background, if its time has run out.
    pub fn refresh(&self, kind: Kind) {
        let (mut expiries, now) = (self.expiries.borrow_mut(), Instant::now());
        let expired = expiries
            .iter()
            .position(|(list, expires)| *list == kind && *expires <= now);
        if let (Some(index), Some(connection)) = (expired, self.connection()) {
            expiries.swap_remove(index);
            connection.mark_stale(&[kind]);
        }
    }

    #[inline]
    pub fn begin_use(&self) {
        self.uses.set(self.uses.get() + 1);
    }

    #[inline]
    pub fn end_use(&self, now: Instant) {
        self.uses.set(self.uses.get().saturating_sub(1));
        self.last_used.set(Some(now));
        if self.is_draining.get() {
            self.moved.notify_waiters();
        }
    }

    pub fn begin_task(&self) {
        self.tasks.set(self.tasks.get() + 1);
    }

    pub fn end_task(&self, now: Instant) {
        self.tasks.set(self.tasks.get().saturating_sub(1));
        self.last_used.set(Some(now));
    }

    #[inline]
    pub fn uses(&self) -> usize {
        self.uses.get()
    }

    /// Keeps a subscription that the server has accepted, for its later generations.
    pub fn remember(&self, topic: Topic) {
        self.topics.borrow_mut().insert(topic);
    }

    /// Subscribes now or as soon as the server runs, whatever it answers.
    pub fn subscribe(&self, topic: Topic) {
        if self.topics.borrow_mut().insert(topic.clone()) {
            match self.connection() {
                Some(connection) => detach(connection.subscribe(&topic)),
                None => self.want(),
            }
        }
    }

    pub fn unsubscribe(&self, topic: &Topic) {
        if self.topics.borrow_mut().remove(topic) {
            self.last_used.set(Some(Instant::now()));
            self.connection()
                .inspect(|connection| connection.unsubscribe(topic));
        }
    }

    #[cfg(test)]
    pub fn topics(&self) -> BTreeSet<Topic> {
        self.topics.borrow().clone()
    }

    pub fn log_level(&self) -> Option<LogLevel> {
        self.log_level.get()
    }

    pub fn set_log_level(&self, level: LogLevel) {
        self.log_level.set(Some(level));
        self.connection()
            .inspect(|connection| self.send_log_level(connection));
    }

    /// Gives a new generation what the host has asked of the earlier ones.
    pub(super) fn restore(&self, connection: &Rc<Connection>) {
        self.send_log_level(connection);
        for topic in self.topics.borrow().iter() {
            detach(connection.subscribe(topic));
        }
    }

    fn send_log_level(&self, connection: &Rc<Connection>) {
        let takes_it =
            connection.era() == Era::Legacy && connection.greeting().declares(&["logging"]);
        if let Some(level) = self.log_level.get().filter(|_| takes_it) {
            let params = format!(r#"{{"level":"{}"}}"#, level.name());
            detach(connection.request("logging/setLevel", &params));
        }
    }
}
