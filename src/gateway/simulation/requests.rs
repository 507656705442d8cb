//! What one host has asked for and been given, and the checks on it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::world::{PINNED, SERVERS};

#[derive(Default)]
pub struct Requests {
    /// The host's requests by id, with their params.
    pub open: BTreeMap<u64, Value>,
    /// Cancelled, but the gateway may not have read that yet. Each has the id of a later request,
    /// whose reply shows that it has.
    pub cancelled: BTreeMap<u64, (u64, Value)>,
    /// By mark, with the number of extra tools that the answering process had.
    pub succeeded: BTreeMap<u64, usize>,
    /// A legacy host's accepted subscriptions, and the URIs that it has had updates for.
    pub subscribed: BTreeSet<String>,
    pub updated: BTreeSet<String>,
}

impl Requests {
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

    pub fn assert_settled(
        &self,
        last_calls: &[u64],
        tools: &BTreeSet<String>,
        approved_tools: usize,
    ) {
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
                approved_tools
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
