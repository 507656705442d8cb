//! Keeps what the gateway knows of a server current: its lists, its pins and its state.

use std::rc::Rc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::{Instant, sleep_until, timeout};

use super::cached_state::CachedState;
use super::server::{Server, State};
use crate::catalog::{Kind, Listing, Pins};
use crate::diagnose::Diagnosis;
use crate::downstream::connection::lists::read_list;
use crate::downstream::{Connection, Context, Listener};

const RELIST_TIMEOUT: Duration = Duration::from_secs(30);
/// Bounds what a storm of list changes costs.
const RELIST_GAP: Duration = Duration::from_millis(100);

/// Writes to a `Server`, and tells the listener.
pub struct Publisher {
    pub server: Rc<Server>,
    pub context: Context,
    pub listener: Option<Rc<dyn Listener>>,
}

impl Publisher {
    pub fn notify(&self) {
        if let Some(listener) = &self.listener {
            listener.on_change(&self.server.config().id);
        }
    }

    pub fn enter(&self, state: State) {
        self.server.set_state(state);
        self.notify();
    }

    pub fn report_failure(&self, why: Diagnosis) {
        self.context.report(&self.server.config().id, &why);
        self.server.update(|status| status.last_failure = Some(why));
    }

    /// A listing becomes visible only together with the pins that it is checked against.
    pub async fn set_listing(&self, listing: Listing) {
        if self.server.status().pins.is_none() {
            self.load_pins(&listing).await;
        }
        if self.server.status().listing.as_deref() != Some(&listing) {
            prepare(&self.context, &listing, self.server.config().exposure.pin).await;
            self.server
                .update(|status| status.listing = Some(Rc::new(listing)));
        }
    }

    pub async fn reload_pins(&self) {
        let listing = self.server.status().listing.clone();
        if let Some(listing) = listing {
            self.load_pins(&listing).await;
            self.notify();
        }
    }

    /// Reads each list again when it changes, and caches the result. One that is never answered
    /// holds up no other.
    pub async fn follow_lists(&self, connection: &Rc<Connection>, cache: &mut CachedState) -> ! {
        let changes = connection.list_changes();
        let read = async |kind: Kind, not_before: Instant| {
            sleep_until(not_before).await;
            (
                kind,
                timeout(RELIST_TIMEOUT, read_list(connection, kind)).await,
            )
        };
        let (mut reading, mut not_before) = (FuturesUnordered::new(), Instant::now());
        self.save(cache).await;
        loop {
            let (kind, outcome) = tokio::select! {
                biased;
                Some(finished) = reading.next() => finished,
                stale = changes.begin_reading() => {
                    reading.extend(stale.into_iter().map(|kind| read(kind, not_before)));
                    continue;
                }
            };
            let mut expires = None;
            match outcome {
                Ok(Ok(list)) => {
                    let mut listing = self.listing().unwrap_or_default();
                    listing.set(kind, list.items);
                    self.set_listing(listing).await;
                    expires = list.expires;
                }
                Ok(Err(why)) if connection.is_open() => self.report_failure(why),
                Ok(Err(_)) => {}
                Err(_) => {
                    let (id, method) = (connection.server_id(), kind.method());
                    tracing::warn!("{id}: no answer to {method}; its last list stays");
                }
            }
            changes.end_reading(kind, expires);
            not_before = Instant::now() + RELIST_GAP;
            self.notify();
            self.save(cache).await;
        }
    }

    fn listing(&self) -> Option<Listing> {
        self.server.status().listing.as_deref().cloned()
    }

    pub async fn save(&self, cache: &mut CachedState) {
        let (listing, era) = (self.listing(), self.server.status().era);
        let (config, was_left_out) = (self.server.config(), cache.is_left_out());
        cache.save(&self.context, listing, era).await;
        if config.lazy && cache.is_left_out() && !was_left_out {
            let why = Diagnosis::new(
                "not-cached",
                "its lists hold what looks like a secret, so they are not cached, and it starts with each gateway though it is lazy",
                "if the secret is yours, put it in the entry's \"env\"; `trunkline list` shows the lists",
            );
            self.context.warn(&config.id, &why);
        }
    }

    async fn load_pins(&self, listing: &Listing) {
        let config = self.server.config();
        if config.exposure.pin {
            let listing = listing.clone();
            let loading = self.context.on_disk(move |dirs, redactor| {
                Pins::load_or_record(dirs, &config, &listing, redactor)
            });
            match loading.await {
                Ok(pins) => self
                    .server
                    .update(|status| status.pins = Some(Rc::new(pins))),
                Err(why) => self.report_failure(why),
            }
        }
    }
}

/// Checks a large listing on another thread, before a catalog needs that.
pub async fn prepare(context: &Context, listing: &Listing, is_pinned: bool) {
    if listing.is_large() {
        let copy = listing.clone();
        context.on_disk(move |_, _| copy.prepare(is_pinned)).await;
    }
}
