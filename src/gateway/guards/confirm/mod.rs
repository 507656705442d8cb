//! `confirm`: asks the user before a call, by elicitation or on a command's terminal.

mod arguments;
mod question;
mod request_states;

use std::collections::BTreeMap;

use self::arguments::Digest;
use self::request_states::{Pending, RequestStates, Round};
use crate::downstream::Context;
use crate::files::run_blocking;
use crate::gateway::events::{Event, Scheduled, Scheduler};
use crate::gateway::routing::Routable;
use crate::gateway::session::{Answer, Session, Stage};
use crate::protocol::ids::{RequestKey, ServerRequestId};
use crate::protocol::{Era, MAX_OPEN_REQUESTS, compose};
use crate::transcript;
use crate::wire::{Json, MAX_MESSAGE_BYTES, Message, Splice, quote};

const METHOD: &str = "elicitation/create";
/// Our question's key in `inputRequests`.
const INPUT_KEY: &str = "trunkline.confirm";

/// Shows a question on the terminal, and blocks until it is answered.
pub type Prompt = fn(&str) -> Decision;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Accepted,
    Declined,
    /// The question was dismissed, or its call was cancelled.
    Cancelled,
    /// There was no way to ask, or no answer came back. With the reason.
    Unavailable(&'static str),
}

impl Decision {
    /// From the result of an elicitation. Only `accept` is a yes.
    pub fn of(result: Option<Json<'_>>) -> Self {
        match result.and_then(|result| result.text("action")).as_deref() {
            Some("accept") => Self::Accepted,
            Some("decline") => Self::Declined,
            Some("cancel") => Self::Cancelled,
            _ => Self::Unavailable("the host gave no answer"),
        }
    }
}

/// A tool, by its server's id and the server's own name for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tool {
    pub server: String,
    pub name: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Consent {
    Given,
    Requested,
}

pub struct Confirmations {
    context: Context,
    scheduler: Scheduler,
    /// A command's, which stands in for the host.
    prompt: Option<Prompt>,
    /// Those whose request stays open meanwhile. A stateless host's are in `states`.
    questions: BTreeMap<RequestKey, Question>,
    states: RequestStates,
    /// A yes belongs to one request, and so to its arguments. A stateless one has their digest.
    accepted: BTreeMap<RequestKey, (Tool, Option<Digest>)>,
}

struct Question {
    tool: Tool,
    /// The request, which is routed again after a yes.
    request: String,
    channel: Channel,
}

enum Channel {
    Host(ServerRequestId),
    Terminal(#[expect(dead_code, reason = "dropping it drops the answer")] Scheduled),
}

impl Confirmations {
    pub fn new(context: &Context, scheduler: &Scheduler) -> Self {
        Self {
            context: context.clone(),
            scheduler: scheduler.clone(),
            prompt: None,
            questions: BTreeMap::new(),
            states: RequestStates::default(),
            accepted: BTreeMap::new(),
        }
    }

    pub fn use_prompt(&mut self, prompt: Prompt) {
        self.prompt = Some(prompt);
    }

    /// Lets a call pass that the user has accepted, and asks about any other.
    pub fn check(
        &mut self,
        request: &Routable<'_>,
        tool: Tool,
        session: &mut Session,
    ) -> Result<Consent, Answer> {
        // What the server would get, which through search is not what the host sent.
        let (key, outgoing) = (request.key, request.edits.to_text());
        let params = Message::parse(&outgoing).ok().and_then(|call| call.params);
        let params = params.unwrap_or(Json::EMPTY_OBJECT);
        let asked = match arguments::ambiguity(params) {
            Some(why) => Err(why),
            None if self.accepted.get(&key).is_some_and(|yes| yes.0 == tool) => {
                return Ok(Consent::Given);
            }
            None => {
                let text = question::text(&tool, params.get("arguments"));
                self.ask(request, &tool, text, session)
            }
        };
        asked.or_else(|why| self.record(key, &tool, Decision::Unavailable(why)))?;
        Ok(Consent::Requested)
    }

    /// The request whose question has this id.
    pub fn asked_as(&self, id: ServerRequestId) -> Option<RequestKey> {
        let mut questions = self.questions.iter();
        let found = questions.find(|(_, it)| matches!(it.channel, Channel::Host(own) if own == id));
        found.map(|(key, _)| *key)
    }

    pub fn open_questions(&self) -> Vec<RequestKey> {
        self.questions.keys().copied().collect()
    }

    /// Returns the request after a yes, and answers it after anything else.
    pub fn decide(
        &mut self,
        key: RequestKey,
        decision: Decision,
        session: &mut Session,
    ) -> Option<String> {
        let question = self.questions.remove(&key)?;
        session.set_stage(key, Stage::Received);
        if let Err(refusal) = self.record(key, &question.tool, decision) {
            session.answer(key, refusal);
            return None;
        }
        self.accept(key, (question.tool, None), session);
        Some(question.request)
    }

    /// The host has cancelled the call.
    pub fn withdraw(&mut self, key: RequestKey, session: &mut Session) {
        if let Some(Channel::Host(id)) = self.questions.get(&key).map(|it| &it.channel) {
            session.withdraw_request(*id, Some(key), "its call was cancelled");
        }
        self.decide(key, Decision::Cancelled, session);
    }

    #[inline]
    pub fn has_our_state(request: &Message<'_>) -> bool {
        request.request_state.is_some_and(RequestStates::is_ours)
    }

