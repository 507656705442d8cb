//! What the tasks of one link share, and the way from the server's streams to the gateway.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use tokio::sync::{Semaphore, mpsc, watch};

use super::budget::{Budget, Held};
use super::endpoint::Endpoint;
use super::keeper::Replay;
use super::mirror::Mirrors;
use super::network::Failure;
use super::outgoing::Outgoing;
use super::session::Session;
use crate::diagnose::Diagnosis;
use crate::protocol::compose;
use crate::transport::LinkEvent;
use crate::wire::{Json, Message};

/// Each takes a connection unless the server speaks HTTP/2. Further requests wait their turn.
const MAX_OPEN_REQUESTS: usize = 128;
/// A server's requests beyond these, or with a longer id, are dropped.
const MAX_OPEN_QUESTIONS: usize = 4096;
const MAX_QUESTION_ID_BYTES: usize = 1024;

#[derive(Clone)]
pub enum Standing {
    /// Requests wait: a handshake is under way.
    Greeting,
    /// Requests still wait, but there is a session to end if we stop now.
    Greeted(Rc<Session>),
    Ready(Rc<Session>),
    Lost(Diagnosis),
}

pub struct Driver {
    pub endpoint: Endpoint,
    pub budget: Budget,
    pub standing: watch::Sender<Standing>,
    pub turns: Semaphore,
    pub replay: RefCell<Replay>,
    pub mirrors: RefCell<Mirrors>,
    /// The server's open requests by id, each with the session that may have its answer.
    questions: RefCell<HashMap<String, Rc<Session>>>,
    lines: mpsc::Sender<Held>,
    events: mpsc::Sender<LinkEvent>,
}

impl Driver {
    pub fn new(
        endpoint: Endpoint,
        lines: mpsc::Sender<Held>,
        events: mpsc::Sender<LinkEvent>,
    ) -> Self {
        Self {
            endpoint,
            budget: Budget::default(),
            standing: watch::Sender::new(Standing::Ready(Rc::default())),
            turns: Semaphore::new(MAX_OPEN_REQUESTS),
            replay: RefCell::default(),
            mirrors: RefCell::default(),
            questions: RefCell::default(),
            lines,
            events,
        }
    }

    /// The session to send on, once there is one.
    pub async fn session(&self) -> Result<Rc<Session>, Failure> {
        let mut changes = self.standing.subscribe();
        loop {
            match &*changes.borrow_and_update() {
                Standing::Ready(session) if !session.has_expired() => return Ok(session.clone()),
                Standing::Lost(why) => return Err(Failure::before_running(why.clone())),
                _ => {}
            }
            let _ = changes.changed().await;
        }
    }

    /// Resolves when the link cannot go on.
    pub async fn loss(&self) -> Diagnosis {
        let mut changes = self.standing.subscribe();
        loop {
            if let Standing::Lost(why) = &*changes.borrow_and_update() {
                return why.clone();
            }
            let _ = changes.changed().await;
        }
    }

    /// Takes in a message or a batch. The reply to the request `own` is returned, not passed on.
    pub async fn receive(
        &self,
        session: &Rc<Session>,
        held: Held,
        own: Option<u64>,
    ) -> Option<Held> {
        let is_batch = held.text.trim_ascii_start().starts_with('[');
        let Some(batch) = is_batch.then(|| Json::parse(&held.text)).flatten() else {
            return self.receive_one(session, held, own).await;
        };
        let mut own_reply = None;
        for item in batch.items() {
            let item = self.budget.uncounted(item.raw().to_owned());
            own_reply = own_reply.or(self.receive_one(session, item, own).await);
        }
        own_reply
    }

    async fn receive_one(
        &self,
        session: &Rc<Session>,
        held: Held,
        own: Option<u64>,
    ) -> Option<Held> {
        // The gateway deals with what is no message, as it does with a child's noise.
        let message = Message::parse(&held.text).ok();
        let reply = message.filter(|message| message.method.is_none());
        let unclaimed = match reply.and_then(|reply| reply.id?.as_u64()) {
            Some(id) if own == Some(id) => return Some(held),
            Some(id) => session.hand_over(id, held).err()?,
            None if message.is_none_or(|message| self.admit(session, &message)) => held,
            None => return None,
        };
        self.pass_on(unclaimed).await;
        None
    }

    /// Keeps track of the server's own requests.
    fn admit(&self, session: &Rc<Session>, message: &Message) -> bool {
        let mut questions = self.questions.borrow_mut();
        let Some(id) = message.method.and(message.id) else {
            if message.method_name() == "notifications/cancelled" {
                let id = message.param("requestId");
                questions.remove(id.map_or("", Json::raw));
            }
            return true;
        };
        let has_room =
            questions.len() < MAX_OPEN_QUESTIONS && id.raw().len() <= MAX_QUESTION_ID_BYTES;
        let is_admitted = has_room && !session.has_expired();
        if is_admitted {
            questions.insert(id.raw().to_owned(), Rc::clone(session));
        }
        is_admitted
    }

    /// The session that asked what `reply` answers.
    pub fn asker(&self, reply: &Outgoing) -> Option<Rc<Session>> {
        let id = reply.message()?.id?;
        self.questions.borrow_mut().remove(id.raw())
    }

    /// A new session numbers its requests from the start again. A late answer to an old question,
    /// such as the user's consent, must not be taken for the answer to a new one.
    pub async fn withdraw_questions(&self) {
        for id in self.questions.take().into_keys() {
            let withdrawal = compose::cancellation(id, "the session has ended");
            self.pass_on(self.budget.uncounted(withdrawal)).await;
        }
    }

    /// For when the server may have announced changes that we did not hear.
    pub async fn announce_changes(&self) {
        for kind in ["tools", "prompts", "resources"] {
            let line = compose::notification(&format!("notifications/{kind}/list_changed"), "{}");
            self.pass_on(self.budget.uncounted(line)).await;
        }
    }

    /// Waits while the gateway is not reading, which in turn stops us reading the server.
    pub async fn pass_on(&self, message: Held) {
        let _ = self.lines.send(message).await;
    }

    pub async fn conclude(&self, request: &Outgoing, outcome: Result<Held, Failure>) {
        let why = match outcome {
            Ok(reply) => return self.pass_on(reply).await,
            Err(failure) if request.is_harmless() => failure.why,
            Err(failure) => failure.with_fate(),
        };
        if let Some(id) = request.id {
            let _ = self
                .events
                .send(LinkEvent::Failed {
                    id: crate::protocol::ids::OutgoingId(id),
                    why,
                })
                .await;
        }
    }
}
