//! Takes each message of a server, and the end of each call, to the parts that it concerns.

use std::rc::Rc;

use tokio::time::Instant;

use super::Gateway;
use super::routing::{Call, CallState, notifications, replies, updates};
use super::session::Answer;
use crate::diagnose::Diagnosis;
use crate::downstream::{Connection, Delivery};
use crate::protocol::ids::CallId;
use crate::protocol::{Era, code, compose, translate};
use crate::wire::{Id, Json, Message, Placement};

impl Gateway {
    #[inline]
    pub(super) fn on_reply(&mut self, id: CallId, outcome: Result<&Message<'_>, &Diagnosis>) {
        let Some(call) = self.calls.get(id) else {
            return;
        };
        let CallState::Awaited(key) = call.state else {
            return self.suspended.keep_outcome(id, outcome);
        };
        if let Ok(reply) = outcome
            && reply.result_type.is_some_and(|kind| !kind.is("complete"))
            && self.retries.tracks(id)
        {
            let asking = self.retries.request_input(
                id,
                call,
                reply,
                &mut self.server_requests,
                &mut self.session,
            );
            return asking.unwrap_or_else(|why| self.on_reply(id, Err(&why)));
        }
        let now = Instant::now();
        let (Some(call), Some(request)) = (self.end_call(id, now), self.session.request(key))
        else {
            return;
        };
        let has_failed = outcome.map_or(true, |reply| reply.is_error || reply.error.is_some());
        self.status
            .statistics()
            .count(call.to.key, now - call.began, has_failed);
        match outcome {
            Ok(reply) => {
                let host_id = request.id.clone();
                let mut edits = translate::with_id(reply, host_id.raw());
                replies::translate(
                    reply,
                    &call,
                    request.era,
                    &mut self.tasks,
                    &mut self.catalog,
                    &mut edits,
                );
                self.session.reply(key, &edits, now);
            }
            Err(why) => self.session.answer(
                key,
                Answer::server_failed(call.to.connection.server_id(), why),
            ),
        }
    }

    /// Ends a call whose reply nobody wants any more.
    pub(super) fn cancel_call(&mut self, id: CallId, reason: &str) {
        if let Some(call) = self.end_call(id, Instant::now()) {
            call.to.connection.cancel(call.outgoing, reason);
        }
    }

    #[inline]
    fn end_call(&mut self, id: CallId, now: Instant) -> Option<Call> {
        for request in self.retries.remove(id) {
            self.server_requests
                .withdraw(request, "its call has ended", &mut self.session);
        }
        self.suspended.remove(id);
        self.status.mark_stale();
        self.calls.remove(id, now)
    }

    /// A call does not time out while it may be waiting for the host's answer to a server request.
    pub(super) fn on_call_timeout(&mut self, id: CallId) {
        let is_blocked =
            |call: &Call| self.server_requests.may_block(call) || self.suspended.may_block(call);
        if self.calls.get(id).is_some_and(is_blocked) {
            self.calls.restart_timeout(id);
        } else if let Some(why) = self.calls.time_out(id) {
            self.on_reply(id, Err(&why));
        }
    }

    /// The connection's own table is empty by now. The calls that are left were between two rounds.
    pub(super) fn on_connection_end(&mut self, connection: &Connection, why: &Diagnosis) {
        for call in self.calls.on(connection) {
            self.on_reply(call, Err(why));
        }
        self.server_requests
            .withdraw_all_from(connection, &mut self.session);
        self.roots.forget(connection.id());
        self.tasks.release_all_on(connection);
    }

    /// A legacy server asks the host for sampling, elicitation or roots.
    pub(super) fn on_server_request(&mut self, from: &Rc<Connection>, request: &Message<'_>) {
        let Some(id) = request.id else {
            return;
        };
        let is_for_roots = request.method_name() == "roots/list";
        let outcome = if request.params.is_some_and(|params| !params.is_object()) {
            Err((code::INVALID_PARAMS, "params must be an object".to_owned()))
        } else if self.session.input_has_ended() {
            Err((code::INTERNAL_ERROR, "the host has gone".to_owned()))
        } else if self.session.era() == Era::Legacy {
            let (server, tasks) = (self.servers.key(from.server_id()), &mut self.tasks);
            let expose_task = |edits: &mut _| {
                server
                    .iter()
                    .for_each(|key| tasks.expose_related(*key, from, request, edits))
            };
            let relayed =
                self.server_requests
                    .relay(from, id, request, expose_task, &mut self.session);
            relayed.map(|()| {
                if is_for_roots {
                    self.roots.note_requester(from)
                }
            })
        } else if is_for_roots && self.roots.is_updating(from) {
            Ok(self.roots.answer_from_cache(from, id))
        } else {
            match self
                .suspended
                .suspend(from, id, request, &mut self.calls, &mut self.session)
            {
                Err(_) if is_for_roots => Ok(self.roots.answer_from_cache(from, id)),
                outcome => outcome,
            }
        };
        if let Err((code, why)) = outcome {
            from.send(&compose::refusal(id, code, &why));
        }
    }

    /// `None` for one that lacks a field. Beside other text, only one about something open counts.
    pub(super) fn on_server_notification(
        &mut self,
        from: &Rc<Connection>,
        message: &Message<'_>,
        placement: Placement,
    ) -> Option<Delivery> {
        let params = message.params.filter(|params| params.is_object())?;
        let (server, is_mixed) = (
            self.servers.key(from.server_id())?,
            placement == Placement::Mixed,
        );
        let session = &mut self.session;
        match &*message.method_name() {
            "notifications/progress" => notifications::relay_progress(
                from,
                message,
                &mut self.calls,
                &mut self.tasks,
                session,
            ),
            "notifications/resources/updated" => {
                updates::relay_resource_update(server, message, &self.subscriptions, session)
            }
            "notifications/cancelled" => {
                let (id, reason) = (
                    Id::new(params.get("requestId")?),
                    params.get("reason").and_then(Json::as_str),
                );
                let reason = reason.as_deref().unwrap_or("the server cancelled it");
                match self
                    .server_requests
                    .on_cancelled(from, &id, reason, session)
                {
                    Delivery::Unexpected => Some(self.suspended.on_cancelled(from, &id)),
                    accepted => Some(accepted),
                }
            }
            "notifications/tasks/status" | "notifications/tasks"
                if !is_mixed || self.tasks.knows(server, from, params) =>
            {
                updates::relay_task_status(
                    server,
                    from,
                    message,
                    &mut self.tasks,
                    &self.subscriptions,
                    session,
                )
            }
            "notifications/message" if !is_mixed => notifications::relay_log(
                from,
                message,
                self.servers.log_level(),
                &self.calls,
                session,
            ),
            "notifications/elicitation/complete" if !is_mixed && session.takes_notifications() => {
                session.notify(&translate::relayed(message), None);
                Some(Delivery::Accepted)
            }
            _ => None,
        }
    }
}
