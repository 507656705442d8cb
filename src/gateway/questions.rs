//! The table of our requests to a legacy host, most of them relayed from servers.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::Gateway;
use crate::downstream::Connection;
use crate::protocol::{Era, code, compose, meta, translate};
use crate::wire::{Id, Json, MAX_MESSAGE_BYTES, Message, Splice};

/// A server's further questions are refused while this many are open.
pub const MAX_QUESTIONS_PER_SERVER: usize = 4096;

#[derive(Default)]
pub struct Questions {
    open: BTreeMap<u64, Question>,
    last_number: u64,
}

struct Question {
    purpose: Purpose,
    /// Its text, until the host has finished its handshake.
    unsent: Option<String>,
}

pub enum Purpose {
    /// Toward the host, its progress token is the question's number: two servers may use the same.
    Relayed {
        from: Rc<Connection>,
        id: Id,
        progress_token: Option<Id>,
    },
    /// One entry of a modern server's `inputRequests`.
    Input {
        from: Rc<Connection>,
        call: u64,
    },
    Barrier {
        request: u64,
    },
}

impl Question {
    fn is_from(&self, connection: &Rc<Connection>) -> bool {
        match &self.purpose {
            Purpose::Relayed { from, .. } | Purpose::Input { from, .. } => {
                Rc::ptr_eq(from, connection)
            }
            Purpose::Barrier { .. } => false,
        }
    }
}

impl Questions {
    pub fn any_from(&self, connection: &Rc<Connection>) -> bool {
        self.open
            .values()
            .any(|question| question.is_from(connection))
    }

    pub fn forget(&mut self, number: u64) {
        self.open.remove(&number);
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    fn is_full_for(&self, connection: &Rc<Connection>) -> bool {
        let own = self
            .open
            .values()
            .filter(|question| question.is_from(connection));
        let (count, bytes) = own.fold((0, 0), |(count, bytes), question| {
            (
                count + 1,
                bytes + question.unsent.as_ref().map_or(0, String::len),
            )
        });
        count >= MAX_QUESTIONS_PER_SERVER || bytes > MAX_MESSAGE_BYTES
    }

    fn numbers_where(&self, test: impl Fn(&Question) -> bool) -> Vec<u64> {
        self.open
            .iter()
            .filter(|(_, question)| test(question))
            .map(|(number, _)| *number)
            .collect()
    }
}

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
        self.questions.last_number += 1;
        let number = self.questions.last_number;
        let mut unsent = Some(write(number));
        unsent
            .take_if(|_| self.host.takes_requests())
            .inspect(|text| self.host.send_text(text));
        self.questions
            .open
            .insert(number, Question { purpose, unsent });
        number
    }

    pub(super) fn ask_for_barrier(&mut self, request: u64) -> u64 {
        self.ask(Purpose::Barrier { request }, |number| {
            compose::request(number, "ping", "{}")
        })
    }

    pub(super) fn release_questions(&mut self) {
        if self.host.takes_requests() {
            let unsent = self
                .questions
                .open
                .values_mut()
                .filter_map(|question| question.unsent.take());
            unsent.for_each(|text| self.host.send_text(&text));
        }
    }

    pub(super) fn take_answer(&mut self, id: Json<'_>, answer: &Message<'_>) {
        let Some((number, question)) = id
            .as_u64()
            .and_then(|id| self.questions.open.remove_entry(&id))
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
        for number in self
            .questions
            .numbers_where(|question| !matches!(question.purpose, Purpose::Barrier { .. }))
        {
            self.refuse_question(number, "the host has gone");
        }
    }

    pub(super) fn withdraw_question(&mut self, number: u64, reason: &str) {
        if self
            .questions
            .open
            .remove(&number)
            .is_some_and(|question| question.unsent.is_none())
        {
            self.host.send_text(&compose::cancellation(number, reason));
        }
    }

    pub(super) fn withdraw_questions_from(&mut self, connection: &Rc<Connection>) {
        for number in self
            .questions
            .numbers_where(|question| question.is_from(connection))
        {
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
        let found = self.questions.numbers_where(|question| {
            question.is_from(connection)
                && matches!(&question.purpose, Purpose::Relayed { id, .. } if *id == cancelled)
        });
        let reason = notification.param("reason").and_then(Json::as_str);
        for number in &found {
            self.withdraw_question(
                *number,
                reason.as_deref().unwrap_or("the server cancelled it"),
            );
        }
        !found.is_empty() || self.parking.cancel(connection, &cancelled)
    }

    pub(super) fn relay_progress_to_server(&self, notification: &Message<'_>) {
        let Some(token) = notification.param(meta::PROGRESS_TOKEN) else {
            return;
        };
        let question = token
            .as_u64()
            .and_then(|number| self.questions.open.get(&number));
        if let Some(Purpose::Relayed {
            from,
            progress_token: Some(own),
            ..
        }) = question.map(|question| &question.purpose)
        {
            let mut edits = Splice::new(notification.text);
            edits.replace(token, own.raw());
            from.send(&edits.finish());
        }
    }
}
