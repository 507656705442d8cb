//! Servers' notifications. Only those that the host expects get through.

use std::rc::Rc;

use super::Gateway;
use crate::downstream::Connection;
use crate::protocol::{Era, LogLevel, meta, translate};
use crate::transcript::Note;
use crate::wire::{Id, Json, Message};

impl Gateway {
    /// Returns whether it was expected. Of a mixed line, only what answers something open is.
    pub(super) fn notified(
        &mut self,
        from: &Rc<Connection>,
        notification: &Message<'_>,
        is_mixed: bool,
    ) -> bool {
        if !notification.params.is_some_and(Json::is_object) {
            return false;
        }
        match &*notification.method_name() {
            "notifications/progress" => self.relay_progress(from, notification),
            "notifications/resources/updated" => self.relay_update(from, notification),
            "notifications/cancelled" => self.question_cancelled(from, notification),
            "notifications/tasks/status" | "notifications/tasks" => {
                self.relay_task_status(from, notification, is_mixed)
            }
            "notifications/message" if !is_mixed => self.relay_log(from, notification),
            "notifications/elicitation/complete"
                if !is_mixed && self.host.takes_notifications() =>
            {
                self.host
                    .send(&translate::relayed(notification), Note::default());
                true
            }
            _ => false,
        }
    }

    fn relay_progress(&mut self, from: &Rc<Connection>, notification: &Message<'_>) -> bool {
        let has_amount = notification.param("progress").is_some_and(Json::is_number);
        let Some(written) = notification
            .param(meta::PROGRESS_TOKEN)
            .filter(|_| has_amount)
        else {
            return false;
        };
        let (token, mut edits) = (Id::new(written), translate::relayed(notification));
        let number = self.calls.by_progress_token.get(&token).copied();
        let call = number.and_then(|number| self.calls.open.get(&number));
        let Some(call) = call.filter(|call| Rc::ptr_eq(&call.connection, from)) else {
            let is_for_task = self.tasks.has_progress_token(from, &token);
            if is_for_task {
                self.expose_related_task(from, notification, &mut edits);
                self.host.send(&edits, Note::default());
            }
            return is_for_task;
        };
        // A stateless host's retry has a token of its own, or none.
        if let Some(request) = call
            .request
            .and_then(|number| self.requests.get_mut(number))
            && let Some(host_token) = &request.progress_token
        {
            edits.replace(written, host_token.to_string());
            if request.era != from.era() {
                translate::strip_hop_meta(notification, &mut edits);
            }
            request.had_progress = true;
            self.host.send(
                &edits,
                Note {
                    call: call.request,
                    took: None,
                },
            );
        }
        number.inspect(|number| self.restart_timeout(*number));
        true
    }

    fn relay_log(&mut self, from: &Rc<Connection>, notification: &Message<'_>) -> bool {
        let Some(level) = notification.param("level").and_then(LogLevel::parse) else {
            return false;
        };
        let is_wanted = match self.host.era {
            Era::Legacy => self.host.log_level.is_none_or(|least| level >= least),
            Era::Modern => self
                .calls
                .open
                .values()
                .filter(|call| Rc::ptr_eq(&call.connection, from))
                .any(|call| {
                    let least = call
                        .request
                        .and_then(|number| self.requests.get(number)?.log_level);
                    least.is_some_and(|least| level >= least)
                }),
        };
        if is_wanted {
            let mut edits = translate::relayed(notification);
            if self.host.era != from.era() {
                translate::strip_hop_meta(notification, &mut edits);
            }
            self.host.send_log(&edits);
        }
        is_wanted
    }
}
