//! Everything that comes from a server: messages, noise, stderr, and its end.

use std::cell::RefCell;
use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{Notify, mpsc};
use tokio::task::{spawn_local, yield_now};
use tokio::time::{sleep, timeout};

use super::chatter::{Chatter, excerpt};
use super::connection::Waiter;
use super::{Connection, Reply};
use crate::diagnose::{self, Diagnosis};
use crate::protocol::{code, compose};
use crate::transcript::{Direction, Event, Note};
use crate::transport::{Ending, LinkEvent, Reader, read_into};
use crate::wire::{Frame, Json, Message, Oversized, Placing};

/// Servers are not read while the host has this much to catch up on.
const HOST_BACKLOG_BYTES: usize = 4 * 1024 * 1024;
/// After this much from one server, the others get a turn.
const TURN_BYTES: usize = 128 * 1024;
/// How long the output of a dead server is still read: a grandchild may hold the pipe open.
const DRAIN: Duration = Duration::from_millis(50);
/// How long after its output closes a server's exit status is waited for.
const EXIT_WAIT: Duration = Duration::from_millis(300);
const CATCH_UP: Duration = Duration::from_secs(1);

impl Connection {
    pub(super) fn attend(self: &Rc<Self>, reader: Reader, events: mpsc::Receiver<LinkEvent>) {
        let (this, running) = (Rc::clone(self), self.context.running.subscribe());
        let exited = Rc::new(Notify::new());
        let mut reading = spawn_local(Rc::clone(self).read(reader, Rc::clone(&exited)));
        let mut watching = spawn_local(Rc::clone(self).watch(events, exited));
        spawn_local(async move {
            let output_closed = async {
                tokio::select! {
                    biased;
                    _ = &mut reading => {}
                    () = this.outbox.finished() => {}
                }
                sleep(EXIT_WAIT).await;
            };
            tokio::select! {
                biased;
                _ = this.ended() => {}
                () = output_closed => this.end_with(this.exit_diagnosis(None)),
            }
            this.fail_everything(&this.ended().await);
            let _ = (&mut watching).await;
            reading.abort();
            this.catch_up();
            this.is_gone.send_replace(true);
            drop(running);
        });
    }

    async fn read(self: Rc<Self>, mut reader: Reader, exited: Rc<Notify>) {
        let mut host = self.listener.as_ref().map(|listener| listener.outbox());
        let mut this_turn = 0;
        loop {
            if let Some(outbox) = host.filter(|outbox| outbox.queued_bytes() > HOST_BACKLOG_BYTES) {
                tokio::select! {
                    biased;
                    () = exited.notified() => host = None,
                    () = outbox.below(HOST_BACKLOG_BYTES) => {}
                }
            }
            let count = read_into(&mut reader, &self.framer, |framer| &mut framer.buffer).await;
            if count == 0 {
                break;
            }
            self.framer
                .borrow_mut()
                .drain(&mut |frame: Frame<'_>| self.receive(frame));
            this_turn = if count > 4096 { this_turn + count } else { 0 };
            if this_turn >= TURN_BYTES {
                this_turn = 0;
                yield_now().await;
            }
        }
        self.end_output();
    }

    fn end_output(self: &Rc<Self>) {
        self.framer
            .borrow_mut()
            .end(&mut |frame: Frame<'_>| self.receive(frame));
        self.output_ended.notify_one();
    }

    /// Runs until nothing of the server is left.
    async fn watch(self: Rc<Self>, mut events: mpsc::Receiver<LinkEvent>, exited: Rc<Notify>) {
        while let Some(event) = events.recv().await {
            match event {
                LinkEvent::Stderr(lines) => {
                    for line in lines {
                        self.context.recorder.stderr(self.peer, &line);
                        self.relay(&self.stderr, line);
                    }
                    yield_now().await;
                }
                LinkEvent::Failed { id, why } => self.fail(id, &why),
                LinkEvent::Ended(ending) => {
                    exited.notify_one();
                    if timeout(DRAIN, self.output_ended.notified()).await.is_err() {
                        self.end_output();
                    }
                    self.note_ending(ending);
                }
            }
        }
    }

    fn note_ending(&self, ending: Ending) {
        self.catch_up();
        let (status, why) = match ending {
            Ending::Exited(status) => (Some(status), self.exit_diagnosis(Some(status))),
            Ending::Lost(why) => (None, why),
        };
        let exit = Event::Exit {
            code: status.and_then(|status| status.code()),
            signal: status.and_then(crate::transport::signal_of),
            expected: !self.is_open(),
        };
        self.context.recorder.event(self.peer, exit);
        self.end_with(why);
    }

    fn exit_diagnosis(&self, status: Option<ExitStatus>) -> Diagnosis {
        diagnose::exited(status, self.greeting.get().is_some(), &self.output())
    }

    fn fail_everything(self: &Rc<Self>, why: &Diagnosis) {
        let mut open: Vec<u64> = self.pending.borrow().keys().copied().collect();
        open.sort_unstable();
        open.into_iter().for_each(|id| self.fail(id, why));
        self.subscriptions.take();
        if let Some(listener) = &self.listener {
            listener.ended(self, why);
        }
    }

    fn fail(&self, id: u64, why: &Diagnosis) {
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
    fn receive(self: &Rc<Self>, frame: Frame<'_>) -> bool {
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

    fn relay(self: &Rc<Self>, chatter: &RefCell<Chatter>, line: String) {
        if chatter.borrow_mut().relay(&self.id, line) {
            let this = Rc::clone(self);
            spawn_local(async move {
                sleep(CATCH_UP).await;
                this.catch_up();
            });
        }
    }

    fn catch_up(&self) {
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

#[inline]
fn is_well_formed(reply: &Message<'_>) -> bool {
    let is_error = |error: Json<'_>| {
        error.get("code").and_then(Json::as_i64).is_some()
            && error.get("message").is_some_and(Json::is_string)
    };
    !reply.repeats_a_field
        && (reply.result.is_some_and(Json::is_object) || reply.error.is_some_and(is_error))
}
