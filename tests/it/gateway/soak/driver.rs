//! Keeps calls in flight on one gateway, and checks every reply against its call.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use serde_json::json;

use super::sharing::{Sharing, is_shared};
use crate::support::*;

const IN_FLIGHT: usize = 64;
const LARGEST_BYTES: usize = 100_000;

#[derive(Default)]
pub struct Counts {
    sent: usize,
    answered: usize,
    failed: usize,
    cancelled: usize,
    pub faults: BTreeMap<String, usize>,
    /// The appends that geek-memo confirmed.
    pub memo_entries: Vec<String>,
}

impl std::fmt::Display for Counts {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            sent,
            answered,
            failed,
            cancelled,
            faults,
            ..
        } = self;
        write!(
            out,
            "{sent} calls: {answered} answered, {failed} failed by a kill, "
        )?;
        write!(out, "{cancelled} cancelled; faults: {faults:?}")
    }
}

struct Call {
    id: u64,
    server: String,
    text: String,
}

pub struct Driver {
    pub host: Host,
    pub random: fastrand::Rng,
    pub counts: Counts,
    /// Only these servers' calls may fail.
    pub killed: BTreeSet<String>,
    /// The kills of shared servers that have been added to `killed`.
    shared_kills: BTreeMap<String, usize>,
    pub sharing: Arc<Sharing>,
    /// The servers that it may kill or pause, with the shared one whose turn is next in front.
    targets: VecDeque<usize>,
    servers: usize,
    open: VecDeque<Call>,
}

impl Driver {
    pub fn new(
        mut host: Host,
        number: usize,
        servers: usize,
        sharing: &Arc<Sharing>,
        seed: u64,
    ) -> Self {
        host.configure(|host| host.history = None);
        host.list("tools");
        // Each server's buffers keep the size that its largest message gave them. That is no leak.
        for number in 0..servers {
            let largest = "x".repeat(LARGEST_BYTES);
            host.echo(&format!("s{number}_echo"), &largest).text();
        }
        Self {
            host,
            random: fastrand::Rng::with_seed(seed),
            counts: Counts::default(),
            killed: BTreeSet::new(),
            shared_kills: BTreeMap::new(),
            sharing: Arc::clone(sharing),
            targets: (0..servers)
                .filter(|server| sharing.may_signal(number, *server))
                .collect(),
            servers,
            open: VecDeque::new(),
        }
    }

    pub fn any_target(&mut self) -> usize {
        self.targets[self.random.usize(..self.targets.len())]
    }

    /// They take turns, since five quick deaths in a row would pause one.
    pub fn next_shared_target(&mut self) -> usize {
        let place = self.targets.iter().position(|server| is_shared(*server));
        let place = place.expect("SOAK_SERVERS leaves each gateway a shared server to kill");
        self.targets.rotate_left(place + 1);
        *self.targets.back().unwrap()
    }

    fn any_server(&mut self) -> String {
        format!("s{}", self.random.usize(..self.servers))
    }

    /// Sends calls, waiting for earlier ones to make room.
    pub fn call(&mut self, count: usize) {
        for _ in 0..count {
            self.wait_until_open_at_most(IN_FLIGHT - 1);
            self.send(1);
        }
    }

    /// Sends calls without waiting for anything. A few are large, noisy or report progress.
    pub fn send(&mut self, count: usize) {
        for _ in 0..count {
            let server = self.any_server();
            self.counts.sent += 1;
            let mut text = format!("call {} of {}", self.counts.sent, self.host.pid());
            let steps = match self.random.usize(..200) {
                0 => vec![Step::Progress(2)],
                1 => vec![Step::stdout("noise {\"unclosed\": \n")],
                2 => vec![Step::Stderr("complaint ".repeat(100))],
                3 => vec![Step::Sleep(3)],
                4 => vec![Step::Reply, Step::Reply],
                _ => vec![],
            };
            if self.random.usize(..200) == 0 {
                text.push_str(&"x".repeat(self.random.usize(..LARGEST_BYTES)));
            }
            let arguments = json!({"text": text, "steps": steps});
            let fields = json!({"progressToken": self.counts.sent});
            let params =
                json!({"name": format!("{server}_echo"), "arguments": arguments, "_meta": fields});
            let id = self.host.send("tools/call", params);
            self.open.push_back(Call { id, server, text });
        }
    }

    pub fn cancel_newest(&mut self) {
        if let Some(call) = self.open.pop_back() {
            self.host.cancel(call.id);
            self.counts.cancelled += 1;
        }
    }

    /// It may fail while the disk is full, but what it confirms must be there.
    pub fn append_to_memo(&mut self) {
        let entry = format!("{} after {} calls", self.host.pid(), self.counts.sent);
        let reply = self
            .host
            .call("geek-memo_append_memo", json!({"entry": entry}));
        if !reply.is_tool_error() {
            reply.text();
            self.counts.memo_entries.push(entry);
        }
    }

    /// Takes every reply, and waits until every server answers again.
    pub fn recover(&mut self) {
        self.wait_until_open_at_most(0);
        self.learn_of_shared_kills();
        for server in std::mem::take(&mut self.killed) {
            wait_for(&format!("{server} to be back"), || {
                !self
                    .host
                    .echo(&format!("{server}_echo"), "back?")
                    .is_tool_error()
            });
        }
        self.host.take("notifications/progress");
    }

    fn learn_of_shared_kills(&mut self) {
        for (server, count) in self.sharing.kills() {
            if self.shared_kills.insert(server.clone(), count) != Some(count) {
                self.killed.insert(server);
            }
        }
    }

    fn wait_until_open_at_most(&mut self, open: usize) {
        while self.open.len() > open {
            let call = self.open.pop_front().unwrap();
            let reply = self.host.reply(call.id);
            if reply.is_tool_error() {
                self.learn_of_shared_kills();
            }
            if reply.is_tool_error() && self.killed.contains(&call.server) {
                assert_mentions(&reply.failure(), &[&call.server]);
                self.counts.failed += 1;
            } else {
                assert!(
                    reply.text() == call.text,
                    "{reply:?} answered {}",
                    call.text
                );
                assert_eq!(reply.structured()["server"], call.server);
                self.counts.answered += 1;
            }
        }
    }
}
