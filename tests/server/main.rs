//! A stdio MCP server of either era that misbehaves on request: `test-server SPEC.json [ARG…]`.
//!
//! `spec.rs` says what it can be told to do. It shares no code with the gateway.

mod answers;
mod faults;
#[cfg(windows)]
mod reserve_pid;
mod server;
mod spec;
mod steps;
mod tasks;

use std::collections::BTreeMap;
use std::io::BufRead;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use server::{Request, Server};
use spec::{Event, Launch, Step};
use steps::Run;

/// The parts stay raw, so that a payload which `Value` cannot hold is still answered.
#[derive(Deserialize)]
struct Envelope<'a> {
    id: Option<Value>,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    result: Option<Value>,
    error: Option<Value>,
}

fn main() {
    // As a script's interpreter, it is given that script first.
    let mut args = (std::env::args().skip(1)).skip_while(|arg| arg.ends_with(".js"));
    let path = args.next().expect("usage: test-server SPEC.json [ARG…]");
    let server = Arc::new(Server::new(path.into()));
    #[cfg(windows)]
    reserve_pid::reserve_pid(&server.path.with_extension(spec::TEST_PID_ENDING));
    let args: Vec<String> = args.collect();
    if args == [faults::GRANDCHILD_FLAG] {
        faults::run_as_grandchild(&server);
    }
    let pid = std::process::id();
    let cwd = std::env::current_dir().unwrap_or_default();
    let env = environment();
    server.journal(&Event::Launched(Launch {
        pid,
        args,
        cwd,
        env,
    }));

    let spec = server.spec();
    Run::new(&server, Request::default()).finish(&spec.on_start);
    while let Some(line) = next_message(spec.reads_frames) {
        if spec.journal_lines {
            let line = line.clone();
            server.journal(&Event::Received { pid, line });
        }
        receive(&server, &line);
    }
    server.journal(&Event::InputEnded { pid });
    Run::new(&server, Request::default()).finish(&server.spec().on_end);
}

fn next_message(is_framed: bool) -> Option<String> {
    let mut input = std::io::stdin().lock();
    let mut lines = (&mut input).lines().map_while(Result::ok);
    if !is_framed {
        return lines.next();
    }
    let length = lines.find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok())?;
    lines.next()?;
    std::io::read_to_string(std::io::Read::take(input, length)).ok()
}

fn environment() -> BTreeMap<String, String> {
    let text = |part: std::ffi::OsString| part.to_string_lossy().into_owned();
    std::env::vars_os()
        .map(|(name, value)| (text(name), text(value)))
        .collect()
}

fn receive(server: &Arc<Server>, line: &str) {
    if let Ok(batch) = serde_json::from_str::<Vec<&RawValue>>(line) {
        return batch.iter().for_each(|item| receive(server, item.get()));
    }
    let Ok(message) = serde_json::from_str::<Envelope>(line) else {
        return;
    };
    let Some(method) = message.method else {
        let answer = message.result.or(message.error).unwrap_or_default();
        return server.deliver_answer(&message.id.unwrap_or_default(), answer);
    };
    let params = message.params.and_then(|raw| raw.get().parse().ok());
    let request = Request {
        id: message.id,
        method,
        params: params.unwrap_or_default(),
    };
    if request.method == "notifications/cancelled" {
        server.end_listening(&request.params["requestId"]);
    }
    let steps = steps_for(server, &request);
    let run = Run::new(server, request);
    if steps.iter().any(steps::waits) {
        std::thread::spawn(move || run.finish(&steps));
    } else {
        run.finish(&steps);
    }
}

fn steps_for(server: &Server, request: &Request) -> Vec<Step> {
    if request.method.ends_with("/list") {
        server.reload_spec();
    }
    let given = &request.params["arguments"]["steps"];
    if given.is_array() {
        return Vec::deserialize(given).expect("the `steps` argument holds steps");
    }
    let spec = server.spec();
    let by_name = request.params["name"].as_str();
    let steps = by_name.and_then(|name| spec.on.get(name));
    let steps = steps.or_else(|| spec.on.get(&request.method));
    steps.cloned().unwrap_or_default()
}
