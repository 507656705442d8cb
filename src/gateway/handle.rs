//! The way into the gateway for background tasks: each borrows it for one step.

use std::cell::{OnceCell, Ref, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::{Rc, Weak};

use tokio_util::sync::CancellationToken;

use super::events::{Event, Scheduler};
use super::guards::Prompt;
use super::{Gateway, Snapshot};
use crate::catalog::Catalog;
use crate::config::Config;
use crate::diagnose::{Diagnosis, panicked};
use crate::downstream::{Connection, Context, Delivery, Listener, ListenerRef, Start};
use crate::protocol::ids::CallId;
use crate::transport::{Outbox, Writer};
use crate::wire::{Message, Placement};

/// The gateway has no reference to this, only a `Scheduler` and a `ListenerRef`, neither of which
/// lets it call back.
pub struct Handle {
    gateway: RefCell<Gateway>,
    outbox: Rc<Outbox>,
    panic: OnceCell<Diagnosis>,
    has_panicked: CancellationToken,
}

impl Handle {
    pub(super) fn new(writer: Writer, config: Config, context: &Context, start: Start) -> Rc<Self> {
        let outbox = Outbox::start(writer);
        Rc::new_cyclic(|handle: &Weak<Self>| {
            let (listener, handle) = (ListenerRef::new(handle.clone()), handle.clone());
            let scheduler = Scheduler::new(move |event| {
                if let Some(handle) = handle.upgrade() {
                    handle.on_event(event);
                }
            });
            Self {
                gateway: RefCell::new(Gateway::new(
                    &outbox,
                    config,
                    context,
                    start,
                    (scheduler, listener),
                )),
                outbox,
                panic: OnceCell::new(),
                has_panicked: CancellationToken::new(),
            }
        })
    }

    pub fn catalog(&self) -> Ref<'_, Catalog> {
        Ref::map(self.gateway.borrow(), |gateway| &gateway.catalog)
    }

    pub fn connection(&self, server_id: &str) -> Option<Rc<Connection>> {
        let gateway = self.gateway.borrow();
        let mut all = gateway.servers.connections();
        all.find(|connection| connection.server_id() == server_id)
    }

    pub(super) fn context(&self) -> Context {
        self.gateway.borrow().context.clone()
    }

    pub fn snapshot(&self) -> Snapshot {
        self.gateway.borrow().snapshot_with_statistics()
    }

    /// For a command, which has no host to put the questions of `confirm`.
    pub fn confirm_with(&self, prompt: Prompt) {
        self.step(|gateway| gateway.confirmations.use_prompt(prompt));
    }

    /// A panic may leave the tables half changed, so it stops the gateway.
    #[inline]
    pub(super) fn step<T: Default>(&self, step: impl FnOnce(&mut Gateway) -> T) -> T {
        let step = AssertUnwindSafe(|| step(&mut self.gateway.borrow_mut()));
        catch_unwind(step).unwrap_or_else(|payload| {
            self.note_panic(panicked(&*payload));
            T::default()
        })
    }

    pub(super) fn note_panic(&self, why: Diagnosis) {
        self.panic.get_or_init(|| why);
        self.has_panicked.cancel();
    }

    pub(super) async fn panicked(&self) -> Diagnosis {
        self.has_panicked.cancelled().await;
        self.panic.get().expect("set before the token").clone()
    }

    fn on_event(&self, event: Event) {
        match event {
            Event::Panicked(why) => self.note_panic(why),
            event => self.step(|gateway| gateway.on_event(event)),
        }
    }
}

impl Listener for Handle {
    fn on_reply(&self, call: CallId, outcome: Result<&Message<'_>, &Diagnosis>) {
        self.step(|gateway| gateway.on_reply(call, outcome));
    }

    fn on_request(&self, from: &Rc<Connection>, request: &Message<'_>) {
        self.step(|gateway| gateway.on_server_request(from, request));
    }

    fn on_notification(
        &self,
        from: &Rc<Connection>,
        message: &Message<'_>,
        placement: Placement,
    ) -> Delivery {
        self.step(|gateway| {
            gateway
                .on_server_notification(from, message, placement)
                .unwrap_or_default()
        })
    }

    fn on_end(&self, from: &Rc<Connection>, why: &Diagnosis) {
        self.step(|gateway| gateway.on_connection_end(from, why));
    }

    fn on_change(&self, server_id: &str) {
        self.step(|gateway| {
            gateway
                .servers
                .key(server_id)
                .map(|key| gateway.on_server_change(key))
        });
    }

    fn outbox(&self) -> &Rc<Outbox> {
        &self.outbox
    }
}
