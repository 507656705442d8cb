//! Keeps one server running: start, watch, list again, stop when idle, restart with back-off.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::memory::{Memory, login_of};
use super::opening::{Opening, StopOnDrop};
use super::subscriptions::detach;
use super::{Connection, Context, Offer, Owner, Server, Start, State, Step, Topic};
use crate::config::Launch;
use crate::diagnose::{self, Diagnosis, Retry};
use crate::transcript::Event;

/// The pause after each failure in a row. One more failure is a crash loop.
const BACK_OFF_MS: [u64; 4] = [100, 500, 1500, 4000];
/// How long a crash loop refuses calls, and how often a remote server is tried once it is down.
const PAUSE: Duration = Duration::from_secs(30);
/// A generation that lasts this long starts the count of failures afresh.
pub(super) const HEALTHY_AFTER: Duration = Duration::from_secs(10);
const SUSPICIOUS_SILENCE: Duration = Duration::from_secs(10);
const LOGIN_POLL: Duration = Duration::from_secs(1);

pub(super) struct Supervisor {
    pub server: Rc<Server>,
    pub context: Context,
    offer: Offer,
    pub owner: Rc<dyn Owner>,
    start: Start,
    pub memory: Memory,
    pub id: String,
    generation: u32,
    pub failures_in_a_row: usize,
}

impl Supervisor {
    pub fn new(
        server: Rc<Server>,
        context: &Context,
        offer: &Offer,
        owner: Rc<dyn Owner>,
        start: Start,
    ) -> Self {
        Self {
            id: server.config().id.clone(),
            server,
            context: context.clone(),
            offer: offer.clone(),
            owner,
            start,
            memory: Memory::blank(context),
            generation: 0,
            failures_in_a_row: 0,
        }
    }

    pub async fn run(mut self) {
        self.recall().await;
        if self.server.config().lazy && self.server.listing().is_some() {
            self.rest(State::Asleep, None).await;
        }
        loop {
            let (why, had_started) = match self.launch().await {
                Ok(connection) => match self.attend(&connection).await {
                    Some(why) => (why, true),
                    None => {
                        self.enter(State::Asleep);
                        connection.close().await;
                        self.rest(State::Asleep, None).await;
                        continue;
                    }
                },
                Err(why) => (why, false),
            };
            self.back_off(why, had_started).await;
        }
    }

    async fn recall(&mut self) {
        let config = self.server.config();
        // The built-in answers faster than the disk.
        if matches!(config.launch, Launch::Memo { .. })
            || !matches!(self.start, Start::Cached | Start::Live)
        {
            return;
        }
        self.memory = Memory::load(&self.context, config, &self.offer).await;
        self.server.era.set(self.memory.cached.era);
        if self.start == Start::Cached {
            if let Some(listing) = self.memory.cached.listing.clone() {
                self.publish(listing).await;
            }
            let is_known = self.memory.cached.listing.is_some() || self.memory.cached.failed;
            self.server.is_awaited.set(!is_known);
            self.owner.changed(&self.server);
        }
    }

    async fn launch(&mut self) -> Result<Rc<Connection>, Diagnosis> {
        self.generation += 1;
        let (config, began) = (self.server.config(), Instant::now());
        let started: Cell<Option<Rc<Connection>>> = Cell::new(None);
        let opening = Opening {
            context: &self.context,
            server: &config,
            offer: &self.offer,
            on_step: &|step| {
                if let Step::Started(connection) = step {
                    started.set(Some(connection));
                }
            },
            listener: Some(Rc::clone(&self.owner) as _),
            remembered_era: self.server.era.get(),
            generation: self.generation,
        };
        let mut opened = std::pin::pin!(opening.run());
        let connection = match timeout(SUSPICIOUS_SILENCE, &mut opened).await {
            Ok(outcome) => outcome?,
            Err(_) => {
                let output = started.take().map(|connection| connection.output());
                self.note_failure(diagnose::no_answer(
                    began.elapsed(),
                    &output.unwrap_or_default(),
                ));
                self.owner.changed(&self.server);
                opened.await?
            }
        };
        let mut guard = StopOnDrop(Some(Rc::clone(&connection)));
        self.server.era.set(Some(connection.era()));
        let mut listing = connection.bare_listing();
        if self.server.listing().is_none() {
            // The host's handshake wants the instructions, and the lists may take longer.
            self.server.listing.replace(Some(Rc::new(listing.clone())));
            self.owner.changed(&self.server);
        }
        detach(connection.subscribe(&Topic::ListChanges));
        let lists = timeout_at(began + config.start_timeout, connection.first_lists()).await;
        let lists =
            lists.map_err(|_| diagnose::no_answer(began.elapsed(), &connection.output()))?;
        self.server.expiries.take();
        for (kind, list) in lists? {
            match list {
                Some(list) => self.take_list(kind, list, &mut listing),
                None => {
                    // What was last known stands in until the list comes.
                    if let Some(last) = self.server.listing() {
                        listing.set(kind, last.items(kind).to_vec());
                    }
                    connection.mark_stale(&[kind]);
                }
            }
        }
        self.publish(listing).await;
        let _ = connection.server.set(Rc::downgrade(&self.server));
        self.server.restore(&connection);
        self.server.is_awaited.set(false);
        self.server.is_wanted.set(false);
        self.server
            .failure
            .borrow_mut()
            .take_if(|why| self.generation == 1 || why.retry == Retry::AfterLogin);
        guard.0 = None;
        self.enter(State::Ready(Rc::clone(&connection)));
        Ok(connection)
    }

