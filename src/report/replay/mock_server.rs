//! Acts as a recorded server. It has no I/O: lines go in, and actions come out.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::recorded::{Body, Scene, Script, Step, portable_params, target_of};
use crate::protocol::{LATEST_LEGACY, code, compose, meta};
use crate::report::show::describe::payload_of_head;
use crate::wire::{Json, Message, Splice};

pub enum Action {
    Stdout(String),
    Stderr(String),
    Exit(u8),
}

pub struct StandIn<'a> {
    script: &'a Script,
    played: Vec<bool>,
    /// Scenes that wait for the answer to a request of the server's, by that request's id.
    paused: HashMap<String, (Cue, &'a [Step])>,
    /// The id of the client's `subscriptions/listen`.
    subscription: Option<String>,
}

/// What ties a recorded scene to the live request.
#[derive(Default)]
struct Cue {
    id: String,
    method: String,
    progress_token: Option<String>,
}

impl<'a> StandIn<'a> {
    pub fn new(script: &'a Script) -> Self {
        Self {
            script,
            played: vec![false; script.scenes.len()],
            paused: HashMap::new(),
            subscription: None,
        }
    }

    pub fn start(&mut self) -> Vec<Action> {
        self.play(Cue::default(), &self.script.opening)
    }

    pub fn receive(&mut self, line: &str) -> Vec<Action> {
        let Ok(message @ Message { id: Some(id), .. }) = Message::parse(line) else {
            return Vec::new();
        };
        if message.method.is_none() {
            return self
                .paused
                .remove(id.raw())
                .map_or_else(Vec::new, |(cue, rest)| self.play(cue, rest));
        }
        let token = message.meta.and_then(|meta| meta.get(meta::PROGRESS_TOKEN));
        let cue = Cue {
            id: id.to_string(),
            method: message.method_name().into(),
            progress_token: token.map(|token| token.to_string()),
        };
        if cue.method == "subscriptions/listen" {
            self.subscription = Some(cue.id.clone());
        }
        match self.choose(&cue.method, &portable_params(&message)) {
            Some(scene) => self.play(cue, &scene.steps),
            None => vec![Action::Stdout(self.improvise(&cue))],
        }
    }

    /// Equal params count most, then order. Others will do, since a masked value cannot be matched.
    fn choose(&mut self, method: &str, params: &str) -> Option<&'a Scene> {
        let (target, asked) = (target_of(params), params.parse::<Value>().ok());
        let scenes = self.script.scenes.iter().enumerate();
        let (index, scene) = scenes
            .filter(|(_, scene)| scene.method == method && scene.target() == target)
            .min_by_key(|&(index, scene)| {
                let is_equal =
                    scene.params == params || asked.is_some() && scene.params.parse().ok() == asked;
                let order = if self.played[index] {
                    usize::MAX - index
                } else {
                    index
                };
                (!is_equal, order)
            })?;
        self.played[index] = true;
        Some(scene)
    }

    fn play(&mut self, cue: Cue, steps: &'a [Step]) -> Vec<Action> {
        let mut actions = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            match step {
                Step::Reply(body) => actions.push(Action::Stdout(self.reply(&cue, body))),
                Step::Noise(line) => actions.push(Action::Stdout(line.clone())),
                Step::Stderr(line) => actions.push(Action::Stderr(line.clone())),
                Step::Exit(code) => actions.push(Action::Exit(*code)),
                Step::Send(text) => {
                    let Ok(message) = Message::parse(text) else {
                        continue;
                    };
                    actions.extend(self.readdress(&cue, &message).map(Action::Stdout));
                    let is_awaited = |step: &Step| matches!(step, Step::Reply(_));
                    if let Some(id) = message.id
                        && steps[index..].iter().any(is_awaited)
                    {
                        self.paused
                            .insert(id.to_string(), (cue, &steps[index + 1..]));
                        break;
                    }
                }
            }
        }
        actions
    }

    /// None for a notification that this client did not ask for.
    fn readdress(&self, cue: &Cue, message: &Message) -> Option<String> {
        let mut edits = Splice::new(message.text);
        if let Some(token) = message.param(meta::PROGRESS_TOKEN) {
            edits.replace(token, cue.progress_token.clone()?);
        }
        if let Some(id) = message
            .meta
            .and_then(|meta| meta.get(meta::SUBSCRIPTION_ID))
        {
            edits.replace(id, self.subscription.clone()?);
        }
        Some(edits.finish())
    }

    fn reply(&self, cue: &Cue, body: &Body) -> String {
        let Some(recorded) = body.message() else {
            return self.improvise(cue);
        };
        let Some(head) = &body.head else {
            let mut edits = Splice::new(recorded.text);
            edits.set(recorded.root(), "id", cue.id.clone());
            return edits.finish();
        };
        let excuse = format!("[the recorded reply was cut] {}", payload_of_head(head));
        match recorded.error {
            Some(error) => {
                let recorded_code = error.get("code").and_then(Json::as_i64);
                compose::refusal(
                    &cue.id,
                    recorded_code.unwrap_or(code::INTERNAL_ERROR),
                    &excuse,
                )
            }
            None if cue.method == "tools/call" => {
                let outcome = format!(r#","isError":{}"#, recorded.is_error);
                compose::result(&cue.id, compose::text_result(&excuse, &outcome))
            }
            None => self.improvise(cue),
        }
    }

    /// For a request with no whole reply on record: just enough to let the recorded calls be made.
    fn improvise(&self, cue: &Cue) -> String {
        let has_scene = |method: &str| {
            self.script
                .scenes
                .iter()
                .any(|scene| scene.method == method)
        };
        let result = match &*cue.method {
            "ping" | "logging/setLevel" => json!({}),
            "initialize" if has_scene("initialize") || !has_scene("server/discover") => json!({
                "protocolVersion": LATEST_LEGACY,
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "trunkline-replay", "version": env!("CARGO_PKG_VERSION")},
            }),
            "tools/list" => {
                let calls = self
                    .script
                    .scenes
                    .iter()
                    .filter(|scene| scene.method == "tools/call");
                let names: BTreeSet<_> = calls.filter_map(Scene::target).collect();
                let tool = |name| json!({"name": name, "description": "Replays a recorded call", "inputSchema": {"type": "object"}});
                json!({"tools": names.into_iter().map(tool).collect::<Vec<_>>()})
            }
            method => {
                let code = if has_scene(method) {
                    code::INVALID_PARAMS
                } else {
                    code::METHOD_NOT_FOUND
                };
                return compose::refusal(
                    &cue.id,
                    code,
                    &format!("the recording has no whole reply to this {method}"),
                );
            }
        };
        compose::result(&cue.id, result)
    }
}
