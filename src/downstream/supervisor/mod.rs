//! Keeps one server running: start, stop when idle, restart after a crash, and drain at the end.

mod cached_state;
mod launch;
mod refresh;
mod restart_policy;
mod server;
mod usage;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

pub use cached_state::CachedState;
pub use refresh::prepare;
#[cfg(test)]
pub use server::Status;
pub use server::{Server, State};
pub use usage::TaskGuard;

use super::{ClientHello, ClientState, Connection, Context, ListenerRef};
use crate::config::{self, Launch};
use crate::diagnose::{Diagnosis, Retry, catch_panic};
use crate::transcript::Event;
use refresh::Publisher;
use restart_policy::{Backoff, CRASH_LOOP, Failure, PAUSE, Restart};
use usage::Drain;

/// How long a removed or replaced server may go without progress on its calls and tasks.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(600);
/// How long it gets in all after `trunkline restart`.
const SHORT_DRAIN: Duration = Duration::from_secs(5);
/// A generation that lasts this long resets the backoff.
const HEALTHY_AFTER: Duration = Duration::from_secs(10);
/// One that is still starting after this long, when the host exits, is cached as failed: it would
/// otherwise hold up the first list of every short run.
const HUNG_START: Duration = Duration::from_secs(20);
/// How long a lazy server runs that was started only to learn its lists.
const UNUSED_LAZY_LIFE: Duration = Duration::from_secs(2);
const LOGIN_POLL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// Listed from the cache where possible, and left asleep if it is lazy.
    Cached,
    /// Launched now, and only its live lists count. They refresh the cache.
    Live,
}

/// Starts the servers of one host.
pub struct Spawner {
    pub context: Context,
    pub hello: ClientHello,
    pub listener: ListenerRef,
}

impl Spawner {
    pub fn spawn(
        &self,
        config: Arc<config::Server>,
        state: &Rc<ClientState>,
        start: Start,
    ) -> Rc<Server> {
        let server = Server::new(config, Rc::clone(state));
        let supervisor = Supervisor {
            server: Rc::clone(&server),
            publisher: Publisher {
                server: Rc::clone(&server),
                context: self.context.clone(),
                listener: self.listener.upgrade(),
            },
            hello: self.hello.clone(),
            cache: CachedState::default(),
            backoff: Backoff::default(),
            generation: 0,
        };
        tokio::task::spawn_local(supervisor.run(start));
        server
    }
}

struct Supervisor {
    server: Rc<Server>,
    publisher: Publisher,
    hello: ClientHello,
    cache: CachedState,
    backoff: Backoff,
    generation: u32,
}

impl Supervisor {
    async fn run(mut self, mut start: Start) {
        let (server, began) = (Rc::clone(&self.server), Instant::now());
        let supervising = async {
            loop {
                // After a panic the server counts as failed, and the next call starts it afresh.
                let Err(why) = catch_panic(self.supervise(start)).await;
                server
                    .connection()
                    .inspect(|connection| connection.end_with(why.clone()));
                self.fail(why, Failure::Start, State::Failed);
                let _ = catch_panic(self.wait_in(State::Failed, None)).await;
                start = Start::Live;
            }
        };
        tokio::select! {
            biased;
            () = server.retired() => {}
            () = supervising => {}
        }
        if let State::Draining(connection) = server.state() {
            let outcome = catch_panic(self.drain(&connection)).await;
            outcome.unwrap_or_else(|why| connection.end_with(why));
        }
        // After an edit, its successor may be writing the same entry of the cache.
        let context = &self.publisher.context;
        let is_hung = !server.status().is_known && began.elapsed() >= HUNG_START;
        if is_hung && context.host_exit.is_confirmed() {
            // Another window may have listed it meanwhile.
            let mut latest = CachedState::load(context, &server.config(), &self.hello).await;
            (latest.update(context, |cached| cached.failed |= cached.listing.is_none())).await;
        }
        self.publisher.enter(State::Stopped);
    }

    async fn supervise(&mut self, start: Start) -> std::convert::Infallible {
        self.load_cache(start).await;
        if self.server.config().lazy
            && self.cache.has_current_listing()
            && start == Start::Cached
            && !self.server.client_state().has_topics()
        {
            self.wait_in(State::Asleep, None).await;
        }
        loop {
            match self.launch(start).await {
                Err(why) => self.wait_to_restart(why, Failure::Start).await,
                Ok(connection) => match self.serve(&connection).await {
                    Err(why) => self.wait_to_restart(why, Failure::Crash).await,
                    Ok(()) => {
                        self.publisher.enter(State::Asleep);
                        connection.close().await;
                        self.wait_in(State::Asleep, None).await;
                    }
                },
            }
        }
    }

