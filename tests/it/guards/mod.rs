//! `confirm` and `readOnly`, on every path to a tool.

mod commands;
mod confirm;
mod edits;
mod read_only;
mod stateless;

use serde_json::{Value, json};

use crate::support::*;

const ELICIT: &str = "elicitation/create";
const ERAS: [Era; 2] = [Era::Legacy, Era::Modern];

fn marked(name: &str, hint: impl Into<Value>) -> Value {
    let annotations = json!({"readOnlyHint": hint.into()});
    json!({"name": name, "inputSchema": {"type": "object"}, "annotations": annotations})
}

/// `look` is marked read-only, and `echo` and `run` are not.
fn tools(era: Era) -> Spec {
    Spec::of(era).with_tool(marked("look", true))
}

fn guarded(era: Era, keys: Value) -> (Sandbox, TestServer) {
    let sandbox = Sandbox::new();
    let server = sandbox.add_with("a", tools(era), keys);
    (sandbox, server)
}

fn calls(server: &TestServer) -> usize {
    server.received("tools/call").len()
}

/// One elicitation, as a host of either era gets it.
struct Question {
    call: u64,
    params: Value,
    message: Message,
}

impl Question {
    /// Makes a call, which must lead to a question.
    #[track_caller]
    fn about(host: &mut Host, params: Value) -> Self {
        let call = host.send("tools/call", params.clone());
        Self::next(host, call, params)
    }

    #[track_caller]
    fn next(host: &mut Host, call: u64, params: Value) -> Self {
        let message = match host.era {
            Era::Legacy => host.expect(ELICIT),
            Era::Modern => host.reply(call),
        };
        Self {
            call,
            params,
            message,
        }
    }

    #[track_caller]
    fn input(&self) -> (&String, &Value) {
        let inputs = self.message.result()["inputRequests"].as_object();
        inputs.and_then(|all| all.iter().next()).expect("an input")
    }

    #[track_caller]
    fn text(&self) -> &str {
        let is_request = self.message["method"] == ELICIT;
        let request = if is_request {
            &self.message.json
        } else {
            self.input().1
        };
        request["params"]["message"].as_str().unwrap()
    }

    /// The params of a stateless host's retry.
    fn retry(&self, action: &str) -> Value {
        let state = &self.message.result()["requestState"];
        let answers = json!({self.input().0: {"action": action}});
        let more = json!({"requestState": state, "inputResponses": answers});
        merged(self.params.clone(), more)
    }

    /// Returns the id of the request that the call goes on under.
    fn send(&self, host: &mut Host, action: &str) -> u64 {
        if host.era == Era::Modern {
            return host.send("tools/call", self.retry(action));
        }
        host.answer(&self.message, json!({"action": action}));
        self.call
    }

    #[track_caller]
    fn answer(&self, host: &mut Host, action: &str) -> Message {
        let id = self.send(host, action);
        host.reply(id)
    }
}

fn call_of(name: &str, arguments: Value) -> Value {
    json!({"name": name, "arguments": arguments})
}

/// The decisions in the latest run's transcript.
fn decisions(sandbox: &Sandbox) -> Vec<String> {
    let shown = sandbox.run(&["transcript", "show", "--json"]).exits(0);
    let items = shown.stdout.lines().map(|line| line.parse().unwrap());
    let decision = |item: Value| Some(item["decision"].as_str()?.to_owned());
    items.filter_map(decision).collect()
}
