//! What the servers have been given and have promised, across all windows.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::time::Instant;

use crate::gateway::servers::OpenWork;

/// Calls are told apart by a mark in their arguments, which a retry keeps. It is this many times
/// the number of their window, plus their first id. No other number in a message is as large.
pub const MARKS_PER_WINDOW: u64 = 1_000_000;
/// How long a broker allows for a cancelled call, less a second for the streams.
const CANCELLED_LIFE: Duration = Duration::from_secs(59);

pub fn window_of(mark: u64) -> u64 {
    mark / MARKS_PER_WINDOW
}

/// Those of the windows that share servers, which are numbered from 1.
pub fn marks_in(text: &str) -> impl Iterator<Item = u64> {
    let numbers = text.as_bytes().split(|byte| !byte.is_ascii_digit());
    let marks = numbers.filter(|digits| digits.len() > MARKS_PER_WINDOW.ilog10() as usize);
    marks.filter_map(|digits| str::from_utf8(digits).ok()?.parse().ok())
}

/// How often each kind of thing happened, to show that the faults reach what they should.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Totals(BTreeMap<&'static str, u64>);

impl Totals {
    pub fn note(&mut self, what: &'static str) {
        *self.0.entry(what).or_default() += 1;
    }

    pub fn count(&self, what: &str) -> u64 {
        self.0.get(what).copied().unwrap_or_default()
    }

    pub fn assert_every_path_was_taken(&self, further: &[&str]) {
        let paths = [
            "result",
            "cut result",
            "failure",
            "cancel",
            "crash",
            "progress",
            "server request",
            "input",
            "list change",
            "update",
            "abandoned call",
            "broken reply",
            "null id",
            "task",
            "task result",
            "poll after an edit",
            "withheld tool",
            "restart",
            "failed restart",
        ];
        for path in paths.iter().chain(further) {
            assert!(self.count(path) > 20, "{path} is rare: {self:?}");
        }
    }
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, run: Self) {
        run.0
            .into_iter()
            .for_each(|(what, count)| *self.0.entry(what).or_default() += count);
    }
}

pub struct TaskRecord {
    pub generation: u64,
    pub expires: Instant,
    pub has_reached_host: bool,
}

/// With its window and server.
type OpenRestart = (u64, &'static str, OpenWork);

#[derive(Default)]
pub struct Ledger {
    /// Calls that their server will never answer.
    pub abandoned: BTreeSet<u64>,
    /// Tasks that the host may still rely on, by the mark of their call.
    pub tasks: BTreeMap<u64, TaskRecord>,
    /// How many extra tools of the pinned server the user has approved.
    pub approved_tools: usize,
    /// The restarts that have no outcome yet.
    pub restarts: Vec<OpenRestart>,
    /// For each window and server, the latest generation whose tasks a restart may have cut short.
    cut_short: BTreeMap<(u64, &'static str), Option<u64>>,
    /// The windows whose hosts have left.
    pub closed: BTreeSet<u64>,
    /// When a broker may first have learnt that nobody wants a call any more.
    pub given_up: BTreeMap<u64, Instant>,
    /// Calls that a server has spoken of when its broker may have forgotten them.
    pub forgotten: BTreeSet<u64>,
    /// How many processes of each server have finished a handshake.
    pub handshakes: BTreeMap<&'static str, u64>,
    /// The last fault has had its effect.
    pub is_settled: bool,
    delivered: BTreeSet<(u64, bool)>,
    pub totals: Totals,
}

impl Ledger {
    pub fn deliver(&mut self, mark: u64, is_retry: bool) {
        assert!(
            self.delivered.insert((mark, is_retry)),
            "call {mark} was delivered twice"
        );
    }

    pub fn end_restart(&mut self, restart: OpenRestart, newest: Option<u64>) {
        let place = self.restarts.iter().position(|open| *open == restart);
        if let (window, server, OpenWork::CutShort) = self.restarts.remove(place.unwrap()) {
            self.cut_short.insert((window, server), newest);
        }
    }

    /// Whether its host may still rely on the task of this call.
    pub fn is_task_needed(&self, server: &'static str, mark: u64) -> bool {
        let window = window_of(mark);
        self.tasks.get(&mark).is_some_and(|task| {
            task.has_reached_host
                && task.expires > Instant::now()
                && !self.closed.contains(&window)
                && !self
                    .restarts
                    .contains(&(window, server, OpenWork::CutShort))
                && self.cut_short.get(&(window, server)) < Some(&Some(task.generation))
        })
    }

    /// A server has written this, and its broker may hold it back for so long.
    pub fn note_written(&mut self, text: &str, hold: Duration) {
        let is_old = |at: &Instant| at.elapsed() + hold >= CANCELLED_LIFE;
        let late = marks_in(text).filter(|mark| self.given_up.get(mark).is_some_and(is_old));
        self.forgotten.extend(late);
    }
}