    /// Returns when the server has been idle long enough, or with the reason why it ended.
    async fn serve(&mut self, connection: &Rc<Connection>) -> Result<(), Diagnosis> {
        let (server, publisher, began) = (&self.server, &self.publisher, Instant::now());
        let idle = async {
            loop {
                let deadline = idle_deadline(server, began);
                if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                    return;
                }
                tokio::select! {
                    biased;
                    () = server.woken() => if server.take_stale_pins() {
                        publisher.reload_pins().await;
                    },
                    () = until(deadline) => {}
                }
            }
        };
        let outcome = tokio::select! {
            biased;
            why = connection.ended() => Err(why),
            never = publisher.follow_lists(connection, &mut self.cache) => never,
            () = idle => Ok(()),
        };
        server.take_start_request();
        if outcome.is_ok() || began.elapsed() >= HEALTHY_AFTER {
            self.backoff.reset();
        }
        outcome
    }

    /// Reports a failure, and returns when it is time to launch the server again.
    async fn wait_to_restart(&mut self, mut why: Diagnosis, failure: Failure) {
        let (config, context) = (self.server.config(), self.publisher.context.clone());
        // If so, the server has been retired meanwhile, and this goes no further.
        context.host_exit.is_cause().await;
        let is_remote = matches!(config.launch, Launch::Remote(_));
        let down = match failure {
            Failure::Start => State::Failed,
            Failure::Crash => State::Restarting,
        };
        let (state, delay) = match self.backoff.next(failure, why.retry, is_remote) {
            Restart::After(delay) => (down, Some(delay)),
            Restart::OnDemand => (down, None),
            Restart::CrashLoop => {
                // A count that went on rising would have each further failure logged.
                let count = self.backoff.failures_in_a_row().min(CRASH_LOOP);
                why.cause += &format!("; it failed {count} times in a row, so restarts are paused");
                // What it depends on may come up later, and it may have no tool to call.
                let has_never_started = failure == Failure::Start
                    && self.server.status().failed_starts + 1 >= self.generation;
                why.hint += match has_never_started {
                    true => {
                        "; it is tried again every 30 s, and after `trunkline restart` or a change to its entry at once"
                    }
                    false => {
                        "; a call tries it again after 30 s, and `trunkline restart` or a change to its entry at once"
                    }
                };
                let until = Instant::now() + PAUSE;
                (State::Paused { until }, has_never_started.then_some(PAUSE))
            }
        };
        let needs_login = why.retry == Retry::AfterLogin;
        self.fail(why, failure, state.clone());
        if failure == Failure::Start {
            self.server.update(|status| status.era = None);
            self.cache
                .update(&context, |cached| {
                    (cached.era, cached.failed) = (None, true)
                })
                .await;
        }
        delay.inspect(|&after| context.record(&config.id, Event::Restart { after }));
        let login = async {
            while !self.cache.login_has_changed(&context, &config).await {
                sleep(LOGIN_POLL).await;
            }
        };
        tokio::select! {
            biased;
            () = self.wait_in(state, delay) => {}
            () = login, if needs_login => self.publisher.enter(State::Restarting),
        }
        if needs_login {
            self.cache = CachedState::load(&context, &config, &self.hello).await;
        }
        self.server.update(|status| status.restarts += 1);
    }

    /// Stays in a state until the delay is over, or until a call needs the server.
    async fn wait_in(&self, state: State, delay: Option<Duration>) {
        self.publisher.enter(state.clone());
        let deadline = delay.map(|delay| Instant::now() + delay);
        // A call may be what crashes the server, so it does not shorten a brief backoff.
        let is_fixed =
            matches!(state, State::Restarting) && delay.is_some_and(|delay| delay < HEALTHY_AFTER);
        while is_fixed || !self.server.take_start_request() {
            tokio::select! {
                biased;
                () = until(deadline) => break,
                // Without a real listing, pins would be recorded from an empty one.
                () = self.server.woken() => if self.server.take_stale_pins() && self.cache.get().listing.is_some() {
                    self.publisher.reload_pins().await;
                },
            }
        }
        self.publisher.enter(match state {
            State::Asleep => State::Starting,
            _ => State::Restarting,
        });
    }

    async fn drain(&self, connection: &Connection) {
        connection.begin_drain();
        let cut_short = async {
            self.server.drain_was_cut_short().await;
            sleep(SHORT_DRAIN).await;
            connection.end_with(Diagnosis::new(
                "restarted",
                "`trunkline restart` stopped it before it answered; the call may have run",
                "check whether it took effect before you try again",
            ));
        };
        let outcome = tokio::select! {
            biased;
            _ = connection.ended() => Drain::Finished,
            () = cut_short => Drain::Finished,
            outcome = self.server.usage().drain(DRAIN_TIMEOUT) => outcome,
        };
        if outcome == Drain::TimedOut {
            let why = Diagnosis::new(
                "drain-timeout",
                "it was replaced or removed, and its old process was stopped after ten minutes with no progress; what was open may have run",
                "check whether it took effect before you try again",
            );
            self.publisher.context.warn(connection.server_id(), &why);
            connection.end_with(why);
        }
        connection.close().await;
    }

    fn fail(&self, why: Diagnosis, failure: Failure, state: State) {
        self.note_failure(why);
        self.server.take_start_request();
        self.server.update(|status| {
            status.is_known = true;
            status.failed_starts += u32::from(failure == Failure::Start);
        });
        self.publisher.enter(state);
    }

    /// The same failure is logged once, however often it repeats.
    fn note_failure(&self, why: Diagnosis) {
        let is_same =
            (self.server.status().last_failure.iter()).any(|last| last.cause == why.cause);
        match is_same && self.backoff.failures_in_a_row() > 1 {
            true => self.server.update(|status| status.last_failure = Some(why)),
            false => self.publisher.report_failure(why),
        }
    }
}

