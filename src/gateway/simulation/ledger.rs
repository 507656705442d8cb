//! What has been requested and delivered, and the checks on it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tokio::time::Instant;

use super::world::{PINNED, SERVERS};
use crate::gateway::servers::OpenWork;

/// How often each kind of thing happened, to show that the faults reach what they should.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Totals(BTreeMap<&'static str, u64>);

impl Totals {
    pub fn note(&mut self, what: &'static str) {
        *self.0.entry(what).or_default() += 1;
    }

    pub fn assert_every_path_was_taken(&self) {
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
            "duplicate subscribe",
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
        assert!(
            paths.iter().all(|path| self.0.get(path) > Some(&20)),
            "{self:?}"
        );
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

#[derive(Default)]
pub struct Ledger {
    /// The host's requests by id, with their params.
    pub open: BTreeMap<u64, Value>,
    /// Cancelled, but the gateway may not have read that yet. Each has the id of a later request,
    /// whose reply shows that it has.
    pub cancelled: BTreeMap<u64, (u64, Value)>,
    /// Calls are told apart by a mark in their arguments, which a retry keeps.
    /// With the number of extra tools that the answering process had.
    pub succeeded: BTreeMap<u64, usize>,
    /// Calls that their server will never answer.
    pub abandoned: BTreeSet<u64>,
    /// Tasks that the host may still rely on, by the mark of their call.
    pub tasks: BTreeMap<u64, TaskRecord>,
    /// A legacy host's accepted subscriptions, and the URIs that it has had updates for.
    pub subscribed: BTreeSet<String>,
    pub updated: BTreeSet<String>,
    /// How many extra tools of the pinned server the user has approved.
    pub approved_tools: usize,
    /// The restarts that have no outcome yet.
    pub restarts: Vec<(&'static str, OpenWork)>,
    /// Each server's latest generation whose tasks a restart may have cut short.
    cut_short: BTreeMap<&'static str, Option<u64>>,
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

    pub fn end_restart(&mut self, restart: (&'static str, OpenWork), newest: Option<u64>) {
        let place = self.restarts.iter().position(|open| *open == restart);
        if let (server, OpenWork::CutShort) = self.restarts.remove(place.unwrap()) {
            self.cut_short.insert(server, newest);
        }
    }

    pub fn may_be_cut_short(&self, server: &'static str, generation: u64) -> bool {
        self.restarts.contains(&(server, OpenWork::CutShort))
            || self.cut_short.get(server) >= Some(&Some(generation))
    }

    pub fn params_of(&self, id: u64) -> Option<&Value> {
        self.open
            .get(&id)
            .or(self.cancelled.get(&id).map(|(_, params)| params))
    }

    /// Gives the params of the request, unless the host had cancelled it.
    pub fn reply(&mut self, id: u64) -> Option<Value> {
        assert!(
            self.params_of(id).is_some(),
            "a reply to {id}, which is answered, cancelled or unknown"
        );
        self.cancelled
            .retain(|cancelled, (proof, _)| *cancelled != id && *proof != id);
        self.open.remove(&id)
    }

    pub fn assert_settled(&self, last_calls: &[u64], tools: &BTreeSet<String>) {
        assert!(self.open.is_empty(), "never answered: {:?}", self.open);
        let failed: Vec<&u64> = last_calls
            .iter()
            .filter(|mark| !self.succeeded.contains_key(mark))
            .collect();
        assert!(
            failed.is_empty(),
            "calls {failed:?} failed after the faults had stopped"
        );
        assert!(
            self.subscribed.is_subset(&self.updated),
            "a subscription is lost: {:?}",
            self.subscribed
        );
        for (server, mark) in SERVERS.iter().zip(last_calls) {
            let allowed = if *server == PINNED {
                self.approved_tools
            } else {
                usize::MAX
            };
            let listed = tools
                .iter()
                .filter(|name| name.starts_with(&format!("{server}_")));
            assert_eq!(
                listed.count(),
                1 + self.succeeded[mark].min(allowed),
                "{server}: {tools:?}"
            );
        }
    }
}
