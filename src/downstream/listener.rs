//! How a server's messages and changes reach whoever routes them.

use std::borrow::Cow;
use std::rc::{Rc, Weak};

use super::Connection;
use crate::diagnose::Diagnosis;
use crate::protocol::ids::{CallId, OutgoingId};
use crate::transport::Outbox;
use crate::wire::{Message, Placement};

/// Only background tasks hold one. A `Connection` or `Server` does not, so no method that the
/// listener calls on them can call it back.
pub trait Listener {
    fn on_reply(&self, call: CallId, outcome: Result<&Message<'_>, &Diagnosis>);
    fn on_request(&self, from: &Rc<Connection>, request: &Message<'_>);
    fn on_notification(
        &self,
        from: &Rc<Connection>,
        message: &Message<'_>,
        placement: Placement,
    ) -> Delivery;
    /// Lines beside the server's messages, which have already been logged and recorded.
    fn on_printed(&self, _: Printed, _: &[Cow<'_, str>]) {}
    /// Comes before its text does as noise.
    fn on_broken_reply(&self, _: OutgoingId, _text: &str) {}
    /// A message was not alone on one line.
    fn on_recovered(&self, _: Placement) {}
    /// No more messages will come on this connection.
    fn on_end(&self, from: &Rc<Connection>, why: &Diagnosis);
    /// The server's state, listing or pins are new.
    fn on_change(&self, server_id: &str);
    /// The queue whose backlog pauses the reading of servers.
    fn outbox(&self) -> &Rc<Outbox>;
}

#[derive(Clone, Copy)]
pub enum Printed {
    Stderr,
    Noise,
}

/// A listener that can be passed on, but called only inside this module.
#[derive(Clone)]
pub struct ListenerRef(Weak<dyn Listener>);

impl ListenerRef {
    pub fn new(listener: Weak<dyn Listener>) -> Self {
        Self(listener)
    }

    pub(super) fn upgrade(&self) -> Option<Rc<dyn Listener>> {
        self.0.upgrade()
    }
}

/// What became of a message. An unexpected one that shared its line with other text is noise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Delivery {
    Accepted,
    #[default]
    Unexpected,
}

impl Delivery {
    pub fn accepted_if(is_expected: bool) -> Self {
        if is_expected {
            Self::Accepted
        } else {
            Self::Unexpected
        }
    }
}
