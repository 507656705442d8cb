//! A legacy server's question for a stateless host: it answers one of the server's open calls as
//! `input_required`, and that call is parked until the host comes back with the answer.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use super::Gateway;
use super::question_table::MAX_QUESTIONS_PER_SERVER;
use super::requests::Stage;
use crate::diagnose::Diagnosis;
use crate::downstream::{Connection, Task};
use crate::protocol::capabilities::Abilities;
use crate::protocol::{Era, code, compose, translate};
use crate::wire::{Id, Json, MAX_MESSAGE_BYTES, Message, Splice};

/// Tells our states from those of modern servers, which pass untouched.
const STATE_PREFIX: &str = "trunkline.parked.";
const EXPIRY: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Parking {
    /// By call number.
    parked: BTreeMap<u64, Parked>,
    last_key: u64,
}

struct Parked {
    state: String,
    from: Rc<Connection>,
    abilities: Abilities,
    questions: Vec<Question>,
    /// The call's end, if that came while the host was away.
    outcome: Option<Result<String, Diagnosis>>,
    _expiry: Task,
}

struct Question {
    key: String,
    id: Id,
    is_for_roots: bool,
    /// Its entry in `inputRequests`.
    entry: String,
}

impl Parking {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.parked.is_empty()
    }

    pub fn any_from(&self, connection: &Rc<Connection>) -> bool {
        self.parked
            .values()
            .any(|parked| Rc::ptr_eq(&parked.from, connection))
    }

    pub fn cancel(&mut self, connection: &Rc<Connection>, id: &Id) -> bool {
        let own = self
            .parked
            .values_mut()
            .filter(|parked| Rc::ptr_eq(&parked.from, connection));
        own.flat_map(|parked| {
            parked
                .questions
                .extract_if(.., |question| question.id == *id)
        })
        .count()
            > 0
    }
}

impl Gateway {
    pub(super) fn park_question(
        &mut self,
        from: &Rc<Connection>,
        id: Json<'_>,
        request: &Message<'_>,
    ) {
        let method = request.method_name();
        let is_for_roots = method == "roots/list";
        if is_for_roots && self.answer_with_fresh_roots(from, id) {
            return;
        }
        self.parking.last_key += 1;
        let question = Question {
            key: format!("q{}", self.parking.last_key),
            id: Id::new(id),
            is_for_roots,
            entry: translate::question_to_modern(
                &method,
                request.params.unwrap_or(Json::EMPTY_OBJECT),
            ),
        };
        let can_answer =
            |abilities: Abilities| abilities.can_answer(&method, request.params) == Some(true);
        let oldest_open = self.calls.on(from).into_iter().find(|call| {
            let request = self.calls.open[call]
                .request
                .and_then(|number| self.requests.get(number));
            request.is_some_and(|request| {
                request.era == Era::Modern
                    && request.method.takes_input()
                    && can_answer(request.abilities)
            })
        });
        if let Some(call) = oldest_open {
            return self.park(call, vec![question]);
        }
        // A call that is parked already takes it along to the host's next visit.
        let has_room = |questions: &[Question]| {
            questions.len() < MAX_QUESTIONS_PER_SERVER
                && questions
                    .iter()
                    .map(|question| question.entry.len() + question.id.raw().len())
                    .sum::<usize>()
                    <= MAX_MESSAGE_BYTES / 2
        };
        let mut parked = self.parking.parked.values_mut();
        match parked.find(|parked| {
            Rc::ptr_eq(&parked.from, from)
                && parked.outcome.is_none()
                && can_answer(parked.abilities)
        }) {
            Some(parked) if has_room(&parked.questions) => parked.questions.push(question),
            _ if is_for_roots => self.answer_with_known_roots(from, id),
            _ => {
                let why = format!(
                    "the host is stateless, and has no call open to this server that could take {method}"
                );
                from.send(&compose::refusal(id, code::METHOD_NOT_FOUND, &why));
            }
        }
    }

