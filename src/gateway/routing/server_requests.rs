//! Servers' requests to a legacy host: sampling, elicitation and roots.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

use foldhash::HashMap;

use super::calls::Call;
use crate::downstream::{Connection, Delivery};
use crate::gateway::session::Session;
use crate::protocol::ids::{CallId, ConnectionId, OutgoingId, RequestKey, ServerRequestId};
use crate::protocol::{OpenRequests, code, meta, translate};
use crate::wire::{Id, Json, Message, Splice};

/// The code and message of the error that a server's request gets.
pub type Refusal = (i64, String);

pub struct ServerRequest {
    pub from: Rc<Connection>,
    /// The server's own id, or its key in `inputRequests`.
    pub id: Id,
    pub origin: Origin,
    pub belongs_to: Option<RequestKey>,
    /// The calls that may be waiting for the answer. A legacy request names none, so it may block
    /// any that was sent before it came, and none that is sent later.
    pub blocks: RangeInclusive<OutgoingId>,
}

pub enum Origin {
    /// Toward the host, its progress token is our id: two servers may use the same.
    Relayed { progress_token: Option<Id> },
    /// One entry of a modern server's `inputRequests`.
    InputRequired(CallId),
}

#[derive(Default)]
pub struct ServerRequests {
    open: BTreeMap<ServerRequestId, ServerRequest>,
    by_connection: HashMap<ConnectionId, OpenRequests<ServerRequestId>>,
}

impl ServerRequests {
    /// Passes a legacy server's request on under an id of ours, with any edits that `edit` makes.
    pub fn relay<'a>(
        &mut self,
        from: &Rc<Connection>,
        id: Json<'a>,
        request: &Message<'a>,
        edit: impl FnOnce(&mut Splice<'a>),
        session: &mut Session,
    ) -> Result<(), Refusal> {
        let method = request.method_name();
        if session.capabilities().can_answer(&method, request.params) == Some(false) {
            return Err((
                code::METHOD_NOT_FOUND,
                format!("the host does not support this {method}"),
            ));
        } else if self.is_full_for(from) {
            return Err((
                code::INTERNAL_ERROR,
                "too many requests to the host are open".to_owned(),
            ));
        }
        let token = request.meta.and_then(|all| all.get(meta::PROGRESS_TOKEN));
        let mut edits = translate::relayed(request);
        edit(&mut edits);
        let entry = ServerRequest {
            from: Rc::clone(from),
            id: Id::new(id),
            origin: Origin::Relayed {
                progress_token: token.map(Id::new),
            },
            belongs_to: None,
            blocks: OutgoingId(0)..=from.last_sent(),
        };
        self.send(entry, request.text.len(), session, |ours| {
            std::iter::once(id)
                .chain(token)
                .for_each(|own| edits.replace_with_number(own, ours.0));
            edits.finish()
        });
        Ok(())
    }

    /// `write` makes the request's text, of about `bytes`, from our id.
    pub fn send(
        &mut self,
        request: ServerRequest,
        bytes: usize,
        session: &mut Session,
        write: impl FnOnce(ServerRequestId) -> String,
    ) -> ServerRequestId {
        let ours = session.send_request(request.belongs_to, write);
        self.by_connection
            .entry(request.from.id())
            .or_default()
            .insert(request.id.clone(), ours, bytes);
        self.open.insert(ours, request);
        ours
    }

    pub fn remove(&mut self, ours: ServerRequestId) -> Option<ServerRequest> {
        let request = self.open.remove(&ours)?;
        self.by_connection
            .get_mut(&request.from.id())
            .map(|own| own.remove(&request.id, |id| *id == ours));
        Some(request)
    }

    pub fn withdraw(&mut self, ours: ServerRequestId, reason: &str, session: &mut Session) {
        if let Some(request) = self.remove(ours) {
            session.withdraw_request(ours, request.belongs_to, reason);
        }
    }

    pub fn withdraw_all_from(&mut self, connection: &Connection, session: &mut Session) {
        let own = self
            .by_connection
            .remove(&connection.id())
            .unwrap_or_default();
        let mut ids: Vec<ServerRequestId> = own.into_entries().map(|(_, ours)| ours).collect();
        ids.sort_unstable();
        ids.into_iter()
            .for_each(|ours| self.withdraw(ours, "the server that asked has stopped", session));
    }

    /// The server no longer wants an answer.
    pub fn on_cancelled(
        &mut self,
        from: &Connection,
        id: &Id,
        reason: &str,
        session: &mut Session,
    ) -> Delivery {
        let ours = self
            .by_connection
            .get_mut(&from.id())
            .and_then(|own| own.remove(id, |_| true));
        ours.inspect(|ours| self.withdraw(*ours, reason, session));
        Delivery::accepted_if(ours.is_some())
    }

    /// The host reports progress on one of them.
    pub fn relay_progress(&self, notification: &Message<'_>) {
        if let Some(token) = notification.param(meta::PROGRESS_TOKEN)
            && let Some(request) = token
                .as_u64()
                .and_then(|ours| self.open.get(&ServerRequestId(ours)))
            && let Origin::Relayed {
                progress_token: Some(own),
            } = &request.origin
        {
            let mut edits = Splice::new(notification.text);
            edits.replace(token, own.raw());
            request.from.send(&edits.finish());
        }
    }

    pub fn may_block(&self, call: &Call) -> bool {
        let mut newest_first = self.open.values().rev();
        newest_first
            .any(|request| call.is_on(&request.from) && request.blocks.contains(&call.outgoing))
    }

    pub fn is_full_for(&self, connection: &Connection) -> bool {
        self.by_connection
            .get(&connection.id())
            .is_some_and(OpenRequests::is_full)
    }

    pub fn ids(&self) -> Vec<ServerRequestId> {
        self.open.keys().copied().collect()
    }
}
