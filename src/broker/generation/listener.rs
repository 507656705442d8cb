//! Takes what a process sends and prints to its router.

use std::borrow::Cow;
use std::rc::Rc;

use super::Generation;
use crate::diagnose::Diagnosis;
use crate::downstream::{Connection, Delivery, Listener, Printed};
use crate::protocol::ids::{CallId, OutgoingId};
use crate::transport::Outbox;
use crate::wire::{Message, Placement};

impl Listener for Generation {
    fn on_reply(&self, call: CallId, outcome: Result<&Message<'_>, &Diagnosis>) {
        self.route(|router| router.on_reply(call, outcome));
    }

    fn on_request(&self, _: &Rc<Connection>, request: &Message<'_>) {
        self.route(|router| router.on_server_request(request));
    }

    fn on_notification(
        &self,
        _: &Rc<Connection>,
        message: &Message<'_>,
        placement: Placement,
    ) -> Delivery {
        let taken = self.route(|router| router.on_server_notification(message, placement));
        Delivery::accepted_if(taken.is_some())
    }

    fn on_printed(&self, printed: Printed, lines: &[Cow<'_, str>]) {
        self.router.borrow_mut().on_printed(printed, lines);
    }

    fn on_broken_reply(&self, id: OutgoingId, text: &str) {
        self.router.borrow_mut().on_broken_reply(CallId(id.0), text);
    }

    fn on_recovered(&self, placement: Placement) {
        self.router.borrow_mut().on_recovered(placement);
    }

    fn on_end(&self, _: &Rc<Connection>, _: &Diagnosis) {}

    fn on_change(&self, _: &str) {}

    fn outbox(&self) -> &Rc<Outbox> {
        &self.backlog
    }
}
