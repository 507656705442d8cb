//! The table of the `subscriptions/listen` requests that we keep open on a modern server.

use std::cell::RefCell;
use std::collections::BTreeMap;

use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use crate::downstream::Topic;
use crate::protocol::ids::OutgoingId;

#[derive(Default)]
pub struct ListenStreams {
    /// Each task keeps one request open.
    tasks: RefCell<BTreeMap<Topic, AbortOnDropHandle<()>>>,
    /// The sender is taken when the server acknowledges that request.
    requests: RefCell<BTreeMap<OutgoingId, Option<oneshot::Sender<()>>>>,
}

impl ListenStreams {
    pub fn contains(&self, topic: &Topic) -> bool {
        self.tasks.borrow().contains_key(topic)
    }

    pub fn insert(&self, topic: Topic, task: AbortOnDropHandle<()>) {
        self.tasks.borrow_mut().insert(topic, task);
    }

    pub fn remove(&self, topic: &Topic) {
        self.tasks.borrow_mut().remove(topic);
    }

    pub fn clear(&self) {
        self.tasks.take();
    }

    /// Notes a new request and forgets those that have ended. Resolves on its acknowledgement.
    pub fn track(
        &self,
        id: OutgoingId,
        is_open: impl Fn(OutgoingId) -> bool,
    ) -> oneshot::Receiver<()> {
        let (sender, acknowledged) = oneshot::channel();
        let mut requests = self.requests.borrow_mut();
        requests.insert(id, Some(sender));
        requests.retain(|id, _| is_open(*id));
        acknowledged
    }

    pub fn is_tracked(&self, id: OutgoingId) -> bool {
        self.requests.borrow().contains_key(&id)
    }

    /// `None` when nothing was waiting for it.
    pub fn acknowledge(&self, id: OutgoingId) -> Option<()> {
        self.requests
            .borrow_mut()
            .get_mut(&id)?
            .take()?
            .send(())
            .ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_acknowledged_once_and_forgotten_when_it_has_ended() {
        let (streams, first, second) = (ListenStreams::default(), OutgoingId(1), OutgoingId(2));
        let mut acknowledged = streams.track(first, |_| true);
        assert!(streams.acknowledge(first).is_some() && streams.acknowledge(first).is_none());
        assert!(acknowledged.try_recv().is_ok() && streams.is_tracked(first));
        streams.track(second, |id| id == second);
        assert!(!streams.is_tracked(first) && streams.is_tracked(second));
    }
}
