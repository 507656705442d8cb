//! A modern server's `input_required` for a legacy host: we put the questions, and retry for it.

use std::rc::Rc;
use std::time::Duration;

use super::Gateway;
use super::question_table::{MAX_QUESTIONS_PER_SERVER, Purpose};
use crate::diagnose::Diagnosis;
use crate::downstream::{Connection, Task};
use crate::protocol::{Era, compose, translate};
use crate::wire::{Json, Message, Splice};

/// Ends a call whose server would ask for ever.
const MAX_ROUNDS: u32 = 100;
/// A server that asks for a retry and nothing else is shedding load, so each round waits longer.
const PAUSE_PER_ROUND: Duration = Duration::from_millis(20);

pub struct Retrying {
    /// The request as the server first got it, but for its id.
    request: String,
    rounds: u32,
    state: Option<String>,
    inputs: Vec<Input>,
    pause: Option<Task>,
}

struct Input {
    /// As JSON.
    key: String,
    question: u64,
    answer: Option<String>,
}

impl Retrying {
    pub fn new(request: String) -> Box<Self> {
        Box::new(Self {
            request,
            rounds: 0,
            state: None,
            inputs: Vec::new(),
            pause: None,
        })
    }

    pub fn questions(&self) -> impl Iterator<Item = u64> {
        self.inputs.iter().map(|input| input.question)
    }
}

impl Gateway {
    pub(super) fn gather_input(&mut self, call: u64, reply: &Message<'_>) {
        let wanted = reply.result.and_then(|result| result.get("inputRequests"));
        let wanted: Vec<(Json<'_>, Json<'_>)> =
            wanted.into_iter().flat_map(Json::members).collect();
        let Some(from) = self
            .calls
            .open
            .get(&call)
            .map(|call| Rc::clone(&call.connection))
        else {
            return;
        };
        let rounds = self.retrying(call).map_or(0, |retrying| retrying.rounds) + 1;
        if let Some(cause) = self.obstacle(&from, reply, &wanted, rounds) {
            let hint = "use a host that supports what the server needs, or report it to the server's author";
            return self.answered(call, Err(&Diagnosis::new("cannot-ask", cause, hint)));
        }
        let inputs: Vec<Input> = (wanted.into_iter())
            .map(|(key, wanted)| {
                let question = self.ask(
                    Purpose::Input {
                        from: Rc::clone(&from),
                        call,
                    },
                    |number| {
                        let params = wanted.get("params").filter(|params| params.is_object());
                        let params = translate::question_to_legacy(
                            params.unwrap_or(Json::EMPTY_OBJECT),
                            number,
                        );
                        compose::request(number, &wanted.text("method").unwrap_or_default(), params)
                    },
                );
                Input {
                    key: key.to_string(),
                    question,
                    answer: None,
                }
            })
            .collect();
        let pause = inputs
            .is_empty()
            .then(|| self.after(PAUSE_PER_ROUND * rounds, move |gateway| gateway.retry(call)));
        if let Some(retrying) = self.retrying(call) {
            retrying.state = reply
                .request_state
                .filter(|state| !state.is_null())
                .map(|state| state.to_string());
            (retrying.rounds, retrying.inputs, retrying.pause) = (rounds, inputs, pause);
        }
    }

    fn obstacle(
        &self,
        from: &Rc<Connection>,
        reply: &Message<'_>,
        wanted: &[(Json<'_>, Json<'_>)],
        rounds: u32,
    ) -> Option<String> {
        let is_beyond_host = |(_, wanted): &&(Json<'_>, Json<'_>)| {
            let method = wanted.text("method").unwrap_or_default();
            self.host
                .abilities
                .can_answer(&method, wanted.get("params"))
                != Some(true)
        };
        Some(
            if !reply
                .result_type
                .is_some_and(|kind| kind.is("input_required"))
            {
                "it gave a kind of result that this host's protocol revision lacks".to_owned()
            } else if let Some((_, wanted)) = wanted.iter().find(is_beyond_host) {
                format!(
                    "it needs {}, which this host does not support",
                    wanted.text("method").unwrap_or_default()
                )
            } else if wanted.is_empty() && reply.request_state.is_none() {
                "it said that input is required, but asked for none".to_owned()
            } else if rounds > MAX_ROUNDS || wanted.len() > MAX_QUESTIONS_PER_SERVER {
                format!("it asked for input without end (at most {MAX_ROUNDS} rounds are made)")
            } else if self.questions.is_full_for(from) && !wanted.is_empty() {
                "it needs input, and too many of its questions are open already".to_owned()
            } else if self.host.era == Era::Modern && !wanted.is_empty() {
                "it needs input, which a stateless host can give only to a request with protocol fields".to_owned()
            } else if self.host.input_has_ended && !wanted.is_empty() {
                "it needs input, and the host has gone".to_owned()
            } else {
                return None;
            },
        )
    }

    pub(super) fn take_input(&mut self, call: u64, question: u64, answer: &Message<'_>) {
        let Some(result) = answer.result else {
            let said = answer
                .error
                .and_then(|error| error.text("message"))
                .unwrap_or_default();
            let why = Diagnosis::new(
                "input-refused",
                format!("it needs input, which the host refused: {said}"),
                "try again, and answer its question",
            );
            return self.answered(call, Err(&why));
        };
        let Some(retrying) = self.retrying(call) else {
            return;
        };
        for input in retrying
            .inputs
            .iter_mut()
            .filter(|input| input.question == question)
        {
            input.answer = Some(result.to_string());
        }
        if retrying.inputs.iter().all(|input| input.answer.is_some()) {
            self.retry(call);
        }
    }

    fn retry(&mut self, number: u64) {
        let Some(call) = self.calls.open.get_mut(&number) else {
            return;
        };
        let Some(retrying) = &mut call.retrying else {
            return;
        };
        let Ok(
            request @ Message {
                params: Some(params),
                ..
            },
        ) = Message::parse(&retrying.request)
        else {
            return;
        };
        let mut edits = Splice::new(request.text);
        let answers = retrying
            .inputs
            .drain(..)
            .filter_map(|input| Some(format!("{}:{}", input.key, input.answer?)));
        let answers = answers.collect::<Vec<String>>().join(",");
        if !answers.is_empty() {
            edits.set(params, "inputResponses", format!("{{{answers}}}"));
        }
        if let Some(state) = retrying.state.take() {
            edits.set(params, "requestState", state);
        }
        match call.connection.forward(number, &request, edits) {
            Ok(id) => call.id = id,
            Err(why) => return self.answered(number, Err(&why)),
        }
        self.restart_timeout(number);
    }

    fn retrying(&mut self, call: u64) -> Option<&mut Retrying> {
        self.calls.open.get_mut(&call)?.retrying.as_deref_mut()
    }
}
