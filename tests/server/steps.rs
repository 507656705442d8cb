//! Carries out the steps of one request.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::answers::{self, Answer};
use crate::server::{Request, Server, notify, write, write_stderr};
use crate::spec::{Step, meta};
use crate::{faults, tasks};

const LEVELS: [&str; 8] = [
    "debug",
    "info",
    "notice",
    "warning",
    "error",
    "critical",
    "alert",
    "emergency",
];

/// Whether a step needs a thread, so that the server goes on reading.
pub fn waits(step: &Step) -> bool {
    use Step::{Ask, Flood, FloodStderr, Hang, Sleep, WaitFor};
    matches!(
        step,
        Ask(_) | Flood(..) | FloodStderr(..) | Hang | Sleep(_) | WaitFor(_)
    )
}

pub struct Run {
    server: Arc<Server>,
    request: Request,
    answers: Vec<Value>,
    replied: bool,
    task: Option<String>,
}

impl Run {
    pub fn new(server: &Arc<Server>, request: Request) -> Self {
        Self {
            server: server.clone(),
            request,
            answers: Vec::new(),
            replied: false,
            task: None,
        }
    }

    pub fn finish(mut self, steps: &[Step]) {
        let first = self.resume();
        for (index, step) in steps.iter().enumerate().skip(first) {
            match step {
                Step::Ask(server_requests) if self.server.is_modern() => {
                    return self.require_input(server_requests, index + 1);
                }
                step => self.perform(step),
            }
        }
        if let Some(id) = &self.task {
            let result = answers::tool_result(&self.server, &self.request.params, &self.answers);
            tasks::end(&self.server, id, result);
        } else if !self.replied {
            self.perform(&Step::Reply);
        }
    }

    fn perform(&mut self, step: &Step) {
        let server = self.server.clone();
        match step {
            Step::Reply => {
                if let Some(reply) = self.default_reply() {
                    write(format!("{reply}\n").as_bytes());
                }
            }
            Step::Result(text) => self.reply("result", &self.fill_in(text)),
            Step::Error(text) => self.reply("error", &self.fill_in(text)),
            Step::NoReply => self.replied = true,
            Step::LargeReply(bytes) => self.reply_large(*bytes),
            Step::Task(id) => {
                self.reply("result", &tasks::begin(&server, id).to_string());
                self.task = Some(id.clone());
            }
            Step::Stdout(text) => write(self.fill_in_with_reply(text).as_bytes()),
            Step::Bytes(bytes) => write(bytes),
            Step::Stderr(line) => write_stderr(&format!("{line}\n")),
            Step::Flood(text, times) => {
                let text = self.fill_in_with_reply(text);
                flood(&text, *times, |chunk| write(chunk.as_bytes()));
            }
            Step::FloodStderr(text, times) => flood(text, *times, write_stderr),
            Step::Progress(total) => self.report_progress(*total),
            Step::Log(level, text) => self.log(level, text),
            Step::Updated(uri) => server.report_update(uri),
            Step::ListChanged(kind) => server.report_list_change(kind),
            Step::Notify(method, params) => notify(method, params),
            Step::Ask(server_requests) => {
                let ask = |(method, params): &(String, Value)| server.ask(method, params);
                let asked: Vec<_> = server_requests.iter().map(ask).collect();
                self.answers
                    .extend(asked.iter().flat_map(|open| open.recv()));
            }
            Step::Sleep(ms) => std::thread::sleep(Duration::from_millis(*ms)),
            Step::WaitFor(gate) | Step::StopReadingUntil(gate) => {
                faults::wait_until(&server, || server.gate(gate).exists());
            }
            Step::Open(gate) => drop(std::fs::write(server.gate(gate), "")),
            Step::Hang => faults::hang(&server),
            Step::Exit(code) => std::process::exit(*code),
            Step::Abort => faults::abort(),
            Step::CloseStdout => faults::close_stdout(),
            Step::IgnoreSignals => faults::ignore_signals(&server),
            Step::Start([program, argument]) => faults::start(Command::new(program).arg(argument)),
            Step::Grandchild => faults::start_grandchild(&server),
            Step::HoldPort(port) => faults::hold_port(*port),
            Step::HoldLock(name) => faults::hold_lock(&server, name),
        }
    }