/// When the server stops unless it is used. For a busy one, when to look again.
fn idle_deadline(server: &Server, ready_since: Instant) -> Option<Instant> {
    let (config, last_used) = (server.config(), server.usage().last_progress());
    let unused_limit = (config.lazy && last_used.is_none()).then_some(UNUSED_LAZY_LIFE);
    let limit = unused_limit.into_iter().chain(config.idle_stop).min()?;
    Some(
        match server.usage().is_busy() || server.client_state().has_topics() {
            true => Instant::now() + limit.max(Duration::from_millis(10)),
            false => last_used.map_or(ready_since, |used| used.max(ready_since)) + limit,
        },
    )
}

async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::downstream::testing::{context_that_launches, entry, no_listener};

    /// `launch` is given the number of earlier launches, which is returned too.
    fn spawn(
        home: &tempfile::TempDir,
        launch: fn(u32) -> Option<Diagnosis>,
    ) -> (Rc<Server>, Rc<Cell<u32>>) {
        let launches = Rc::new(Cell::new(0));
        let count = Rc::clone(&launches);
        let spawner = Spawner {
            context: context_that_launches(home.path(), move || {
                launch(count.replace(count.get() + 1))
            }),
            hello: ClientHello::new("{}"),
            listener: no_listener(),
        };
        (
            spawner.spawn(entry("s").into(), &Rc::default(), Start::Live),
            launches,
        )
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_server_that_never_starts_is_paused_and_tried_again_after_each_pause() {
        let home = tempfile::tempdir().unwrap();
        let (server, launches) = spawn(&home, |_| Some(Diagnosis::new("exited", "it exited", "")));
        sleep(PAUSE).await;
        assert!(matches!(server.state(), State::Paused { .. }) && launches.get() == 5);
        sleep(PAUSE * 10).await;
        assert_eq!(launches.get(), 15);
        server.retire();
        assert!(matches!(server.state(), State::Stopped));
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_start_is_cached_as_failed_if_it_has_hung_until_the_hosts_exit() {
        for (life, host_exits, failed) in [
            (HUNG_START / 2, true, false),
            (HUNG_START, false, false),
            (HUNG_START, true, true),
        ] {
            let home = tempfile::tempdir().unwrap();
            let mut context = context_that_launches(home.path(), || None);
            context.host_exit = Rc::default();
            let hello = ClientHello::new("{}");
            let spawner = Spawner {
                context: context.clone(),
                hello: hello.clone(),
                listener: no_listener(),
            };
            let server = spawner.spawn(entry("s").into(), &Rc::default(), Start::Cached);
            sleep(life + Duration::from_secs(1)).await;
            server.retire();
            if host_exits {
                context.host_exit.confirm();
            }
            sleep(PAUSE).await;
            let cached = CachedState::load(&context, &entry("s"), &hello).await;
            assert_eq!(cached.get().failed, failed);
        }
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_panic_is_a_failed_start() {
        let home = tempfile::tempdir().unwrap();
        let (server, _) = spawn(&home, |earlier| (earlier == 0).then(|| panic!("a bug")));
        sleep(PAUSE).await;
        assert!(matches!(server.state(), State::Failed));
        assert_eq!(
            server.status().last_failure.as_ref().unwrap().code,
            "internal-error"
        );
        server.request_start();
        sleep(PAUSE).await;
        assert!(matches!(server.state(), State::Restarting));
    }
}
