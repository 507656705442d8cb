//! A server's reply on its way to the host.

use std::time::Duration;

use tokio::time::Instant;

use super::Gateway;
use super::calls::Call;
use super::requests::{Method, Stage};
use crate::diagnose::Diagnosis;
use crate::protocol::{Era, translate};
use crate::wire::{Message, Splice};

/// How long a result waits for the `ping` that shows its progress has been handled.
const BARRIER_TIMEOUT: Duration = Duration::from_millis(500);
/// A stateless host takes no `ping`, so it is given time for a separate read instead.
const BARRIER_DELAY: Duration = Duration::from_millis(20);

impl Gateway {
    #[inline]
    pub(super) fn answered(&mut self, number: u64, outcome: Result<&Message<'_>, &Diagnosis>) {
        let Some(call) = self.calls.open.get(&number) else {
            return;
        };
        let Some(request) = call.request else {
            return self.keep_outcome(number, outcome);
        };
        if let Ok(reply) = outcome
            && call.retrying.is_some()
            && reply.result_type.is_some_and(|kind| !kind.is("complete"))
        {
            return self.gather_input(number, reply);
        }
        let now = Instant::now();
        let Some(call) = self.end_call(number, now) else {
            return;
        };
        let has_failed = outcome.map_or(true, |reply| reply.is_error || reply.error.is_some());
        self.presence.count(call.key, now - call.began, has_failed);
        match outcome {
            Ok(reply) => self.relay_reply(request, &call, reply, now),
            Err(why) => self.fail(request, call.connection.server_id(), why),
        }
    }

    #[inline]
    fn relay_reply(&mut self, number: u64, call: &Call, reply: &Message<'_>, now: Instant) {
        let Some((id, era)) = self
            .requests
            .get(number)
            .map(|request| (request.id.clone(), request.era))
        else {
            return;
        };
        let mut edits = translate::readdressed(reply, id.raw());
        match (era, call.connection.era()) {
            (Era::Modern, Era::Legacy) => {
                translate::reply_to_modern(reply, call.method == Method::Read, &mut edits)
            }
            (Era::Legacy, Era::Modern) => {
                translate::reply_to_legacy(reply, call.method == Method::Read, &mut edits)
            }
            _ => self.expose_tasks_in_reply(call, reply, &mut edits),
        }
        if let Some(result) = reply.result {
            self.catalog.expose_uris(call.key, result, &mut edits);
        }
        self.conclude(number, &edits, now);
    }

    /// Sends a whole reply, once the host has handled the progress that came before it. A host
    /// that gets both in one read may take the result first and then reject the progress.
    #[inline]
    pub(super) fn conclude(&mut self, number: u64, reply: &Splice<'_>, now: Instant) {
        let Some(era) = self
            .requests
            .get(number)
            .filter(|request| request.had_progress)
            .map(|request| request.era)
        else {
            return self.reply_now(number, reply, now);
        };
        let takes_ping =
            era == Era::Legacy && self.host.takes_requests() && !self.host.input_has_ended;
        let ping = takes_ping.then(|| self.ask_for_barrier(number));
        let _timer = self.after(
            if takes_ping {
                BARRIER_TIMEOUT
            } else {
                BARRIER_DELAY
            },
            move |gateway| {
                gateway.release_reply(number);
            },
        );
        self.requests.set_stage(
            number,
            Stage::Held {
                reply: reply.to_text(),
                ping,
                _timer,
            },
        );
    }

    pub(super) fn release_reply(&mut self, number: u64) {
        if let Some(Stage::Held { reply, .. }) = self
            .requests
            .get_mut(number)
            .map(|request| &mut request.stage)
        {
            let reply = std::mem::take(reply);
            self.reply_now(number, &Splice::new(&reply), Instant::now());
        }
    }
}
