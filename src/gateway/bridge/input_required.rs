//! A modern server's `input_required` for a legacy host. Each input request (sampling, elicitation
//! or roots) becomes a request to the host, and the call is retried with the answers.

use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;

use crate::diagnose::Diagnosis;
use crate::gateway::events::{Event, Scheduled, Scheduler};
use crate::gateway::routing::{Call, Origin, ServerRequest, ServerRequests};
use crate::gateway::session::Session;
use crate::protocol::ids::{CallId, ServerRequestId};
use crate::protocol::{Era, MAX_OPEN_REQUESTS, compose, translate};
use crate::wire::{Id, Json, Message, Splice};

/// Ends a call whose server would ask for ever.
const MAX_ROUNDS: u32 = 100;
/// A server that asks for a retry and nothing else is shedding load, so each round waits longer.
const DELAY_PER_ROUND: Duration = Duration::from_millis(20);

/// Accepting a URL only opens it. The user then needs time in the browser.
const URL_DELAY_PER_ROUND: Duration = Duration::from_millis(500);
const MAX_URL_DELAY: Duration = Duration::from_secs(5);
const ACCEPTED: &str = r#"{"action":"accept"}"#;

pub struct InputRetries {
    calls: HashMap<CallId, Retry>,
    scheduler: Scheduler,
}

#[derive(Default)]
struct Retry {
    /// The request as the server first got it.
    request: String,
    rounds: u32,
    request_state: Option<String>,
    inputs: Vec<InputRequest>,
    /// The URL elicitations that the user has accepted, which are not put to them again.
    accepted_urls: Vec<String>,
    _delay: Option<Scheduled>,
}

struct InputRequest {
    /// Its key in `inputRequests`, as JSON.
    key: String,
    /// `None` if the host is not asked.
    ours: Option<ServerRequestId>,
    url: Option<String>,
    answer: Option<String>,
}

impl Retry {
    fn is_complete(&self) -> bool {
        self.inputs.iter().all(|input| input.answer.is_some())
    }

