//! Requests of our own to a server.

use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use tokio::sync::oneshot;

use super::Connection;
use super::connection::Waiter;
use crate::diagnose::{self, Diagnosis};
use crate::protocol::{compose, translate};
use crate::wire::{Json, Message, Splice, compact};

/// The JSON text of a reply's `result` or `error`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    Result(String),
    Error(String),
}

impl Reply {
    pub(super) fn of(message: &Message<'_>) -> Self {
        match message.error {
            Some(error) => Self::Error(error.to_string()),
            None => Self::Result(message.result.unwrap_or(Json::EMPTY_OBJECT).to_string()),
        }
    }

    /// The result, taking an error as the server's refusal of `method`.
    pub fn into_result(self, method: &str) -> Result<String, Diagnosis> {
        match self {
            Self::Result(result) => Ok(result),
            Self::Error(error) => Err(diagnose::refused(method, &error)),
        }
    }
}

/// A request that has been sent. Dropping it before the reply cancels it.
pub struct Request {
    connection: Rc<Connection>,
    pub(super) id: u64,
    /// The handshake must not be cancelled.
    may_cancel: bool,
    reply: oneshot::Receiver<Result<Reply, Diagnosis>>,
}

impl Connection {
    /// Sends at once, adding the protocol fields that a modern server needs.
    pub fn request(self: &Rc<Self>, method: &str, params: &str) -> Request {
        let (asker, reply) = oneshot::channel();
        let mut request = Request {
            connection: Rc::clone(self),
            id: 0,
            may_cancel: self.greeting.get().is_some(),
            reply,
        };
        match self.admit(Waiter::Own(asker)) {
            Ok(id) => request.id = id,
            Err(why) => {
                let (asker, reply) = oneshot::channel();
                let _ = asker.send(Err(why));
                request.reply = reply;
                return request;
            }
        }
        let line = compose::request(request.id, method, compact(params));
        let mut edits = Splice::new(&line);
        if let Some(fields) = self.protocol_fields.get()
            && let Ok(message) = Message::parse(&line)
        {
            translate::strip_hop_meta(&message, &mut edits);
            translate::add_meta(&message, fields, &mut edits);
        }
        self.write(&edits, None);
        request
    }
}

impl Future for Request {
    type Output = Result<Reply, Diagnosis>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.reply).poll(context).map(|outcome| {
            outcome.unwrap_or_else(|_| {
                Err(Diagnosis::new(
                    "cancelled",
                    "it cancelled the request",
                    "try again",
                ))
            })
        })
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        if self.may_cancel {
            self.connection.cancel(self.id, "no longer needed");
        }
    }
}