    async fn back_off(&mut self, mut why: Diagnosis, had_started: bool) {
        let config = self.server.config();
        let next = BACK_OFF_MS
            .get(self.failures_in_a_row)
            .map(|ms| Duration::from_millis(*ms));
        self.failures_in_a_row += 1;
        let waiting = if had_started {
            State::Restarting
        } else {
            State::Failed
        };
        let (state, delay) = match (why.retry, next) {
            (Retry::Never | Retry::AfterLogin, _) if !had_started => (waiting, None),
            (_, Some(delay)) => (waiting, Some(delay)),
            (_, None) if matches!(config.launch, Launch::Remote(_)) => (waiting, Some(PAUSE)),
            (_, None) => {
                let count = self.failures_in_a_row;
                why.cause += &format!("; it failed {count} times in a row, so restarts are paused");
                why.hint += "; a call tries it again after 30 s, and a change to its entry at once";
                (
                    State::Paused {
                        until: Instant::now() + PAUSE,
                    },
                    None,
                )
            }
        };
        let needs_login = why.retry == Retry::AfterLogin;
        self.note_failure(why);
        self.server.is_awaited.set(false);
        self.server.is_wanted.set(false);
        self.server
            .failed_starts
            .update(|count| count + u32::from(!had_started));
        self.enter(state.clone());
        if !had_started {
            self.server.era.take();
            self.memory
                .update(|cached| (cached.era, cached.failed) = (None, true))
                .await;
        }
        if let Some(after) = delay {
            self.context.recorder.event(
                self.context.recorder.peer(&self.id),
                Event::Restart { after },
            );
        }
        let new_login = async {
            while !needs_login || login_of(&self.context, &config).await == self.memory.login {
                until(needs_login.then(|| Instant::now() + LOGIN_POLL)).await;
            }
        };
        tokio::select! {
            biased;
            () = self.rest(state, delay.map(|delay| Instant::now() + delay)) => {}
            () = new_login => self.enter(State::Restarting),
        }
        if needs_login {
            self.memory = Memory::load(&self.context, config, &self.offer).await;
        }
        self.server.restarts.update(|count| count + 1);
    }

    /// Stays in a state until the deadline, or until a call wants the server.
    async fn rest(&self, state: State, deadline: Option<Instant>) {
        self.enter(state.clone());
        // A server that crashes on a call must not be hurried into its next crash.
        let is_brief = deadline.is_some_and(|at| at < Instant::now() + HEALTHY_AFTER);
        let may_hurry = !(matches!(state, State::Restarting) && is_brief);
        while !(may_hurry && self.server.is_wanted.take()) {
            tokio::select! {
                biased;
                () = until(deadline) => break,
                () = self.server.nudge.notified() => self.refresh_pins().await,
            }
        }
        self.enter(match state {
            State::Asleep => State::Starting,
            _ => State::Restarting,
        });
    }

    fn enter(&self, state: State) {
        self.server.state.replace(state);
        self.server.moved.notify_waiters();
        self.owner.changed(&self.server);
    }

    /// The same failure is logged once, however often it repeats.
    pub(super) fn note_failure(&self, why: Diagnosis) {
        let is_new = self.failures_in_a_row <= 1
            || self
                .server
                .last_failure()
                .is_none_or(|last| last.cause != why.cause);
        if is_new {
            self.context.report(&self.id, &why);
        }
        self.server.failure.replace(Some(why));
    }
}

pub(super) async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
