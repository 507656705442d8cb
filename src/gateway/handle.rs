//! The way into the gateway for tasks and timers: each borrows it for one step.

use std::cell::{Ref, RefCell};
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::Notify;

use super::host::Host;
use super::{Gateway, Snapshot};
use crate::catalog::Catalog;
use crate::config::Config;
use crate::diagnose::Diagnosis;
use crate::downstream::{Connection, Context, Listener, Owner, Server, Start, Task};
use crate::transport::{Outbox, Writer};
use crate::wire::Message;

pub struct Handle {
    gateway: RefCell<Gateway>,
    pub(super) outbox: Rc<Outbox>,
    /// Told when the last request is answered, once the host's input has ended.
    pub(super) answered_all: Notify,
}

impl Handle {
    pub(super) fn new(writer: Writer, config: Config, context: &Context, start: Start) -> Rc<Self> {
        let outbox = Outbox::start(writer);
        Rc::new_cyclic(|handle| Self {
            gateway: RefCell::new(Gateway {
                handle: handle.clone(),
                context: context.clone(),
                config_problems: config
                    .problems
                    .iter()
                    .cloned()
                    .map(Diagnosis::from)
                    .collect(),
                config,
                start,
                offer: None,
                startup: Default::default(),
                host: Host::new(Rc::clone(&outbox), context.recorder.clone()),
                catalog: Catalog::new(),
                roster: Default::default(),
                requests: Default::default(),
                waiting: Default::default(),
                calls: Default::default(),
                questions: Default::default(),
                parking: Default::default(),
                roots: Default::default(),
                subscriptions: Default::default(),
                tasks: Default::default(),
                presence: Default::default(),
            }),
            outbox,
            answered_all: Notify::new(),
        })
    }

    pub fn catalog(&self) -> Ref<'_, Catalog> {
        Ref::map(self.gateway.borrow(), |gateway| &gateway.catalog)
    }

    pub fn snapshot(&self) -> Snapshot {
        self.gateway.borrow().full_snapshot()
    }

    #[inline]
    pub(super) fn step<T>(&self, step: impl FnOnce(&mut Gateway) -> T) -> T {
        step(&mut self.gateway.borrow_mut())
    }
}

impl Gateway {
    /// Takes a step once `work` is done, unless the returned task has been dropped by then.
    pub(super) fn when<T>(
        &self,
        work: impl Future<Output = T> + 'static,
        step: impl FnOnce(&mut Self, T) + 'static,
    ) -> Task {
        let handle = self.handle.clone();
        Task::spawn(async move {
            let outcome = work.await;
            if let Some(handle) = handle.upgrade() {
                handle.step(|gateway| step(gateway, outcome));
            }
        })
    }

    pub(super) fn after(&self, delay: Duration, step: impl FnOnce(&mut Self) + 'static) -> Task {
        self.when(tokio::time::sleep(delay), |gateway, ()| step(gateway))
    }
}

impl Listener for Handle {
    fn answered(&self, call: u64, outcome: Result<&Message<'_>, &Diagnosis>) {
        self.step(|gateway| gateway.answered(call, outcome));
    }

    fn asked(&self, from: &Rc<Connection>, request: &Message<'_>) {
        self.step(|gateway| gateway.asked(from, request));
    }

    fn notified(&self, from: &Rc<Connection>, notification: &Message<'_>, is_mixed: bool) -> bool {
        self.step(|gateway| gateway.notified(from, notification, is_mixed))
    }

    fn ended(&self, from: &Rc<Connection>, why: &Diagnosis) {
        self.step(|gateway| gateway.connection_ended(from, why));
    }

    fn outbox(&self) -> &Rc<Outbox> {
        &self.outbox
    }
}

impl Owner for Handle {
    fn changed(&self, server: &Rc<Server>) {
        self.step(|gateway| gateway.server_changed(server));
    }
}
