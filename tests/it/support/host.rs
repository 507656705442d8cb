//! A host of either era, driven line by line. Any test fails when the protocol checker finds a violation.

use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::failure_report::{assert_no_violation, failure_report};
use super::pipes::{Pipes, Traffic};
use super::{Era, MODERN, Message, Running, TIMEOUT, meta, wait_for_some};

pub struct Host {
    pub era: Era,
    /// Its client capabilities. Change this before the handshake.
    pub capabilities: Value,
    pub(super) pipes: Arc<Pipes>,
    process: Running,
    last_id: u64,
}

impl Host {
    /// Starts any stdio MCP server. Nothing is sent yet.
    pub fn spawn(command: &mut Command, era: Era) -> Self {
        let piped = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut process = Running(piped.spawn().expect("the command starts"));
        let (stdin, stdout) = (process.0.stdin.take(), process.0.stdout.take());
        let stderr = process.0.stderr.take().unwrap();
        Self::new(
            era,
            Pipes::start(era, stdin.unwrap(), stdout.unwrap(), stderr),
            process,
        )
    }

    /// The same with sockets for stdio, as Node.js hosts have it.
    #[cfg(unix)]
    pub fn spawn_on_sockets(mut command: Command, era: Era) -> Self {
        let pair = || {
            let (ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
            (ours, std::os::fd::OwnedFd::from(theirs))
        };
        let (stdin, stdout, stderr) = (pair(), pair(), pair());
        let command = command.stdin(stdin.1).stdout(stdout.1).stderr(stderr.1);
        let process = Running(command.spawn().expect("the command starts"));
        Self::new(era, Pipes::start(era, stdin.0, stdout.0, stderr.0), process)
    }

    fn new(era: Era, pipes: Arc<Pipes>, process: Running) -> Self {
        let roots = if era == Era::Legacy {
            json!({"listChanged": true})
        } else {
            json!({})
        };
        let capabilities = json!({"roots": roots, "sampling": {}, "elicitation": {}});
        Self {
            era,
            capabilities,
            pipes,
            process,
            last_id: 0,
        }
    }

    pub fn pid(&self) -> u32 {
        self.process.0.id()
    }

    /// Sends any bytes and a newline. An error without an id may answer them: see `reply("null")`.
    pub fn send_raw(&mut self, line: impl AsRef<[u8]>) {
        self.pipes.lock().checker.malformed_lines += 1;
        self.send_line(line.as_ref());
    }

    fn send_line(&mut self, line: &[u8]) {
        let mut traffic = self.pipes.lock();
        traffic.checker.note_sent(&String::from_utf8_lossy(line));
        traffic.write([line, b"\n"].concat());
    }

    /// Sends a request and returns its id. A modern host adds the `_meta` keys that are missing.
    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        if self.era == Era::Modern {
            let own = json!({meta::VERSION: MODERN, meta::CAPABILITIES: self.capabilities});
            let given = params.get("_meta").cloned().unwrap_or(json!({}));
            params["_meta"] = super::merged(own, given);
        }
        self.last_id += 1;
        let id = self.last_id;
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        self.send_line(request.to_string().as_bytes());
        id
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        let notification = json!({"jsonrpc": "2.0", "method": method, "params": params});
        self.send_line(notification.to_string().as_bytes());
    }

    /// Answers a request that `expect` returned.
    pub fn answer(&mut self, request: &Message, result: Value) {
        let reply = json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
        self.send_line(reply.to_string().as_bytes());
    }

    /// Waits for the reply to a request. `id` is a number, or the JSON text of any id.
    #[track_caller]
    pub fn reply(&mut self, id: impl ToString) -> Message {
        let id = id.to_string();
        self.wait(&format!("the reply to {id}"), |traffic| {
            let mut replies = traffic.replies.remove(&id)?;
            let reply = replies.pop_front();
            if !replies.is_empty() {
                traffic.replies.insert(id.clone(), replies);
            }
            reply
        })
    }

