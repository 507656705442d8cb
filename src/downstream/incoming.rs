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
                if let Some(id) = empty_reply_to(line) {
                    self.fail(id, &self.malformed(line));
                }
            }
            Frame::TooLong(oversized) => self.refuse_oversized(oversized),
        }
        true
    }

    /// Returns `false` for what is to be taken as noise.
    #[inline]
    fn receive_message(self: &Rc<Self>, message: &Message<'_>, is_mixed: bool) -> bool {
        if is_mixed && self.echoes.borrow().has(message) {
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
                match is_well_formed(message) {
                    true => self.conclude(waiter, Ok(message)),
                    false => self.conclude(waiter, Err(&self.malformed(message.text))),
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

    fn malformed(&self, reply: &str) -> Diagnosis {
        let cause = "its reply is not valid MCP, so a host would reject it; the call may have run";
        Diagnosis::new(
            "invalid-reply",
            cause,
            "report it to the server's author, with `trunkline transcript export`",
        )
        .with_evidence([excerpt(reply, &self.context.redactor)])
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

/// A JavaScript handler that returns nothing gives a reply with neither result nor error.
fn empty_reply_to(line: &str) -> Option<u64> {
    let value = Json::parse(line).filter(|value| value.is_object())?;
    let is_envelope = |(key, _): (Json<'_>, Json<'_>)| key.is("jsonrpc") || key.is("id");
    (value.get("jsonrpc")?.is("2.0") && value.members().all(is_envelope))
        .then(|| own_id(value.get("id")?))?
}

#[inline]
fn is_well_formed(reply: &Message<'_>) -> bool {
    let is_error = |error: Json<'_>| {
        error.get("code").and_then(Json::as_i64).is_some()
            && error.get("message").is_some_and(Json::is_string)
    };
    !reply.repeats_a_field
        && (reply.result.is_some_and(Json::is_object) || reply.error.is_some_and(is_error))
}
