//! One start of a server: from its cache and secrets, through the handshake, to its first lists.

use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::{Instant, timeout, timeout_at};

use super::{CachedState, Start, State, Supervisor};
use crate::catalog::Pins;
use crate::config::{self, Launch};
use crate::diagnose::{self, Diagnosis, Retry};
use crate::downstream::connection::connect::Connector;
use crate::downstream::connection::lists::{empty_listing, first_lists};
use crate::downstream::connection::subscriptions::{detach, replay, subscribe};
use crate::downstream::connection::{Client, StopOnDrop};
use crate::downstream::secret_values::still_waiting;
use crate::downstream::{Connection, Step, Topic, sharing, with_withheld_variables};

/// A start that takes this long is reported, though it may still succeed.
const SLOW_START: Duration = Duration::from_secs(10);
/// A secret that takes longer is waiting for the user, so the first lists go out without its server.
const SECRET_WAIT: Duration = Duration::from_secs(2);

impl Supervisor {
    pub(super) async fn load_cache(&mut self, start: Start) {
        let config = self.server.config();
        // The built-in answers faster than the disk.
        if matches!(config.launch, Launch::Memo { .. }) {
            return;
        }
        self.cache = CachedState::load(&self.publisher.context, &config, &self.hello).await;
        let (nearest, cached) = (self.cache.take_nearest(), self.cache.get());
        self.server.update(|status| status.era = cached.era);
        if start == Start::Cached {
            let listing = match (&cached.listing, nearest) {
                (None, Some(nearest)) if !self.would_record_pins().await => Some(nearest),
                (own, _) => own.clone(),
            };
            // A host that lists once would lack a server that works again for its whole run.
            let is_known = listing.is_some() || cached.failed && !self.hello.lists_once();
            if let Some(listing) = listing {
                self.publisher.set_listing(listing).await;
            }
            let failed = cached.failed;
            self.server
                .update(|status| (status.is_known, status.failed_last_time) = (is_known, failed));
            self.publisher.notify();
        }
    }

    /// The first pins must be of what this host is given, and not of another's listing.
    async fn would_record_pins(&self) -> bool {
        let (config, context) = (self.server.config(), &self.publisher.context);
        config.exposure.pin
            && (context.on_disk(move |dirs, _| !Pins::path(dirs, &config.id).exists())).await
    }

    pub(super) async fn launch(&mut self, start: Start) -> Result<Rc<Connection>, Diagnosis> {
        self.generation += 1;
        let config = self.server.config();
        let filled = self.fill_secrets(&config, start).await?;
        let (server, began) = (&self.server, Instant::now());
        let deadline = began + config.start_timeout;
        let connection = self.connect(&filled).await?;
        let guard = StopOnDrop::new(&connection);
        server.update(|status| status.era = Some(connection.era()));
        let (mut listing, last) = (empty_listing(&connection), server.status().listing.clone());
        if last.is_none() {
            // The host's `initialize` wants the instructions, and the lists may take longer.
            server.update(|status| status.listing = Some(Rc::new(listing.clone())));
            self.publisher.notify();
        }
        detach(subscribe(&connection, &Topic::ListChanges));
        let lists = timeout_at(deadline, first_lists(&connection)).await;
        let lists = lists.map_err(|_| diagnose::no_list(began.elapsed(), &connection.output()));
        for (kind, list) in (lists.flatten()).map_err(|why| self.explain(why, Some(&connection)))? {
            if let Some(list) = list {
                connection.list_changes().end_reading(kind, list.expires);
                listing.set(kind, list.items);
            } else {
                // The last known list is used until this one comes.
                last.iter()
                    .for_each(|last| listing.set(kind, last.items(kind).to_vec()));
                connection.list_changes().mark_stale(&[kind]);
            }
        }
        self.publisher.set_listing(listing).await;
        // A command may exit as soon as it has the lists.
        if start == Start::Live {
            self.publisher.save(&mut self.cache).await;
            // In a restart, the old server writes the same entry until this one takes over.
            self.cache.recheck();
        }
        replay(&connection, server.client_state());
        server.update(|status| {
            status.is_known = true;
            (status.last_failure)
                .take_if(|why| self.generation == 1 || why.retry == Retry::AfterLogin);
        });
        if !server.is_retired() {
            guard.disarm();
        }
        self.publisher.enter(State::Ready(Rc::clone(&connection)));
        Ok(connection)
    }

    async fn fill_secrets<'a>(
        &self,
        config: &'a config::Server,
        start: Start,
    ) -> Result<Cow<'a, config::Server>, Diagnosis> {
        let mut filling = std::pin::pin!(self.publisher.context.secrets.fill(config));
        if let Ok(outcome) = timeout(SECRET_WAIT, &mut filling).await {
            return outcome;
        }
        // A host that lists once would lack this server for its whole run.
        if start == Start::Cached && !self.hello.lists_once() {
            self.server.update(|status| status.is_known = true);
            self.publisher.notify();
        }
        if let Ok(outcome) = timeout(SLOW_START - SECRET_WAIT, &mut filling).await {
            return outcome;
        }
        self.note_failure(still_waiting(config));
        self.publisher.notify();
        filling.await
    }

    async fn connect(&self, server: &config::Server) -> Result<Rc<Connection>, Diagnosis> {
        let (started, era) = (RefCell::new(None), self.server.status().era);
        let explain = |why| self.explain(why, started.borrow().as_deref());
        let connector = Connector {
            context: &self.publisher.context,
            server,
            hello: &self.hello,
            on_step: &|step| {
                if let Step::Started(connection) = step {
                    started.replace(Some(connection));
                }
            },
            client: Client {
                listener: self.publisher.listener.clone(),
                state: Rc::clone(self.server.client_state()),
            },
            generation: self.generation,
        };
        let (mut connecting, began) = (std::pin::pin!(connector.connect(era)), Instant::now());
        if let Ok(outcome) = timeout(SLOW_START, &mut connecting).await {
            return outcome.map_err(explain);
        }
        let output = started.borrow().as_deref().map(Connection::output);
        let why = match output {
            None if server.share.is_some() => sharing::no_answer(),
            output => {
                diagnose::no_answer(began.elapsed(), &output.unwrap_or_default(), &server.launch)
            }
        };
        self.note_failure(why);
        self.publisher.notify();
        connecting.await.map_err(explain)
    }

    fn explain(&self, why: Diagnosis, connection: Option<&Connection>) -> Diagnosis {
        let ours = &self.publisher.context.environment;
        with_withheld_variables(why, &self.server.config(), connection, ours)
    }
}
