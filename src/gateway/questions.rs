//! Our requests to a legacy host, most of them relayed from servers.

use std::rc::Rc;

use super::Gateway;
use super::question_table::Purpose;
use crate::downstream::Connection;
use crate::protocol::{Era, code, compose, meta, translate};
use crate::wire::{Id, Json, Message, Splice};

impl Gateway {
    /// A legacy server has a request of its own.
    pub(super) fn asked(&mut self, from: &Rc<Connection>, request: &Message<'_>) {
        let Some(id) = request.id else {
            return;
        };
        let method = request.method_name();
        let refuse = |code: i64, why: &str| from.send(&compose::refusal(id, code, why));
        if request.params.is_some_and(|params| !params.is_object()) {
            refuse(code::INVALID_PARAMS, "params must be an object");
        } else if self.host.input_has_ended {
            refuse(code::INTERNAL_ERROR, "the host has gone");
        } else if self.host.era == Era::Modern {
            self.park_question(from, id, request);
        } else if self.host.abilities.can_answer(&method, request.params) == Some(false) {
            refuse(
                code::METHOD_NOT_FOUND,
                &format!("the host does not support this {method}"),
            );
        } else if self.questions.is_full_for(from) {
            refuse(
                code::INTERNAL_ERROR,
                "too many requests to the host are open",
            );
        } else {
            if method == "roots/list" {
                self.roots.note_asker(from);
            }
            let token = request.meta.and_then(|all| all.get(meta::PROGRESS_TOKEN));
            let purpose = Purpose::Relayed {
                from: Rc::clone(from),
                id: Id::new(id),
                progress_token: token.map(Id::new),
            };
            let mut edits = translate::relayed(request);
            self.expose_related_task(from, request, &mut edits);
            self.ask(purpose, |number| {
                std::iter::once(id)
                    .chain(token)
                    .for_each(|own| edits.replace_with_number(own, number));
                edits.finish()
            });
        }
    }

    /// `write` makes the request's text from its id.
    pub(super) fn ask(&mut self, purpose: Purpose, write: impl FnOnce(u64) -> String) -> u64 {
        let number = self.questions.next_number();
        let (text, is_sent) = (write(number), self.host.takes_requests());
        if is_sent {
            self.host.send_text(&text);
        }
        self.questions.insert(number, purpose, text, is_sent);
        number
    }

    pub(super) fn ask_for_barrier(&mut self, request: u64) -> u64 {
        self.ask(Purpose::Barrier { request }, |number| {
            compose::request(number, "ping", "{}")
        })
    }

    pub(super) fn release_questions(&mut self) {
        if self.host.takes_requests() {
            let unsent = self.questions.take_unsent();
            unsent.for_each(|text| self.host.send_text(&text));
        }
    }

    pub(super) fn take_answer(&mut self, id: Json<'_>, answer: &Message<'_>) {
        let Some((number, question)) = id
            .as_u64()
            .and_then(|id| Some((id, self.questions.remove(id)?)))
        else {
            return;
        };
        match question.purpose {
            Purpose::Barrier { request } => self.release_reply(request),
            Purpose::Input { call, .. } => self.take_input(call, number, answer),
            Purpose::Relayed { from, id, .. } => {
                let mut edits = translate::readdressed(answer, id.raw());
                self.restore_related_task(answer, &mut edits);
                from.send(&edits.finish());
                self.restart_timeouts_on(&from);
            }
        }
    }

    pub(super) fn restart_timeouts_on(&mut self, connection: &Rc<Connection>) {
        self.calls
            .on(connection)
            .into_iter()
            .for_each(|call| self.restart_timeout(call));
    }

    /// Answers in the host's place, when it cannot.
    pub(super) fn refuse_question(&mut self, number: u64, why: &str) {
        let refusal = compose::refusal(number, code::INTERNAL_ERROR, why);
        if let Ok(answer @ Message { id: Some(id), .. }) = Message::parse(&refusal) {
            self.take_answer(id, &answer);
        }
    }

    /// The host's input has ended, so no answer can come.
    pub(super) fn refuse_all_questions(&mut self) {
        // A held reply keeps to its timer: the host may still be reading.
        for number in self.questions.asked_by(|_| true) {
            self.refuse_question(number, "the host has gone");
        }
    }

    pub(super) fn withdraw_question(&mut self, number: u64, reason: &str) {
        if self
            .questions
            .remove(number)
            .is_some_and(|question| question.unsent.is_none())
        {
            self.host.send_text(&compose::cancellation(number, reason));
        }
    }

    pub(super) fn withdraw_questions_from(&mut self, connection: &Rc<Connection>) {
        for number in self.questions.asked_by(|from| Rc::ptr_eq(from, connection)) {
            self.withdraw_question(number, "the server that asked has stopped");
        }
    }

    /// A server no longer wants an answer. Returns whether it had asked.
    pub(super) fn question_cancelled(
        &mut self,
        connection: &Rc<Connection>,
        notification: &Message<'_>,
    ) -> bool {
        let Some(cancelled) = notification.param("requestId").map(Id::new) else {
            return false;
        };
        let Some(number) = self.questions.number_of(connection, &cancelled) else {
            return self.parking.cancel(connection, &cancelled);
        };
        let reason = notification.param("reason").and_then(Json::as_str);
        self.withdraw_question(
            number,
            reason.as_deref().unwrap_or("the server cancelled it"),
        );
        true
    }

    pub(super) fn relay_progress_to_server(&self, notification: &Message<'_>) {
        let Some(token) = notification.param(meta::PROGRESS_TOKEN) else {
            return;
        };
        let purpose = token
            .as_u64()
            .and_then(|number| self.questions.purpose_of(number));
        if let Some(Purpose::Relayed {
            from,
            progress_token: Some(own),
            ..
        }) = purpose
        {
            let mut edits = Splice::new(notification.text);
            edits.replace(token, own.raw());
            from.send(&edits.finish());
        }
    }
}