    fn park(&mut self, number: u64, questions: Vec<Question>) {
        let Some(call) = self.calls.open.get_mut(&number) else {
            return;
        };
        let (from, request) = (Rc::clone(&call.connection), call.request.take());
        let Some((request, abilities)) =
            request.and_then(|number| Some((number, self.requests.get(number)?.abilities)))
        else {
            return;
        };
        let state = format!("{STATE_PREFIX}{}", unguessable());
        let entries = questions
            .iter()
            .map(|question| format!(r#""{}":{}"#, question.key, question.entry));
        let entries = entries.collect::<Vec<String>>().join(",");
        self.require_input(request, &entries, Some(&state));
        let _expiry = self.after(EXPIRY, move |gateway| {
            gateway.abandon_call(number, "the host never came back")
        });
        self.parking.parked.insert(
            number,
            Parked {
                state,
                from,
                abilities,
                questions,
                outcome: None,
                _expiry,
            },
        );
    }

    /// `entries` are the members of `inputRequests`.
    pub(super) fn require_input(&mut self, number: u64, entries: &str, state: Option<&str>) {
        let Some(request) = self.requests.get_mut(number) else {
            return;
        };
        request.stage = Stage::Unsent;
        let state = state
            .map(|state| format!(r#","requestState":"{state}""#))
            .unwrap_or_default();
        let result =
            format!(r#"{{"resultType":"input_required","inputRequests":{{{entries}}}{state}}}"#);
        let reply = compose::result(&request.id, result);
        self.conclude(number, &Splice::new(&reply), Instant::now());
    }

    pub(super) fn keep_outcome(&mut self, call: u64, outcome: Result<&Message<'_>, &Diagnosis>) {
        if let Some(parked) = self.parking.parked.get_mut(&call) {
            parked.outcome.get_or_insert_with(|| {
                outcome
                    .map(|reply| reply.text.to_owned())
                    .map_err(Diagnosis::clone)
            });
        }
    }

    /// Takes up a parked call again. Returns `false` when the request's state is not one of ours.
    pub(super) fn resume(&mut self, number: u64, request: &Message<'_>) -> bool {
        let Some(state) = request
            .request_state
            .and_then(Json::as_str)
            .filter(|state| state.starts_with(STATE_PREFIX))
        else {
            return false;
        };
        let method = self.requests.get(number).map(|request| request.method);
        let is_its_call = |call: &u64| {
            self.calls.open.get(call).is_some_and(|call| {
                Some(call.method) == method && call.name == super::calls::name_of(request)
            })
        };
        let found = self
            .parking
            .parked
            .iter()
            .find(|(call, parked)| parked.state == state && is_its_call(call));
        let Some((call, mut parked)) = found
            .map(|(call, _)| *call)
            .and_then(|call| self.parking.parked.remove_entry(&call))
        else {
            self.refuse_state(number);
            return true;
        };
        self.calls
            .open
            .entry(call)
            .and_modify(|call| call.request = Some(number));
        self.requests.set_stage(number, Stage::Forwarded(call));
        let answers = request
            .param("inputResponses")
            .unwrap_or(Json::EMPTY_OBJECT);
        parked.questions.retain(|question| {
            let answer = answers
                .get(&question.key)
                .filter(|answer| answer.is_object());
            if let Some(answer) = answer {
                parked.from.send(&compose::result(&question.id, answer));
                if question.is_for_roots {
                    self.learn_roots(answer, Some(&parked.from));
                }
            }
            answer.is_none()
        });
        match parked.outcome {
            None if parked.questions.is_empty() => self.restart_timeouts_on(&parked.from),
            None => self.park(call, parked.questions),
            Some(outcome) => {
                refuse_all(&parked.from, &parked.questions);
                match outcome.as_deref().map(Message::parse) {
                    Ok(Ok(reply)) => self.answered(call, Ok(&reply)),
                    Ok(Err(_)) => {}
                    Err(why) => self.answered(call, Err(why)),
                }
            }
        }
        true
    }

    pub(super) fn refuse_state(&mut self, number: u64) {
        let why = "this requestState is unknown, used or expired, or belongs to another request; the call may have run in part";
        self.refuse(number, code::INVALID_PARAMS, why);
    }

    /// The call is over, so its server must not wait for answers.
    pub(super) fn release_parked(&mut self, call: u64) {
        if let Some(parked) = self.parking.parked.remove(&call) {
            refuse_all(&parked.from, &parked.questions);
        }
    }

    pub(super) fn abandon_parked_calls(&mut self) {
        while let Some((call, parked)) = self.parking.parked.pop_first() {
            refuse_all(&parked.from, &parked.questions);
            self.abandon_call(call, "the host has gone");
        }
    }
}

fn refuse_all(from: &Connection, questions: &[Question]) {
    for question in questions {
        from.send(&compose::refusal(
            &question.id,
            code::INTERNAL_ERROR,
            "the host did not answer",
        ));
    }
}

fn unguessable() -> String {
    let mut bytes = [0_u8; 16];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    hex::encode(bytes)
}