    fn default_reply(&mut self) -> Option<String> {
        self.request.id.as_ref()?;
        self.replied = true;
        match answers::default_answer(&self.server, &self.request, &self.answers) {
            Answer::Result(result) => self.envelope("result", &result),
            Answer::Error(error) => self.envelope("error", &error.to_string()),
            Answer::Silence => None,
        }
    }

    fn envelope(&self, key: &str, value: &str) -> Option<String> {
        let id = self.request.id.as_ref()?;
        Some(format!(r#"{{"jsonrpc":"2.0","id":{id},"{key}":{value}}}"#))
    }

    fn reply(&mut self, key: &str, value: &str) {
        self.replied = true;
        if let Some(reply) = self.envelope(key, value) {
            write(format!("{reply}\n").as_bytes());
        }
    }

    fn reply_large(&mut self, bytes: usize) {
        self.replied = true;
        let head = r#"{"result":{"content":[{"type":"text","text":""#;
        let tail = self.fill_in(r#""}]},"jsonrpc":"2.0","id":$ID}"#);
        write(format!("{head}{}{tail}\n", "x".repeat(bytes)).as_bytes());
    }

    fn token(&self) -> &Value {
        &self.request.params["_meta"]["progressToken"]
    }

    fn fill_in(&self, text: &str) -> String {
        text.replace("$ID", &json!(self.request.id).to_string())
            .replace("$TOKEN", &self.token().to_string())
    }

    fn fill_in_with_reply(&mut self, text: &str) -> String {
        let text = self.fill_in(text);
        if !text.contains("$REPLY") {
            return text;
        }
        text.replace("$REPLY", &self.default_reply().unwrap_or_default())
    }

    fn report_progress(&self, total: u32) {
        for done in (1..=total).filter(|_| !self.token().is_null()) {
            let params = json!({"progressToken": self.token(), "progress": done, "total": total});
            notify("notifications/progress", &params);
        }
    }

    /// With no level set, a legacy server logs everything and a modern one nothing.
    fn log(&self, level: &str, text: &str) {
        let rank = |level: &str| LEVELS.iter().position(|known| *known == level);
        let threshold = if self.server.is_modern() {
            let level = self.request.params["_meta"][meta::LOG_LEVEL].as_str();
            level.and_then(rank)
        } else {
            self.server
                .session()
                .log_level
                .as_deref()
                .map_or(Some(0), rank)
        };
        if threshold.is_some() && rank(level) >= threshold {
            notify(
                "notifications/message",
                &json!({"level": level, "data": text}),
            );
        }
    }

    /// All that the retry needs travels in `requestState`, as the modern era intends.
    fn require_input(&mut self, server_requests: &[(String, Value)], next_step: usize) {
        let mut requests = Map::new();
        for (index, (method, params)) in server_requests.iter().enumerate() {
            requests.insert(
                format!("q{index}"),
                json!({"method": method, "params": params}),
            );
        }
        let state =
            json!({"next": next_step, "asked": server_requests.len(), "answers": self.answers});
        let mut result = json!({"requestState": state.to_string()});
        if !requests.is_empty() {
            result["inputRequests"] = requests.into();
        }
        answers::add_result_fields(&self.server, &mut result, "input_required");
        self.reply("result", &result.to_string());
    }

    /// Takes a retry's answers, and returns the step to go on with.
    fn resume(&mut self) -> usize {
        let params = &self.request.params;
        let state = params["requestState"].as_str();
        let state: Value = state.and_then(|text| text.parse().ok()).unwrap_or_default();
        self.answers = state["answers"].as_array().cloned().unwrap_or_default();
        for index in 0..state["asked"].as_u64().unwrap_or(0) {
            self.answers
                .push(params["inputResponses"][format!("q{index}")].clone());
        }
        state["next"].as_u64().unwrap_or(0) as usize
    }
}

/// Writes in large pieces, so that the test measures the reader rather than this loop.
fn flood(text: &str, times: usize, write: impl Fn(&str)) {
    let per_chunk = (65_536 / text.len().max(1)).max(1);
    let chunk = text.repeat(per_chunk);
    for _ in 0..times / per_chunk {
        write(&chunk);
    }
    write(&text.repeat(times % per_chunk));
}
