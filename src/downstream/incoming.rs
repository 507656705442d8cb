//! Sorts what a server prints: replies, requests, notifications and noise.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use tokio::task::spawn_local;
use tokio::time::sleep;

use super::chatter::{Chatter, excerpt};
use super::connection::Waiter;
use super::{Connection, Reply};
use crate::diagnose::Diagnosis;
use crate::protocol::{code, compose};
use crate::transcript::{Direction, Note};
use crate::wire::{Frame, Json, Message, Oversized, Placing};

const CATCH_UP: Duration = Duration::from_secs(1);

impl Connection {
    pub(super) fn fail(&self, id: u64, why: &Diagnosis) {
        let waiter = self.pending.borrow_mut().remove(&id);
        if let Some(waiter) = waiter {
            self.conclude(waiter, Err(why));
        }
    }

    #[inline]
    fn conclude(&self, waiter: Waiter, outcome: Result<&Message<'_>, &Diagnosis>) {
        match (waiter, &self.listener) {
            (Waiter::Call(call), Some(listener)) => listener.answered(call, outcome),
            (Waiter::Call(_), None) => {}
            (Waiter::Own(asker), _) => {
                let _ = asker.send(outcome.map(Reply::of).map_err(Diagnosis::clone));
            }
        }
    }

    #[inline]
    pub(super) fn receive(self: &Rc<Self>, frame: Frame<'_>) -> bool {
        match frame {
            Frame::Message(message, placing) => {
                let taken = self.receive_message(message, placing == Placing::Mixed);
                if taken && placing != Placing::Line {
                    self.recovered.set(self.recovered.get() + 1);
                    self.saw_multi_line
                        .update(|seen| seen || placing == Placing::MultiLine);
                }
                return taken;
            }
            Frame::Noise(line) => {
                self.context.recorder.noise(self.peer, line);
                self.relay(&self.noise, line.to_owned());
            }
            Frame::TooLong(oversized) => self.refuse_oversized(oversized),
        }
        true
    }

    /// Returns `false` for what is to be taken as noise.
    #[inline]
    fn receive_message(self: &Rc<Self>, message: &Message<'_>, is_mixed: bool) -> bool {
        if is_mixed && (message.is_bare() || self.echoes.borrow().has(message)) {
            return false;
        }
        let record = |call: Option<u64>| {
            let note = Note { call, took: None };
            self.context
                .recorder
                .message(self.peer, Direction::In, message.text, note);
        };
        match (message.method, message.id) {
            (None, id) => {
                let id = id.and_then(own_id);
                let Some(waiter) = id.and_then(|id| self.pending.borrow_mut().remove(&id)) else {
                    // An error without an id is about something that we sent: worth showing.
                    let is_late = !is_mixed && message.id.is_some();
                    if is_late {
                        record(None);
                        self.record_drop("no request is waiting for this reply");
                    }
                    return is_late;
                };
                record(match waiter {
                    Waiter::Call(call) => Some(call),
                    Waiter::Own(_) => None,
                });
                match message.is_sound_reply() {
                    true => self.conclude(waiter, Ok(message)),
                    false => self.conclude(waiter, Err(&self.malformed(message))),
                }
            }
            (Some(_), Some(_)) if is_mixed => return false,
            (Some(_), Some(id)) => {
                record(None);
                self.receive_request(id, message);
            }
            (Some(_), None) if is_mixed => {
                if !self.receive_notification(message, true) {
                    return false;
                }
                record(None);
            }
            (Some(_), None) => {
                record(None);
                if !self.receive_notification(message, false) {
                    self.record_drop("nobody expects this notification");
                }
            }
        }
        true
    }

    fn receive_request(self: &Rc<Self>, id: Json<'_>, request: &Message<'_>) {
        match (&*request.method_name(), &self.listener) {
            ("ping", _) => self.send(&compose::result(id, "{}")),
            (_, Some(listener)) if self.is_open() => listener.asked(self, request),
            ("roots/list", _) => self.send(&compose::result(id, r#"{"roots":[]}"#)),
            ("elicitation/create", _) => self.send(&compose::result(id, r#"{"action":"cancel"}"#)),
            _ => {
                let why = "no host is connected that could answer";
                self.send(&compose::refusal(id, code::METHOD_NOT_FOUND, why));
            }
        }
    }

    fn receive_notification(self: &Rc<Self>, notification: &Message<'_>, is_mixed: bool) -> bool {
        self.is_open()
            && (self.note_for_subscriptions(notification)
                || (self.listener.as_ref())
                    .is_some_and(|listener| listener.notified(self, notification, is_mixed)))
    }

    fn refuse_oversized(&self, oversized: Oversized) {
        let cause = "it sent a message of more than 64 MiB, which was dropped";
        let why = Diagnosis::new("too-large", cause, "ask for less at a time");
        self.context.report(&self.id, &why);
        match oversized.id {
            Some(id) if oversized.is_reply => {
                let id = Json::parse(id.raw()).and_then(own_id);
                id.into_iter().for_each(|id| self.fail(id, &why));
            }
            Some(id) => {
                let why = "a message may be at most 64 MiB";
                self.send(&compose::refusal(id, code::INVALID_REQUEST, why));
            }
            None => {}
        }
    }

    fn malformed(&self, reply: &Message<'_>) -> Diagnosis {
        let cause = "its reply is not valid MCP, so a host would reject it; the call may have run";
        Diagnosis::new(
            "invalid-reply",
            cause,
            "report it to the server's author, with `trunkline transcript export`",
        )
        .with_evidence([excerpt(reply.text, &self.context.redactor)])
    }

    pub(super) fn relay(self: &Rc<Self>, chatter: &RefCell<Chatter>, line: String) {
        if chatter.borrow_mut().relay(&self.id, line) {
            let this = Rc::clone(self);
            spawn_local(async move {
                sleep(CATCH_UP).await;
                this.catch_up();
            });
        }
    }

    pub(super) fn catch_up(&self) {
        for chatter in [&self.noise, &self.stderr] {
            chatter
                .borrow_mut()
                .catch_up(&self.id, &self.context.redactor);
        }
    }
}

/// Servers that keep ids as strings send ours back in quotes.
#[inline]
pub(super) fn own_id(id: Json<'_>) -> Option<u64> {
    id.raw().trim_matches('"').parse().ok()
}