    fn schedule(&mut self, call: CallId, scheduler: &Scheduler) {
        let delay = match self.accepted_urls.is_empty() {
            true => DELAY_PER_ROUND * self.rounds,
            false => (URL_DELAY_PER_ROUND * self.rounds).min(MAX_URL_DELAY),
        };
        self._delay = Some(scheduler.after(delay, Event::RetryDue(call)));
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Input {
    /// More answers are to come, or the retry is due later.
    Incomplete,
    Complete,
}

impl InputRetries {
    pub fn new(scheduler: &Scheduler) -> Self {
        Self {
            calls: HashMap::default(),
            scheduler: scheduler.clone(),
        }
    }

    pub fn track(&mut self, call: CallId, request: String) {
        self.calls.entry(call).or_default().request = request;
    }

    pub fn tracks(&self, call: CallId) -> bool {
        self.calls.contains_key(&call)
    }

    /// Returns the requests to the host that the call had made.
    #[inline]
    pub fn remove(&mut self, call: CallId) -> impl Iterator<Item = ServerRequestId> + use<> {
        let inputs = self.calls.remove(&call).map(|retry| retry.inputs);
        inputs
            .unwrap_or_default()
            .into_iter()
            .filter_map(|input| input.ours)
    }

    pub fn ask_host(
        &mut self,
        call: &Call,
        reply: &Message<'_>,
        requests: &mut ServerRequests,
        session: &mut Session,
    ) -> Result<(), Diagnosis> {
        let Some(retry) = self.calls.get_mut(&call.id) else {
            return Ok(());
        };
        let wanted = reply.result.and_then(|result| result.get("inputRequests"));
        let wanted: Vec<(Json<'_>, Json<'_>)> =
            wanted.into_iter().flat_map(Json::members).collect();
        retry.rounds += 1;
        let is_full = requests.is_full_for(&call.to.connection);
        let too_large = || (wanted.iter()).find_map(|(_, one)| session.refuses_size(one.raw()));
        let refusal = why_not_askable(reply, &wanted, retry.rounds, is_full, session);
        if let Some(cause) = refusal.or_else(too_large) {
            let hint = "use a host that supports what the server needs, or report it to the server's author";
            return Err(Diagnosis::new("cannot-ask", cause, hint));
        }
        for (key, wanted) in wanted {
            let params = wanted.get("params").filter(|params| params.is_object());
            let is_url = |params: &Json<'_>| params.get("mode").is_some_and(|mode| mode.is("url"));
            let url = params
                .filter(is_url)
                .and_then(|it| it.text("url"))
                .map(String::from);
            let mut input = InputRequest {
                key: key.to_string(),
                ours: None,
                url,
                answer: None,
            };
            if input
                .url
                .as_ref()
                .is_some_and(|url| retry.accepted_urls.contains(url))
            {
                input.answer = Some(ACCEPTED.to_owned());
                retry.inputs.push(input);
                continue;
            }
            let request = ServerRequest {
                from: Rc::clone(&call.to.connection),
                id: Id::new(key),
                origin: Origin::InputRequired(call.id),
                belongs_to: call.request(),
                blocks: call.outgoing..=call.outgoing,
                task: None,
            };
            let ours = requests.send(request, wanted.raw().len(), session, |ours| {
                let params =
                    translate::from_input_request(params.unwrap_or(Json::EMPTY_OBJECT), ours);
                compose::request(ours, &wanted.text("method").unwrap_or_default(), params)
            });
            input.ours = Some(ours);
            retry.inputs.push(input);
        }
        let state = reply.request_state.filter(|state| !state.is_null());
        retry.request_state = state.map(|state| state.to_string());
        if retry.is_complete() {
            retry.schedule(call.id, &self.scheduler);
        }
        Ok(())
    }

    pub fn on_input(
        &mut self,
        call: CallId,
        id: ServerRequestId,
        reply: &Message<'_>,
    ) -> Result<Input, Diagnosis> {
        let Some(result) = reply.result else {
            let message = reply.error.and_then(|error| error.text("message"));
            let message = message.unwrap_or_default();
            let cause = format!("it needs input, which the host refused: {message}");
            let hint = "try again, and answer its question";
            return Err(Diagnosis::new("input-refused", cause, hint));
        };
        let Some(retry) = self.calls.get_mut(&call) else {
            return Ok(Input::Incomplete);
        };
        let is_accepted = result.get("action").is_some_and(|it| it.is("accept"));
        if let Some(input) = retry.inputs.iter_mut().find(|input| input.ours == Some(id)) {
            input.answer = Some(result.to_string());
            input.url.take_if(|_| !is_accepted);
            retry.accepted_urls.extend(input.url.clone());
        }
        if !retry.is_complete() {
            return Ok(Input::Incomplete);
        } else if retry.inputs.iter().all(|input| input.url.is_none()) {
            return Ok(Input::Complete);
        }
        retry.schedule(call, &self.scheduler);
        Ok(Input::Incomplete)
    }

    /// The request again, with the answers and the server's state.
    pub fn take_retry(&mut self, call: CallId) -> Option<String> {
        let retry = self.calls.get_mut(&call)?;
        let request = Message::parse(&retry.request).ok()?;
        let (params, mut edits) = (request.params?, Splice::new(request.text));
        let inputs = retry.inputs.drain(..);
        let answers = inputs.filter_map(|input| Some(format!("{}:{}", input.key, input.answer?)));
        let answers = answers.collect::<Vec<String>>().join(",");
        if !answers.is_empty() {
            edits.set(params, "inputResponses", format!("{{{answers}}}"));
        }
        if let Some(state) = retry.request_state.take() {
            edits.set(params, "requestState", state);
        }
        Some(edits.finish())
    }
}

/// Why the host cannot be asked for this input.
fn why_not_askable(
    reply: &Message<'_>,
    wanted: &[(Json<'_>, Json<'_>)],
    rounds: u32,
    is_full: bool,
    session: &Session,
) -> Option<String> {
    let unsupported = wanted.iter().find_map(|(_, wanted)| {
        let method = wanted.text("method").unwrap_or_default();
        let capabilities = session.capabilities();
        (capabilities.can_answer(&method, wanted.get("params")) != Some(true)).then_some(method)
    });
    let kind = reply.result_type;
    let cause = if !kind.is_some_and(|kind| kind.is("input_required")) {
        "it gave a kind of result that this host's protocol revision lacks"
    } else if let Some(method) = unsupported {
        &format!("it needs {method}, which this host does not support")
    } else if wanted.is_empty() && reply.request_state.is_none() {
        "it said that input is required, but asked for none"
    } else if rounds > MAX_ROUNDS || wanted.len() > MAX_OPEN_REQUESTS {
        &format!("it asked for input without end (at most {MAX_ROUNDS} rounds are made)")
    } else if wanted.is_empty() {
        return None;
    } else if is_full {
        "it needs input, and too many of its questions are open already"
    } else if session.era() == Era::Modern {
        "it needs input, which a stateless host can give only to a request with protocol fields"
    } else if session.input_has_ended() {
        "it needs input, and the host has gone"
    } else {
        return None;
    };
    Some(cause.to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::gateway::testing::{TestHost, destination, message};

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn the_retry_has_every_answer_and_the_servers_state() {
        let (mut host, (to, _open)) = (
            TestHost::operating(Era::Legacy).await,
            destination(Era::Modern).await,
        );
        let (mut retries, mut requests) = (
            InputRetries::new(&host.events.scheduler),
            ServerRequests::default(),
        );
        let id = host.call(&to);
        retries.track(id, compose::request(1, "tools/call", "{}"));
        let mut ask = |retries: &mut InputRetries, method: &str| {
            let wanted = json!({"a": {"method": "roots/list"}, "b": {"method": method}});
            let result = json!({"resultType": "input_required", "inputRequests": wanted, "requestState": "s"});
            let (call, reply) = (
                host.calls.get(id).unwrap(),
                message(json!({"id": 1, "result": result})),
            );
            retries.ask_host(call, &reply, &mut requests, &mut host.session)
        };
        assert_eq!(
            ask(&mut retries, "sampling/createMessage")
                .unwrap_err()
                .code,
            "cannot-ask"
        );
        ask(&mut retries, "elicitation/create").unwrap();
        let mut answer = |ours: u64| {
            retries.on_input(
                id,
                ServerRequestId(ours),
                &message(json!({"id": ours, "result": {"n": ours}})),
            )
        };
        assert_eq!(
            [answer(2), answer(1)],
            [Ok(Input::Incomplete), Ok(Input::Complete)]
        );
        let retry: serde_json::Value =
            serde_json::from_str(&retries.take_retry(id).unwrap()).unwrap();
        assert_eq!(
            retry["params"],
            json!({"inputResponses": {"a": {"n": 1}, "b": {"n": 2}}, "requestState": "s"})
        );
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn an_accepted_url_is_not_asked_again_and_its_retries_slow_down() {
        let mut host = TestHost::new(Era::Legacy);
        let capabilities = json!({"elicitation": {"url": {}}});
        let (key, _) = host.request("initialize", json!({"capabilities": capabilities}));
        host.session.cancel(key);
        let (to, _open) = destination(Era::Modern).await;
        let (id, mut requests) = (host.call(&to), ServerRequests::default());
        let mut retries = InputRetries::new(&host.events.scheduler);
        retries.track(id, compose::request(1, "tools/call", "{}"));
        let params = json!({"mode": "url", "url": "https://example.com/a", "message": "Sign in"});
        let wanted = json!({"a": {"method": "elicitation/create", "params": params}});
        let result = json!({"resultType": "input_required", "inputRequests": wanted});
        let reply = message(json!({"id": 1, "result": result}));
        for round in 1..=3 {
            let call = host.calls.get(id).unwrap();
            (retries.ask_host(call, &reply, &mut requests, &mut host.session)).unwrap();
            if round == 1 {
                let yes = message(json!({"id": 1, "result": {"action": "accept"}}));
                let input = retries.on_input(id, ServerRequestId(1), &yes);
                assert_eq!(input, Ok(Input::Incomplete));
            }
            let (wait, early) = (URL_DELAY_PER_ROUND * round, Duration::from_millis(50));
            assert_eq!(host.events.within(wait - early).await, []);
            assert_eq!(host.events.within(early).await, [Event::RetryDue(id)]);
            assert!(retries.take_retry(id).unwrap().contains(ACCEPTED));
        }
        assert_eq!(host.received.take().await.len(), 1);
    }
}
