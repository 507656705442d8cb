//! What a running server needs: fresh lists, pins and cache, and a stop once it is idle.

use super::Connection;
use super::lists::List;
use super::supervise::{HEALTHY_AFTER, Supervisor, until};
use crate::catalog::{Kind, Listing, Pins};
use crate::diagnose::Diagnosis;
use crate::files::off_thread_in_turn;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use std::rc::Rc;
use std::time::Duration;
use tokio::time::{Instant, sleep, sleep_until, timeout};

/// How long a lazy server runs that was started only to learn its lists.
const UNUSED_LAZY_LIFE: Duration = Duration::from_secs(2);
const RELIST_TIMEOUT: Duration = Duration::from_secs(30);
/// Bounds what a storm of list changes costs.
const RELIST_GAP: Duration = Duration::from_millis(100);

impl Supervisor {
    /// Returns why the connection ended, or `None` when the server has been idle long enough.
    pub(super) async fn attend(&mut self, connection: &Rc<Connection>) -> Option<Diagnosis> {
        let began = Instant::now();
        let server = Rc::clone(&self.server);
        let mut relisted = began;
        let upkeep = async {
            self.memorise().await;
            loop {
                let idle_limit = self.idle_limit();
                let idle_since = server.last_used.get().map_or(began, |used| used.max(began));
                let is_busy =
                    server.uses() + server.tasks.get() > 0 || !server.topics.borrow().is_empty();
                let deadline = idle_limit.map(|limit| {
                    if is_busy {
                        Instant::now() + limit
                    } else {
                        idle_since + limit
                    }
                });
                if !is_busy && deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                    return;
                }
                tokio::select! {
                    biased;
                    () = server.nudge.notified() => self.refresh_pins().await,
                    () = until(deadline.map(|deadline| deadline + Duration::from_millis(1))) => {}
                    () = connection.lists_changed.notified() => {
                        sleep_until(relisted).await;
                        self.relist(connection).await;
                        relisted = Instant::now() + RELIST_GAP;
                    }
                }
            }
        };
        let why = tokio::select! {
            biased;
            why = connection.ended() => Some(why),
            () = upkeep => None,
        };
        server.is_relisting.set(false);
        server.is_wanted.set(false);
        if why.is_none() || began.elapsed() >= HEALTHY_AFTER {
            self.failures_in_a_row = 0;
        }
        why
    }

    fn idle_limit(&self) -> Option<Duration> {
        let config = self.server.config();
        let is_unused = config.lazy && self.server.last_used.get().is_none();
        is_unused
            .then_some(UNUSED_LAZY_LIFE)
            .into_iter()
            .chain(config.idle_stop)
            .min()
    }

    async fn relist(&mut self, connection: &Rc<Connection>) {
        let stale = connection.take_stale(|_| true);
        self.server.is_relisting.set(true);
        let read = async |kind: Kind, pause: Duration| {
            sleep(pause).await;
            (kind, timeout(RELIST_TIMEOUT, connection.list(kind)).await)
        };
        let mut is_reading_tools = stale.contains(&Kind::Tools);
        let mut lists: FuturesUnordered<_> = stale
            .into_iter()
            .map(|kind| read(kind, Duration::ZERO))
            .collect();
        while !lists.is_empty() {
            // A list that is never answered must not hold up a change in the tools.
            if !is_reading_tools && !connection.take_stale(|kind| kind == Kind::Tools).is_empty() {
                lists.push(read(Kind::Tools, RELIST_GAP));
                is_reading_tools = true;
            }
            let (kind, outcome) = tokio::select! {
                biased;
                Some(finished) = lists.next() => finished,
                () = connection.lists_changed.notified() => continue,
            };
            is_reading_tools &= kind != Kind::Tools;
            match outcome {
                Ok(Ok(list)) => {
                    let mut listing = self
                        .server
                        .listing()
                        .as_deref()
                        .cloned()
                        .unwrap_or_default();
                    self.take_list(kind, list, &mut listing);
                    self.publish(listing).await;
                    self.owner.changed(&self.server);
                }
                Ok(Err(why)) if connection.is_open() => self.note_failure(why),
                Ok(Err(_)) => {}
                Err(_) => tracing::warn!(
                    "{}: no answer to {}; its last list stays",
                    self.id,
                    kind.method()
                ),
            }
        }
        if !connection.subscriptions.borrow().stale.is_empty() {
            connection.lists_changed.notify_one();
        }
        self.server.is_relisting.set(false);
        self.owner.changed(&self.server);
        self.memorise().await;
    }

    pub(super) fn take_list(&self, kind: Kind, list: List, listing: &mut Listing) {
        let mut expiries = self.server.expiries.borrow_mut();
        expiries.retain(|(other, _)| *other != kind);
        expiries.extend(list.expires.map(|expires| (kind, expires)));
        listing.set(kind, list.items);
    }

    /// A listing becomes visible only together with the pins that it is checked against.
    pub(super) async fn publish(&self, listing: Listing) {
        if self.server.pins().is_none() {
            self.load_pins(&listing).await;
        }
        if self.server.listing().as_deref() != Some(&listing) {
            self.server.listing.replace(Some(Rc::new(listing)));
        }
    }

    async fn load_pins(&self, listing: &Listing) {
        let (config, dirs) = (self.server.config(), self.context.dirs.clone());
        if config.exposure.pin {
            let (listing, redactor) = (listing.clone(), self.context.redactor.clone());
            match off_thread_in_turn(move || {
                Pins::load_or_record(&dirs, &config, &listing, &redactor)
            })
            .await
            {
                Ok(pins) => drop(self.server.pins.replace(Some(Rc::new(pins)))),
                Err(why) => self.note_failure(why),
            }
        }
    }

    pub(super) async fn refresh_pins(&self) {
        let has_listed = self.server.connection().is_some() || self.memory.cached.listing.is_some();
        if self.server.pins_are_stale.take()
            && has_listed
            && let Some(listing) = self.server.listing()
        {
            self.load_pins(&listing).await;
            self.owner.changed(&self.server);
        }
    }

    async fn memorise(&mut self) {
        let (listing, era) = (
            self.server.listing().as_deref().cloned(),
            self.server.era.get(),
        );
        self.memory
            .update(|cached| (cached.listing, cached.era, cached.failed) = (listing, era, false))
            .await;
    }
}
