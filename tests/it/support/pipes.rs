//! The threads that move a host's bytes, so that a test itself never blocks on a pipe.

use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use super::protocol_checker::{ProtocolChecker, Received};
use super::{Era, Message};

pub struct Traffic {
    pub checker: ProtocolChecker,
    /// Replies that no test has taken yet, by the JSON text of their id.
    pub replies: HashMap<String, VecDeque<Message>>,
    /// Requests and notifications that no test has taken yet.
    pub others: Vec<Message>,
    /// Every line of stdout, in order, unless this is None.
    pub history: Option<Vec<String>>,
    pub stderr: String,
    pub stdout_ended: bool,
    pub stderr_ended: bool,
    pub reads_stdout: bool,
    pub reads_stderr: bool,
    pub answers_pings: bool,
    /// None once stdin is to be closed.
    pub stdin: Option<Sender<Vec<u8>>>,
}

pub struct Pipes {
    traffic: Mutex<Traffic>,
    changed: Condvar,
}

impl Pipes {
    pub fn start(
        era: Era,
        mut stdin: impl Write + Send + 'static,
        stdout: impl Read + Send + 'static,
        stderr: impl Read + Send + 'static,
    ) -> Arc<Self> {
        let (sender, queued) = channel::<Vec<u8>>();
        let traffic = Mutex::new(Traffic {
            checker: ProtocolChecker::new(era),
            replies: HashMap::new(),
            others: Vec::new(),
            history: Some(Vec::new()),
            stderr: String::new(),
            stdout_ended: false,
            stderr_ended: false,
            reads_stdout: true,
            reads_stderr: true,
            answers_pings: true,
            stdin: Some(sender),
        });
        let pipes = Arc::new(Self {
            traffic,
            changed: Condvar::new(),
        });
        std::thread::spawn(move || queued.iter().try_for_each(|bytes| stdin.write_all(&bytes)));
        let shared = pipes.clone();
        std::thread::spawn(move || {
            shared.read_lines(stdout, |traffic| traffic.reads_stdout, Traffic::take_stdout);
            shared.update(|traffic| traffic.stdout_ended = true);
        });
        let shared = pipes.clone();
        std::thread::spawn(move || {
            shared.read_lines(stderr, |traffic| traffic.reads_stderr, Traffic::take_stderr);
            shared.update(|traffic| traffic.stderr_ended = true);
        });
        pipes
    }

    /// A failed assertion under the lock must not hide itself behind a poisoned mutex.
    pub fn lock(&self) -> MutexGuard<'_, Traffic> {
        self.traffic
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub fn update(&self, change: impl FnOnce(&mut Traffic)) {
        change(&mut self.lock());
        self.changed.notify_all();
    }

    /// Returns when `done` holds or the time is up.
    pub fn wait(&self, limit: Duration, mut done: impl FnMut(&mut Traffic) -> bool) {
        drop(
            self.changed
                .wait_timeout_while(self.lock(), limit, |traffic| !done(traffic)),
        );
    }

    fn read_lines(
        &self,
        pipe: impl Read,
        may: fn(&Traffic) -> bool,
        take: fn(&mut Traffic, &[u8]),
    ) {
        let (mut pipe, mut line) = (BufReader::with_capacity(65_536, pipe), Vec::new());
        while pipe
            .read_until(b'\n', &mut line)
            .is_ok_and(|bytes| bytes > 0)
        {
            drop(
                self.changed
                    .wait_while(self.lock(), |traffic| !may(traffic)),
            );
            self.update(|traffic| take(traffic, &line));
            line.clear();
        }
    }
}

impl Traffic {
    pub fn write(&self, bytes: Vec<u8>) {
        if let Some(stdin) = &self.stdin {
            stdin.send(bytes).ok();
        }
    }

    fn take_stderr(&mut self, line: &[u8]) {
        let line = String::from_utf8_lossy(line);
        if line.contains(" panicked at ") {
            self.checker.violations.push(line.to_string());
        }
        self.stderr.push_str(&line);
    }

    fn take_stdout(&mut self, bytes: &[u8]) {
        let Some(line) = str::from_utf8(bytes)
            .ok()
            .and_then(|line| line.strip_suffix('\n'))
        else {
            let line = Message::new(String::from_utf8_lossy(bytes).into_owned());
            return self
                .checker
                .violations
                .push(format!("not a whole line of UTF-8: {line:?}"));
        };
        if let Some(history) = &mut self.history {
            history.push(line.to_owned());
        }
        for (text, received) in self.checker.note_read(line) {
            let message = Message::new(text.to_owned());
            match received {
                Received::Reply { id } => self.replies.entry(id).or_default().push_back(message),
                Received::Ping { id } if self.answers_pings => {
                    self.write(
                        format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"result\":{{}}}}\n").into(),
                    );
                }
                Received::Ping { .. } | Received::Other => self.others.push(message),
            }
        }
    }
}
