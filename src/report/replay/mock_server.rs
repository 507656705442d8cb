//! Acts as a recorded server. It has no I/O: lines go in, and actions come out.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::recorded::{Action, Body, Exchange, RecordedServer, Step, portable_params, target_of};
use crate::protocol::{LATEST_LEGACY, code, compose, meta};
use crate::report::show::describe::payload_of_head;
use crate::wire::{Json, Message, Splice};

pub struct MockServer<'a> {
    recording: &'a RecordedServer,
    played: Vec<bool>,
    /// Exchanges that wait for the answer to a server request, by its id.
    suspended: HashMap<String, (LiveRequest, &'a [Step])>,
    /// The id of the client's `subscriptions/listen`.
    subscription: Option<String>,
}

/// The parts of a live request that its replayed messages must carry.
#[derive(Default)]
struct LiveRequest {
    id: String,
    method: String,
    progress_token: Option<String>,
}

impl<'a> MockServer<'a> {
    pub fn new(recording: &'a RecordedServer) -> Self {
        Self {
            recording,
            played: vec![false; recording.exchanges.len()],
            suspended: HashMap::new(),
            subscription: None,
        }
    }

    pub fn start(&mut self) -> Vec<Action> {
        self.play(LiveRequest::default(), &self.recording.startup)
    }

    pub fn receive(&mut self, line: &str) -> Vec<Action> {
        let Ok(message @ Message { id: Some(id), .. }) = Message::parse(line) else {
            return Vec::new();
        };
        if message.method.is_none() {
            let resumed = self.suspended.remove(id.raw());
            return resumed.map_or_else(Vec::new, |(request, rest)| self.play(request, rest));
        }
        let token = message.meta.and_then(|meta| meta.get(meta::PROGRESS_TOKEN));
        let request = LiveRequest {
            id: id.to_string(),
            method: message.method_name().into(),
            progress_token: token.map(|token| token.to_string()),
        };
        if request.method == "subscriptions/listen" {
            self.subscription = Some(request.id.clone());
        }
        match self.best_match(&request.method, &portable_params(&message)) {
            Some(exchange) => self.play(request, &exchange.steps),
            None => vec![Action::Stdout(self.fallback_reply(&request))],
        }
    }

    /// Prefers equal params, then recorded order. Unequal ones will do, since masked values differ.
    fn best_match(&mut self, method: &str, params: &str) -> Option<&'a Exchange> {
        let (target, live_params) = (target_of(params), params.parse::<Value>().ok());
        let exchanges = self.recording.exchanges.iter().enumerate();
        let (index, exchange) = exchanges
            .filter(|(_, exchange)| exchange.method == method && exchange.target() == target)
            .min_by_key(|&(index, exchange)| {
                let is_equal = exchange.params == params
                    || live_params.is_some() && exchange.params.parse().ok() == live_params;
                let is_played = self.played[index];
                let order = if is_played { usize::MAX - index } else { index };
                (!is_equal, order)
            })?;
        self.played[index] = true;
        Some(exchange)
    }

    fn play(&mut self, request: LiveRequest, steps: &'a [Step]) -> Vec<Action> {
        let mut actions = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            match step {
                Step::Reply(body) => actions.push(Action::Stdout(self.reply(&request, body))),
                Step::Act(action) => actions.push(action.clone()),
                Step::Send(text) => {
                    let Ok(message) = Message::parse(text) else {
                        continue;
                    };
                    actions.extend(self.rewrite_ids(&request, &message).map(Action::Stdout));
                    let is_awaited = |step: &Step| matches!(step, Step::Reply(_));
                    if let Some(id) = message.id
                        && steps[index..].iter().any(is_awaited)
                    {
                        self.suspended
                            .insert(id.to_string(), (request, &steps[index + 1..]));
                        break;
                    }
                }
            }
        }
        actions
    }

    /// None for a notification that this client did not ask for.
    fn rewrite_ids(&self, request: &LiveRequest, message: &Message) -> Option<String> {
        let mut edits = Splice::new(message.text);
        if let Some(token) = message.param(meta::PROGRESS_TOKEN) {
            edits.replace(token, request.progress_token.clone()?);
        }
        if let Some(id) = (message.meta).and_then(|meta| meta.get(meta::SUBSCRIPTION_ID)) {
            edits.replace(id, self.subscription.clone()?);
        }
        Some(edits.finish())
    }

    fn reply(&self, request: &LiveRequest, body: &Body) -> String {
        let Some(recorded) = body.message() else {
            return self.fallback_reply(request);
        };
        let Some(head) = &body.head else {
            let mut edits = Splice::new(recorded.text);
            edits.set(recorded.root(), "id", request.id.clone());
            return edits.finish();
        };
        let notice = format!("[the recorded reply was cut] {}", payload_of_head(head));
        match recorded.error {
            Some(error) => {
                let recorded_code = error.get("code").and_then(Json::as_i64);
                let code = recorded_code.unwrap_or(code::INTERNAL_ERROR);
                compose::refusal(&request.id, code, &notice)
            }
            None if request.method == "tools/call" => {
                let outcome = format!(r#","isError":{}"#, recorded.is_error);
                compose::result(&request.id, compose::text_result(&notice, &outcome))
            }
            None => self.fallback_reply(request),
        }
    }

    /// For a request with no whole reply on record: just enough to let the recorded calls be made.
    fn fallback_reply(&self, request: &LiveRequest) -> String {
        let exchanges = &self.recording.exchanges;
        let was_recorded =
            |method: &str| exchanges.iter().any(|exchange| exchange.method == method);
        // An earlier handshake was the probe that the server refused.
        let mut methods = exchanges.iter().rev().map(|exchange| &*exchange.method);
        let handshake = methods.find(|method| matches!(*method, "initialize" | "server/discover"));
        let result = match &*request.method {
            "ping" | "logging/setLevel" => json!({}),
            "initialize" if handshake != Some("server/discover") => {
                json!({
                    "protocolVersion": LATEST_LEGACY,
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "trunkline-replay", "version": env!("CARGO_PKG_VERSION")},
                })
            }
            "tools/list" => {
                let calls = exchanges
                    .iter()
                    .filter(|exchange| exchange.method == "tools/call");
                let names: BTreeSet<_> = calls.filter_map(Exchange::target).collect();
                let tool = |name| json!({"name": name, "description": "Replays a recorded call", "inputSchema": {"type": "object", "properties": {}}});
                json!({"tools": names.into_iter().map(tool).collect::<Vec<_>>()})
            }
            method => {
                let code = match was_recorded(method) {
                    true => code::INVALID_PARAMS,
                    false => code::METHOD_NOT_FOUND,
                };
                let message = format!("the recording has no whole reply to this {method}");
                return compose::refusal(&request.id, code, &message);
            }
        };
        compose::result(&request.id, result)
    }
}
