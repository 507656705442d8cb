//! Takes each message of a server, and the end of each call, to the parts that it concerns.

use std::rc::Rc;

use tokio::time::Instant;

use super::Gateway;
use super::guards::with_sandbox_hint;
use super::routing::{CallState, Label, Relay, translate_reply, with_asker};
use super::session::{Clients, Method, Stage};
use crate::catalog::ServerKey;
use crate::diagnose::Diagnosis;
use crate::downstream::{Connection, Delivery};
use crate::protocol::ids::{CallId, RequestKey};
use crate::protocol::{Era, code, compose, translate};
use crate::wire::{Id, Message, Placement, Splice};

impl Gateway {
    #[inline]
    pub(super) fn on_reply(&mut self, id: CallId, outcome: Result<&Message<'_>, &Diagnosis>) {
        let Some(call) = self.calls.get(id) else {
            return self.callers.forget(id);
        };
        let CallState::Awaited(key) = call.state else {
            self.callers.on_call_end();
            return self.suspended.keep_outcome(id, outcome);
        };
        let may_ask = |reply: &&Message<'_>| {
            let is_incomplete = reply.result_type.is_some_and(|kind| !kind.is("complete"));
            is_incomplete || reply.error.is_some() || call.method == Method::OtherTask
        };
        let labelled = (outcome.ok().filter(may_ask)).and_then(|it| self.labelled(call.to.key, it));
        let labelled = labelled.as_deref().and_then(|it| Message::parse(it).ok());
        let outcome = labelled.as_ref().map_or(outcome, Ok);
        let failed = outcome.ok().filter(|it| it.is_error || it.error.is_some());
        let hinted = failed.and_then(|reply| with_sandbox_hint(&call.to.server, reply));
        let hinted = hinted.as_deref().and_then(|it| Message::parse(it).ok());
        let outcome = hinted.as_ref().map_or(outcome, Ok);
        if let Ok(reply) = outcome
            && reply.result_type.is_some_and(|kind| !kind.is("complete"))
            && self.retries.tracks(id)
        {
            let (requests, session) = (&mut self.server_requests, &mut self.session);
            let asked = self.retries.ask_host(call, reply, requests, session);
            return asked.unwrap_or_else(|why| self.on_reply(id, Err(&why)));
        }
        let now = self.context.now();
        self.on_call_end(id);
        self.answer_call(id, key, outcome, now);
        self.calls.remove(id, now);
    }

    #[inline(always)]
    fn answer_call(
        &mut self,
        id: CallId,
        key: RequestKey,
        outcome: Result<&Message<'_>, &Diagnosis>,
        now: Instant,
    ) {
        let (Some(call), Some(open)) = (self.calls.get(id), self.session.request(key)) else {
            return;
        };
        let has_failed = outcome.map_or(true, |reply| reply.is_error || reply.error.is_some());
        self.status.count(call.to.key, now - call.began, has_failed);
        match outcome {
            Ok(reply) => {
                let (tasks, catalog) = (&mut self.tasks, &mut self.catalog);
                let mut edits = Splice::of_reply(reply);
                translate::set_id(reply, open.id.raw(), &mut edits);
                let host = (open.era, self.session.revision());
                translate_reply(reply, call, host, tasks, catalog, &mut edits);
                if reply.result_type.is_some_and(|it| it.is("input_required"))
                    && call.to.connection.era() == Era::Modern
                {
                    self.confirmations.carry_over(key, reply, &mut edits);
                }
                match (self.result_caps).cut_reply((key, call), &edits, &self.session) {
                    None => self.session.reply(key, &edits, now),
                    Some(work) => self.session.set_stage(key, Stage::Cutting(work)),
                }
            }
            Err(why) => self.session.answer(key, call.to.failure(why)),
        }
    }

    /// A server with no prefix is meant to look like a direct one, unless it could then pass for us.
    fn labelled(&self, server: ServerKey, message: &Message<'_>) -> Option<String> {
        let slot = self.servers.slot(server);
        let label = match self.catalog.uses_confirm() {
            true => Label::EachLine,
            false => slot.has_prefix().then_some(Label::Start)?,
        };
        with_asker(message, slot.id(), label)
    }

    /// Ends a call whose reply nobody wants any more.
    pub(super) fn cancel_call(&mut self, id: CallId, reason: &str) {
        self.on_call_end(id);
        if let Some(call) = self.calls.get(id) {
            self.callers.cancel(call, reason, self.session.clients());
        }
        self.calls.remove(id, Instant::now());
    }

    /// Tells the parts beside `calls` that one is ending.
    #[inline(always)]
    fn on_call_end(&mut self, id: CallId) {
        if self.retries.tracks(id) {
            for request in self.retries.remove(id) {
                let reason = "its call has ended";
                (self.server_requests).withdraw(request, reason, &mut self.session);
            }
        }
        self.suspended.remove(id);
        self.callers.on_call_end();
        self.status.mark_stale();
    }

    /// A call does not time out while it may be waiting for the host's answer to a server request.
    pub(super) fn on_call_timeout(&mut self, id: CallId) {
        let Some(call) = self.calls.get(id) else {
            return;
        };
        if self.server_requests.may_block(call) || self.suspended.may_block(call) {
            self.calls.restart_timeout(id);
        } else if let Some(why) = call.timeout_failure() {
            (self.callers).cancel(call, "timed out", self.session.clients());
            self.on_reply(id, Err(&why));
        }
    }

    /// The connection's own table is empty by now. The calls that are left were between two rounds.
    pub(super) fn on_connection_end(&mut self, from: &Connection, why: &Diagnosis) {
        for call in self.calls.ids(|call| call.to.is_on(from)) {
            self.on_reply(call, Err(why));
        }
        self.server_requests.withdraw_all(from, &mut self.session);
        self.callers.on_connection_end(from);
        self.roots.forget(from.id());
        self.tasks.release_all_on(from);
    }

    /// A legacy server asks the host for sampling, elicitation or roots.
    pub(super) fn on_server_request(&mut self, from: &Rc<Connection>, request: &Message<'_>) {
        let Some(server) = self.servers.key(from.server_id()) else {
            return;
        };
        let labelled = self.labelled(server, request);
        let labelled = labelled.as_deref().and_then(|it| Message::parse(it).ok());
        let request = labelled.as_ref().unwrap_or(request);
        let Some(id) = request.id else {
            return;
        };
        let refuse = |code: i64, why: &str| from.send(&compose::refusal(id, code, why));
        let (is_for_roots, session) = (request.method_name() == "roots/list", &mut self.session);
        if let Some(candidate) = from.candidate().filter(|_| is_for_roots) {
            candidate.needs_project.set(true);
            self.status.mark_stale();
        }
        let calls = &mut self.calls;
        if request.params.is_some_and(|params| !params.is_object()) {
            refuse(code::INVALID_PARAMS, "params must be an object");
        } else if session.input_has_ended() {
            refuse(code::INTERNAL_ERROR, "the host has gone");
        } else if let Some(why) = session.refuses_size(request.text) {
            refuse(code::INVALID_PARAMS, &why);
        } else if session.era() == Era::Legacy {
            let mut edits = translate::relayed(request);
            let task = self.tasks.expose_related(server, from, request, &mut edits);
            let (requests, call) = (
                &mut self.server_requests,
                calls.latest_request(from, task.as_deref()),
            );
            match requests.relay(from, id, request, (edits, task), call, session) {
                Ok(()) if is_for_roots => self.roots.note_requester(from),
                Ok(()) => {}
                Err((code, why)) => refuse(code, &why),
            }
        } else if session.clients() == Clients::Many {
            if is_for_roots {
                let why = "a server that stateless clients share is offered no roots";
                refuse(code::METHOD_NOT_FOUND, why);
            } else if self.callers.hold(from, id, request) {
                self.ask_callers();
            } else {
                refuse(
                    code::INTERNAL_ERROR,
                    "too many requests to the host are open",
                );
            }
        } else if is_for_roots && self.roots.is_updating(from) {
            self.roots.answer_from_cache(from, id);
        } else if let Err(why) = self
            .suspended
            .suspend(from, id, request, None, calls, session)
        {
            match is_for_roots {
                true => self.roots.answer_from_cache(from, id),
                false => refuse(code::METHOD_NOT_FOUND, &why),
            }
        }
    }

    /// Puts each held request to its stateless client, once it is known which that is.
    pub(super) fn ask_callers(&mut self) {
        let open =
            Vec::from_iter((self.calls.iter()).filter(|call| !self.suspended.has_ended(call.id)));
        for (held, caller) in self.callers.settle(&open) {
            let (calls, session) = (&mut self.calls, &mut self.session);
            if let Ok(request @ Message { id: Some(id), .. }) = Message::parse(&held.text)
                && let Err(why) =
                    (self.suspended).suspend(&held.from, id, &request, Some(caller), calls, session)
            {
                held.refuse(code::METHOD_NOT_FOUND, &why);
            }
        }
    }

    /// `None` for one that lacks a field. Beside other text, only one about something open counts.
    pub(super) fn on_server_notification(
        &mut self,
        from: &Connection,
        message: &Message<'_>,
        placement: Placement,
    ) -> Option<Delivery> {
        let params = message.params.filter(|params| params.is_object())?;
        let server = self.servers.key(from.server_id())?;
        let is_about_task = message.method?.is("notifications/tasks");
        let labelled = is_about_task
            .then(|| self.labelled(server, message))
            .flatten();
        let labelled = labelled.as_deref().and_then(|it| Message::parse(it).ok());
        let message = labelled.as_ref().unwrap_or(message);
        let (is_mixed, session) = (placement == Placement::Mixed, &mut self.session);
        let relay = Relay {
            server,
            from,
            message,
            session,
        };
        match &*message.method_name() {
            "notifications/progress" => relay.progress(&mut self.calls, &mut self.tasks),
            "notifications/resources/updated" => relay.resource_update(&self.subscriptions),
            "notifications/tasks/status" | "notifications/tasks"
                if !is_mixed || self.tasks.knows(server, from, params) =>
            {
                let (owner, caps) = (
                    self.servers.slot(server).servers().next(),
                    &mut self.result_caps,
                );
                relay.task_status(
                    &mut self.tasks,
                    &self.subscriptions,
                    |status, to, session| {
                        caps.send_task_status(owner.map(Rc::as_ref), to, status, session);
                    },
                )
            }
            "notifications/message" if !is_mixed => {
                relay.log(self.servers.log_level(), &self.calls, &self.callers)
            }
            "notifications/elicitation/complete" if !is_mixed => {
                Some(relay.to_legacy_host(&translate::relayed(message)))
            }
            "notifications/cancelled" => {
                let id = Id::new(params.get("requestId")?);
                let Some(ours) = self.server_requests.take_own(from, &id) else {
                    return Some(match self.callers.withdraw(from, &id) {
                        Delivery::Unexpected => self.suspended.on_cancelled(from, &id),
                        accepted => accepted,
                    });
                };
                let reason = params.text("reason");
                let reason = reason.as_deref().unwrap_or("the server cancelled it");
                self.server_requests.withdraw(ours, reason, session);
                Some(Delivery::Accepted)
            }
            _ => None,
        }
    }
}