    /// Whether a reply is there that has not been taken yet.
    pub fn has_reply(&self, id: u64) -> bool {
        self.pipes.lock().replies.contains_key(&id.to_string())
    }

    /// Waits for the next request or notification of this method, and takes it.
    #[track_caller]
    pub fn expect(&mut self, method: &str) -> Message {
        self.wait(method, |traffic| {
            let index = traffic
                .others
                .iter()
                .position(|other| other["method"] == method)?;
            Some(traffic.others.remove(index))
        })
    }

    /// Takes the requests or notifications of this method that have arrived, without waiting.
    pub fn take(&mut self, method: &str) -> Vec<Message> {
        let others = &mut self.pipes.lock().others;
        others
            .extract_if(.., |other| other["method"] == method)
            .collect()
    }

    /// Every line of stdout so far.
    pub fn history(&self) -> Vec<Message> {
        let lines = self
            .pipes
            .lock()
            .history
            .clone()
            .expect("the history is kept");
        lines.into_iter().map(Message::new).collect()
    }

    pub fn stderr(&self) -> String {
        self.pipes.lock().stderr.clone()
    }

    /// Waits for a line of stderr that contains this text, and returns it.
    #[track_caller]
    pub fn wait_for_stderr(&self, text: &str) -> String {
        self.wait(&format!("{text:?} on stderr"), |traffic| {
            traffic
                .stderr
                .lines()
                .find(|line| line.contains(text))
                .map(str::to_owned)
        })
    }

    /// Changes how the host behaves: `reads_stdout`, `reads_stderr`, `answers_pings`, `history`.
    pub fn configure(&self, change: impl FnOnce(&mut Traffic)) {
        self.pipes.update(change);
    }

    /// Closes stdin, once all that was sent has been written.
    pub fn close_stdin(&mut self) {
        self.pipes.lock().stdin = None;
    }

    /// Waits until the process has exited and its output has been read.
    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        self.configure(|traffic| (traffic.reads_stdout, traffic.reads_stderr) = (true, true));
        self.wait("the end of the output", |traffic| {
            (traffic.stdout_ended && traffic.stderr_ended).then_some(())
        });
        wait_for_some("the exit", || self.process.0.try_wait().unwrap())
    }

    /// Ends as a host does, and asserts a clean exit with every request answered.
    #[track_caller]
    pub fn finish(&mut self) {
        self.close_stdin();
        let status = self.wait_for_exit();
        let traffic = self.pipes.lock();
        assert!(status.success(), "{status}\n{}", failure_report(&traffic));
        let unanswered = traffic.checker.unanswered();
        assert!(
            unanswered.is_empty(),
            "no reply to {unanswered:?}\n{}",
            failure_report(&traffic)
        );
    }

    #[track_caller]
    fn wait<T>(&self, what: &str, mut find: impl FnMut(&mut Traffic) -> Option<T>) -> T {
        let mut found = None;
        self.pipes.wait(TIMEOUT, |traffic| {
            found = find(traffic);
            let has_ended = traffic.stdout_ended && traffic.stderr_ended;
            found.is_some() || has_ended || !traffic.checker.violations.is_empty()
        });
        let traffic = self.pipes.lock();
        assert_no_violation(&traffic);
        match found {
            Some(found) => found,
            None => panic!("waited in vain for {what}\n{}", failure_report(&traffic)),
        }
    }
}

/// Lets the gateway stop by itself if it can do so at once, so that late lines are checked too.
impl Drop for Host {
    fn drop(&mut self) {
        self.configure(|traffic| (traffic.reads_stdout, traffic.reads_stderr) = (true, true));
        self.close_stdin();
        if !std::thread::panicking() {
            self.pipes
                .wait(Duration::from_millis(100), |traffic| traffic.stdout_ended);
            assert_no_violation(&self.pipes.lock());
        }
    }
}
