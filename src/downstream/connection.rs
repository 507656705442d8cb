//! One generation of a server: its link, and the table of requests that it has yet to answer.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;
use tokio::sync::{Notify, oneshot, watch};

use super::chatter::{Chatter, excerpt};
use super::echoes::Echoes;
use super::subscriptions::Subscriptions;
use super::{Context, Greeting, Reply};
use crate::diagnose::{self, Diagnosis, Output};
use crate::protocol::{Era, compose};
use crate::transcript::{Direction, Note, Peer};
use crate::transport::{Link, Outbox};
use crate::wire::{Framer, Message, Splice};

/// A call is refused while more than this is waiting for the server to read it.
const MAX_QUEUED_BYTES: usize = 64 * 1024 * 1024;
/// Replies and notifications are dropped past this: the server has long stopped reading.
const MAX_QUEUED_BYTES_WITH_REPLIES: usize = MAX_QUEUED_BYTES + 16 * 1024 * 1024;
const NOISE_LINES_IN_STATUS: usize = 5;

/// Whoever routes a server's messages. Its methods are never called from inside a call that it
/// makes to the connection.
pub trait Listener {
    /// A forwarded call has left the table.
    fn answered(&self, call: u64, outcome: Result<&Message<'_>, &Diagnosis>);
    fn asked(&self, from: &Rc<Connection>, request: &Message<'_>);
    /// Returns whether it was expected. One from a mixed line must be dropped if it was not.
    fn notified(&self, from: &Rc<Connection>, notification: &Message<'_>, is_mixed: bool) -> bool;
    fn ended(&self, from: &Rc<Connection>, why: &Diagnosis);
    /// The queue whose backlog pauses the reading of this server.
    fn outbox(&self) -> &Rc<Outbox>;
}

pub(super) enum Waiter {
    Call(u64),
    Own(oneshot::Sender<Result<Reply, Diagnosis>>),
}

pub struct Connection {
    pub(super) id: String,
    pub(super) context: Context,
    pub(super) peer: Peer,
    pub(super) pid: Option<u32>,
    pub(super) listener: Option<Rc<dyn Listener>>,
    pub(super) outbox: Rc<Outbox>,
    pub(super) framer: Rc<RefCell<Framer>>,
    pub(super) pending: RefCell<HashMap<u64, Waiter>>,
    next_id: Cell<u64>,
    pub(super) server: OnceCell<std::rc::Weak<super::Server>>,
    pub(super) greeting: OnceCell<Greeting>,
    /// What our own requests carry in `_meta`, toward a modern server.
    pub(super) protocol_fields: OnceCell<String>,
    pub(super) subscriptions: RefCell<Subscriptions>,
    pub(super) lists_changed: Notify,
    pub(super) stderr: RefCell<Chatter>,
    pub(super) noise: RefCell<Chatter>,
    pub(super) echoes: RefCell<Echoes>,
    pub(super) recovered: Cell<u64>,
    pub(super) saw_multi_line: Cell<bool>,
    keep_alive: Cell<Option<oneshot::Sender<()>>>,
    /// Why no more replies will come.
    pub(super) end: OnceCell<Diagnosis>,
    pub(super) ending: Notify,
    pub(super) output_ended: Notify,
    pub(super) is_gone: watch::Sender<bool>,
}

impl Connection {
    pub(super) fn start(
        link: Link,
        id: &str,
        context: &Context,
        listener: Option<Rc<dyn Listener>>,
    ) -> Rc<Self> {
        let connection = Rc::new(Self {
            id: id.to_owned(),
            context: context.clone(),
            peer: context.recorder.peer(id),
            pid: link.pid,
            listener,
            outbox: Outbox::start(link.writer),
            framer: Rc::default(),
            pending: RefCell::default(),
            next_id: Cell::new(1),
            server: OnceCell::new(),
            greeting: OnceCell::new(),
            protocol_fields: OnceCell::new(),
            subscriptions: RefCell::default(),
            stderr: RefCell::default(),
            noise: RefCell::default(),
            echoes: RefCell::default(),
            recovered: Cell::new(0),
            saw_multi_line: Cell::new(false),
            keep_alive: Cell::new(Some(link.keep_alive)),
            end: OnceCell::new(),
            ending: Notify::new(),
            lists_changed: Notify::new(),
            output_ended: Notify::new(),
            is_gone: watch::Sender::new(false),
        });
        connection.attend(link.reader, link.events);
        connection
    }

    pub(super) fn replay(&self) -> Vec<String> {
        let Some(server) = self.server.get().and_then(std::rc::Weak::upgrade) else {
            return Vec::new();
        };
        let level = server
            .log_level()
            .filter(|_| self.greeting().declares(&["logging"]))
            .map(|level| {
                (
                    "logging/setLevel",
                    format!(r#"{{"level":"{}"}}"#, level.name()),
                )
            });
        let topics = server.topics.borrow();
        let uris = topics.iter().filter_map(|topic| match topic {
            super::Topic::Resource(uri) => Some((
                "resources/subscribe",
                format!(r#"{{"uri":{}}}"#, crate::wire::quote(uri)),
            )),
            _ => None,
        });
        level
            .into_iter()
            .chain(uris)
            .map(|(method, params)| {
                compose::request(self.next_id.replace(self.next_id.get() + 1), method, params)
            })
            .collect()
    }

    pub fn server_id(&self) -> &str {
        &self.id
    }

    pub fn pid(&self) -> Option<u32> {
        self.pid
    }

    #[inline]
    pub fn era(&self) -> Era {
        match self.protocol_fields.get() {
            Some(_) => Era::Modern,
            None => Era::Legacy,
        }
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.end.get().is_none()
    }

    #[cfg(test)]
    pub fn open_calls(&self) -> usize {
        self.pending
            .borrow()
            .values()
            .filter(|waiter| matches!(waiter, Waiter::Call(_)))
            .count()
    }

    /// What the server has printed beside its messages.
    pub fn output(&self) -> Output {
        let (redactor, noise) = (&self.context.redactor, self.noise.borrow());
        let unfinished = self.framer.try_borrow().map(|framer| framer.unfinished());
        Output {
            stderr: self.stderr.borrow().evidence(redactor),
            noise: noise.evidence(redactor),
            noise_lines: noise.line_count,
            recovered: self.recovered.get(),
            multi_line: self.saw_multi_line.get(),
            unfinished: excerpt(&unfinished.unwrap_or_default(), redactor),
        }
    }

    /// What is wrong with its stdout. The status asks often, so this masks only what it quotes.
    pub fn pollution(&self) -> Vec<Diagnosis> {
        let noise = self.noise.borrow();
        diagnose::pollution(&Output {
            noise: noise.latest(NOISE_LINES_IN_STATUS, &self.context.redactor),
            noise_lines: noise.line_count,
            recovered: self.recovered.get(),
            multi_line: self.saw_multi_line.get(),
            ..Output::default()
        })
    }

    /// Sends a host's request under an id of ours, which it returns.
    #[inline]
    pub fn forward(
        &self,
        call: u64,
        request: &Message<'_>,
        mut edits: Splice<'_>,
    ) -> Result<u64, Diagnosis> {
        let id = self.admit(Waiter::Call(call))?;
        if let Some(host_id) = request.id {
            edits.replace_with_number(host_id, id);
        }
        self.write(&edits, Some(call));
        Ok(id)
    }

    /// Takes a request out of the table and tells the server, unless it has been answered.
    pub fn cancel(&self, id: u64, reason: &str) {
        if self.pending.borrow_mut().remove(&id).is_some() {
            self.send(&compose::cancellation(id, reason));
        }
    }

    /// Sends a reply or notification.
    pub fn send(&self, line: &str) {
        if self.outbox.queued_bytes() <= MAX_QUEUED_BYTES_WITH_REPLIES {
            self.echoes.borrow_mut().expect(line);
            self.write(&Splice::new(line), None);
        } else {
            self.record_drop("the server is not reading its input");
        }
    }

    /// Begins to stop the server. Its open requests fail soon after.
    pub fn stop(&self) {
        let why = "it was stopped before it answered";
        self.end_with(Diagnosis::new(
            "stopped",
            why,
            "check whether the call took effect, then try again",
        ));
    }

    /// Stops the server and waits until it is gone.
    pub async fn close(&self) {
        self.stop();
        let _ = self.is_gone.subscribe().wait_for(|gone| *gone).await;
    }

    /// Waits until no more replies will come, and says why.
    pub async fn ended(&self) -> Diagnosis {
        loop {
            if let Some(why) = self.end.get() {
                return why.clone();
            }
            self.ending.notified().await;
        }
    }

    pub(super) fn end_with(&self, why: Diagnosis) {
        if self.end.set(why).is_ok() {
            self.outbox.close();
            self.keep_alive.take();
            self.ending.notify_waiters();
        }
    }

    #[inline]
    pub(super) fn admit(&self, waiter: Waiter) -> Result<u64, Diagnosis> {
        if let Some(why) = self.end.get() {
            return Err(why.clone());
        }
        if self.outbox.queued_bytes() > MAX_QUEUED_BYTES {
            return Err(Diagnosis::new(
                "not-reading",
                "it has stopped reading its input, and 64 MiB are waiting; this call was not sent",
                "the server is stuck or busy: wait, or restart it with `trunkline disable` and `enable`",
            ));
        }
        let id = self.next_id.replace(self.next_id.get() + 1);
        self.pending.borrow_mut().insert(id, waiter);
        Ok(id)
    }

    #[inline]
    pub(super) fn write(&self, line: &Splice<'_>, call: Option<u64>) {
        let note = Note { call, took: None };
        let recorder = &self.context.recorder;
        self.outbox.push(line, |text| {
            recorder.message(self.peer, Direction::Out, text, note)
        });
    }

    pub fn record_drop(&self, reason: &'static str) {
        let event = crate::transcript::Event::Dropped { reason };
        self.context.recorder.event(self.peer, event);
    }
}