    /// Takes a stateless host's retry, and returns it as it would be had we not asked.
    pub fn resume(
        &mut self,
        key: RequestKey,
        retry: &Message<'_>,
        session: &Session,
    ) -> Result<String, Answer> {
        let pending = self.states.take(retry).ok_or_else(|| {
            Answer::invalid_params(
                "this requestState is unknown, used or expired, or belongs to another call; this request was not sent",
            )
        })?;
        let params = retry.params.unwrap_or(Json::EMPTY_OBJECT);
        let mut edits = Splice::new(retry.text);
        edits.remove(params, &["requestState"]);
        if let Some(state) = &pending.request_state {
            edits.append(params, format!(r#""requestState":{state}"#));
        }
        if let Round::Question { input_responses } = &pending.round {
            edits.remove(params, &["inputResponses"]);
            if let Some(earlier) = input_responses {
                edits.append(params, format!(r#""inputResponses":{earlier}"#));
            }
            // The specification has a missing answer asked for again.
            let Some(answer) = params.at(&["inputResponses", INPUT_KEY]) else {
                return Ok(edits.finish());
            };
            self.record(key, &pending.tool, Decision::of(Some(answer)))?;
        }
        self.accept(key, (pending.tool, Some(pending.digest)), session);
        Ok(edits.finish())
    }

    /// A server has answered an accepted call with `input_required`. The host's retry is the same
    /// call, so a state of ours carries the yes, and stands in for the server's.
    pub fn carry_over(&mut self, key: RequestKey, reply: &Message<'_>, edits: &mut Splice<'_>) {
        if let (Some(result), Some((tool, Some(digest)))) =
            (reply.result, self.accepted.remove(&key))
        {
            let state = self.states.issue(Pending {
                tool,
                digest,
                request_state: reply.request_state.map(|state| state.to_string()),
                round: Round::ServerInput,
            });
            edits.set(result, "requestState", quote(&state));
        }
    }

    /// Fails with the reason why the user cannot be asked.
    fn ask(
        &mut self,
        request: &Routable<'_>,
        tool: &Tool,
        text: String,
        session: &mut Session,
    ) -> Result<(), &'static str> {
        let (key, message) = (request.key, request.message);
        let held = self.questions.values().map(|it| it.request.len());
        if held.len() >= MAX_OPEN_REQUESTS || held.sum::<usize>() > MAX_MESSAGE_BYTES {
            return Err("too many questions are open already");
        }
        let schema = r#"{"type":"object","properties":{}}"#;
        let params = format!(
            r#"{{"message":{},"requestedSchema":{schema}}}"#,
            quote(&text)
        );
        let channel = if let Some(prompt) = self.prompt {
            let answer =
                async move { Event::Decided(key, run_blocking(move || prompt(&text)).await) };
            Channel::Terminal(self.scheduler.when(answer))
        } else if let Some(why) = why_host_cannot_ask(request, &params, session) {
            return Err(why);
        } else if request.era == Era::Legacy {
            Channel::Host(session.send_question(key, |id| compose::request(id, METHOD, params)))
        } else {
            let state = self.states.issue(Pending {
                tool: tool.clone(),
                digest: arguments::digest(message),
                request_state: message.request_state.map(|state| state.to_string()),
                round: Round::Question {
                    input_responses: message.param("inputResponses").map(|it| it.to_string()),
                },
            });
            let input = format!(r#""{INPUT_KEY}":{{"method":"{METHOD}","params":{params}}}"#);
            session.set_stage(key, Stage::Confirming);
            session.answer(key, Answer::InputRequired(input, Some(state)));
            return Ok(());
        };
        let question = Question {
            tool: tool.clone(),
            request: message.text.to_owned(),
            channel,
        };
        self.questions.insert(key, question);
        Ok(())
    }

    /// Those of closed requests go here, so that closing a request costs nothing.
    fn accept(&mut self, key: RequestKey, yes: (Tool, Option<Digest>), session: &Session) {
        (self.accepted).retain(|key, _| session.request(*key).is_some());
        self.accepted.insert(key, yes);
    }

    /// Fails with the call's answer, unless it is a yes.
    fn record(&self, key: RequestKey, tool: &Tool, decision: Decision) -> Result<(), Answer> {
        let (word, reason) = match decision {
            Decision::Accepted => ("accepted", None),
            Decision::Declined => ("declined", None),
            Decision::Cancelled => ("cancelled", None),
            Decision::Unavailable(why) => ("unavailable", Some(why)),
        };
        let Tool { server, name } = tool;
        let event = transcript::Event::Confirm {
            call: key.0,
            tool: name.clone(),
            decision: word,
            reason,
        };
        self.context.record(server, event);
        let why = match reason {
            _ if decision == Decision::Accepted => return Ok(()),
            None => {
                format!("the user {word} it. Do not try again, or another way, unless they ask.")
            }
            Some(why) => format!(
                "\"confirm\" in Trunkline's config has the user asked first, but {why}. \
                 The user can run it with `trunkline call` in a terminal, or change that key."
            ),
        };
        Err(Answer::Failure(format!(
            "The call of `{name}` was not sent to the server `{server}`: {why}"
        )))
    }
}

fn why_host_cannot_ask(
    request: &Routable<'_>,
    params: &str,
    session: &Session,
) -> Option<&'static str> {
    let capabilities = session.request(request.key).map(|open| open.capabilities);
    if capabilities.and_then(|own| own.can_answer(METHOD, None)) != Some(true) {
        Some("this host cannot ask: it does not support elicitation by form")
    } else if request.era == Era::Legacy && session.era() == Era::Modern {
        Some("a stateless host can be asked only in a request with protocol fields")
    } else if session.input_has_ended() {
        Some("the host has gone")
    } else {
        (session.refuses_size(params)).map(|_| "the question is too large for this host")
    }
}
