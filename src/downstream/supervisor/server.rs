//! The `Server`: a configured entry across its restarts, as the gateway sees and steers it.

use std::cell::{Cell, Ref, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::usage::Usage;
use crate::catalog::{Listing, Pins};
use crate::config;
use crate::diagnose::Diagnosis;
use crate::downstream::connection::subscriptions::{self, detach};
use crate::downstream::{ClientState, Connection, Reply, Topic};
use crate::protocol::{Era, LogLevel};

/// docs/architecture.md has the diagram.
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
    /// Removed or replaced. It finishes its calls and tasks, and is not restarted.
    Draining(Rc<Connection>),
    Stopped,
}

/// What the supervisor has learnt.
#[derive(Default)]
pub struct Status {
    pub listing: Option<Rc<Listing>>,
    pub pins: Option<Rc<Pins>>,
    pub era: Option<Era>,
    pub last_failure: Option<Diagnosis>,
    pub failed_starts: u32,
    pub restarts: u32,
    /// It has started, failed or been found in the cache, so the first lists need not wait for it.
    pub is_known: bool,
    pub failed_last_time: bool,
}

pub struct Server {
    config: RefCell<Arc<config::Server>>,
    state: RefCell<State>,
    status: RefCell<Status>,
    usage: Rc<Usage>,
    client_state: Rc<ClientState>,
    start_requested: Cell<bool>,
    pins_are_stale: Cell<bool>,
    /// Makes the supervisor read the config and the two flags again.
    wake: Notify,
    retired: CancellationToken,
    cut_short: CancellationToken,
}

impl Server {
    pub(in crate::downstream) fn new(
        config: Arc<config::Server>,
        client_state: Rc<ClientState>,
    ) -> Rc<Self> {
        Rc::new(Self {
            config: RefCell::new(config),
            state: RefCell::new(State::Starting),
            status: RefCell::default(),
            usage: Rc::default(),
            client_state,
            start_requested: Cell::new(false),
            pins_are_stale: Cell::new(false),
            wake: Notify::new(),
            retired: CancellationToken::new(),
            cut_short: CancellationToken::new(),
        })
    }

    pub fn config(&self) -> Arc<config::Server> {
        Arc::clone(&self.config.borrow())
    }

    #[inline]
    pub fn call_timeout(&self) -> Option<Duration> {
        self.config.borrow().call_timeout
    }

    #[inline]
    pub fn max_result_bytes(&self) -> Option<usize> {
        self.config.borrow().exposure.max_result_bytes
    }

    #[inline]
    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    pub fn status(&self) -> Ref<'_, Status> {
        self.status.borrow()
    }

    #[inline]
    pub fn usage(&self) -> &Rc<Usage> {
        &self.usage
    }

    /// The connection, while it can take a request.
    #[inline]
    pub fn connection(&self) -> Option<Rc<Connection>> {
        match &*self.state.borrow() {
            State::Ready(open) | State::Draining(open) if open.is_open() => Some(Rc::clone(open)),
            _ => None,
        }
    }

    #[inline]
    pub fn is_retired(&self) -> bool {
        matches!(*self.state.borrow(), State::Draining(_) | State::Stopped)
    }

    /// Lets it drain. It reports a change when it has stopped.
    pub fn retire(&self) {
        self.state.replace_with(|state| match state {
            State::Ready(connection) | State::Draining(connection) => {
                State::Draining(Rc::clone(connection))
            }
            _ => State::Stopped,
        });
        self.retired.cancel();
    }

    /// Gives a draining server only a few more seconds.
    pub fn cut_drain_short(&self) {
        self.cut_short.cancel();
    }

    pub fn stop(&self) {
        self.connection().inspect(|connection| connection.stop());
        self.retire();
    }

    /// Takes settings that need no new process.
    pub fn reconfigure(&self, config: Arc<config::Server>) {
        let old = self.config.replace(Arc::clone(&config));
        if old.lazy && !config.lazy {
            self.request_start();
        }
        if old.exposure.pin != config.exposure.pin {
            self.reload_pins();
        }
        self.wake.notify_one();
    }

    pub fn request_start(&self) {
        self.start_requested.set(true);
        self.wake.notify_one();
    }

    pub fn reload_pins(&self) {
        self.pins_are_stale.set(true);
        self.wake.notify_one();
    }

    /// For `resources/subscribe`, whose outcome the host is told.
    pub fn request_subscription(
        &self,
        connection: &Rc<Connection>,
        topic: &Topic,
    ) -> LocalBoxFuture<'static, Result<Reply, Diagnosis>> {
        self.client_state.request(topic.clone());
        subscriptions::subscribe(connection, topic)
    }

    /// For a topic that is new in the client state. A server that is not running is started.
    pub fn subscribe(&self, topic: &Topic) {
        match self.connection() {
            Some(connection) => detach(subscriptions::subscribe(&connection, topic)),
            None => self.request_start(),
        }
    }

    pub fn unsubscribe(&self, topic: &Topic) {
        self.usage.note_progress();
        self.connection()
            .inspect(|connection| subscriptions::unsubscribe(connection, topic));
    }

    pub fn set_log_level(&self, level: LogLevel) {
        self.client_state.set_log_level(level);
        self.connection()
            .inspect(|connection| subscriptions::set_log_level(connection, Some(level)));
    }

    pub fn client_state(&self) -> &Rc<ClientState> {
        &self.client_state
    }
}

/// For the supervisor.
impl Server {
    /// A retired server can only stop.
    pub(in crate::downstream) fn set_state(&self, state: State) {
        if !self.is_retired() || matches!(state, State::Stopped) {
            self.state.replace(state);
        }
    }

    pub(in crate::downstream) fn update(&self, change: impl FnOnce(&mut Status)) {
        change(&mut self.status.borrow_mut());
    }

    pub(super) fn take_start_request(&self) -> bool {
        self.start_requested.take()
    }

    pub(super) fn take_stale_pins(&self) -> bool {
        self.pins_are_stale.take()
    }

    pub(super) async fn woken(&self) {
        self.wake.notified().await;
    }

    pub(super) async fn drain_was_cut_short(&self) {
        self.cut_short.cancelled().await;
    }

    pub(super) async fn retired(&self) {
        self.retired.cancelled().await;
    }
}
